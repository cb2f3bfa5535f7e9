//! Thousands of connections at once, with both ends in one process.

use std::io::{self, Read, Write};
use std::time::Duration;

use futures::future::try_join_all;
use gmp::io::{AsyncReadExt, AsyncWriteExt, SyncIo};
use gmp::net::{TcpListener, TcpStream};
use gmp::runtime::Runtime;
use gmp::task::JoinHandle;

use crate::support::alone;

/// On Windows each goroutine is a thread, and under Wine each call on a socket costs more the more there are.
const CONNECTIONS: usize = if cfg!(windows) { 300 } else { 9000 };
const ROUNDS: usize = 3;

fn message(client: usize, round: usize) -> Vec<u8> {
    format!("client {client}, round {round};").repeat(1 + client % 7).into_bytes()
}

/// No client starts until all are connected, and none hangs up until all have finished.
fn echo_on_all(
    server: fn(TcpStream) -> JoinHandle<io::Result<u64>>,
    client: fn(usize, TcpStream) -> JoinHandle<TcpStream>,
) {
    #[cfg(unix)]
    crate::support::set_descriptor_limit((2 * CONNECTIONS + 100) as _);
    let test = async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (mut streams, mut servers) = (Vec::new(), Vec::new());
        for _ in 0..CONNECTIONS {
            streams.push(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
            servers.push(server(listener.accept().await.unwrap().0));
        }
        let clients = streams.into_iter().enumerate().map(|(n, stream)| client(n, stream));
        drop(try_join_all(clients).await.unwrap());

        for (n, server) in servers.into_iter().enumerate() {
            let sent: usize = (0..ROUNDS).map(|round| message(n, round).len()).sum();
            assert_eq!(server.await.unwrap().unwrap(), sent as u64);
        }
    };
    let runtime = Runtime::new().unwrap();
    runtime.block_on(async { gmp::time::timeout(Duration::from_secs(300), test).await }).unwrap();
}

#[test]
fn many_connections_echo_on_futures() {
    let server = |mut stream: TcpStream| {
        gmp::spawn(async move {
            let (mut reader, mut writer) = stream.split();
            gmp::io::copy(&mut reader, &mut writer).await
        })
    };
    let client = |n, mut stream: TcpStream| {
        gmp::spawn(async move {
            for sent in (0..ROUNDS).map(|round| message(n, round)) {
                let mut echoed = vec![0; sent.len()];
                stream.write_all(&sent).await.unwrap();
                stream.read_exact(&mut echoed).await.unwrap();
                assert_eq!(echoed, sent);
            }
            stream
        })
    };
    alone(|| echo_on_all(server, client));
}

#[test]
fn many_connections_echo_on_goroutines() {
    let server = |mut stream: TcpStream| {
        gmp::go(move || {
            let (reader, writer) = stream.split();
            io::copy(&mut SyncIo::new(reader), &mut SyncIo::new(writer))
        })
    };
    let client = |n, mut stream: TcpStream| {
        gmp::go(move || {
            for sent in (0..ROUNDS).map(|round| message(n, round)) {
                let mut echoed = vec![0; sent.len()];
                SyncIo::new(&mut stream).write_all(&sent).unwrap();
                SyncIo::new(&mut stream).read_exact(&mut echoed).unwrap();
                assert_eq!(echoed, sent);
            }
            stream
        })
    };
    alone(|| echo_on_all(server, client));
}
