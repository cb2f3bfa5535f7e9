//! Windows's named pipes.

use std::io::ErrorKind;

use futures::FutureExt;
use gmp::Wait;
use gmp::io::{AsyncReadExt, AsyncWriteExt, SyncIo};
use gmp::net::windows::named_pipe::{ClientOptions, PipeEnd, PipeMode, ServerOptions};

use crate::support::promptly;

fn name(test: &str) -> String {
    format!(r"\\.\pipe\gmp-{}-{test}", std::process::id())
}

#[gmp::test]
async fn a_goroutine_echoes_more_than_the_buffers_hold() {
    let server = ServerOptions::new().create(name("echo")).unwrap();
    let echo = gmp::go(move || {
        server.connect().wait()?;
        let (reader, writer) = gmp::io::split(server);
        std::io::copy(&mut SyncIo::new(reader), &mut SyncIo::new(writer))
    });
    let (mut reader, mut writer) = gmp::io::split(ClientOptions::new().open(name("echo")).unwrap());
    let sent: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    let mut received = vec![0; sent.len()];
    promptly(async { gmp::try_join!(writer.write_all(&sent), reader.read_exact(&mut received)) })
        .await
        .unwrap();
    assert!(received == sent);
    drop((reader, writer));
    assert_eq!(promptly(echo).await.unwrap().unwrap(), 1 << 20);
}

#[gmp::test]
async fn a_server_waits_for_one_client_after_another() {
    let mut server = ServerOptions::new().create(name("again")).unwrap();
    for byte in 0..3 {
        assert!(server.connect().now_or_never().is_none());
        let mut client = ClientOptions::new().open(name("again")).unwrap();
        promptly(server.connect()).await.unwrap();
        promptly(client.write_u8(byte)).await.unwrap();
        assert_eq!(promptly(server.read_u8()).await.unwrap(), byte);
        server.disconnect().unwrap();
    }
}

#[gmp::test]
async fn messages_keep_their_bounds_and_each_end_knows_itself() {
    let mut options = ServerOptions::new();
    let mut server = options.pipe_mode(PipeMode::Message).max_instances(3).create(name("messages")).unwrap();
    let mut client = ClientOptions::new().pipe_mode(PipeMode::Message).open(name("messages")).unwrap();
    server.connect().await.unwrap();
    for message in ["one", "three"] {
        server.write_all(message.as_bytes()).await.unwrap();
    }
    for len in [3, 5] {
        assert_eq!(promptly(client.read(&mut [0; 64])).await.unwrap(), len);
    }
    let infos = [server.info(), client.info()].map(Result::unwrap);
    let expected = [PipeEnd::Server, PipeEnd::Client].map(|end| (end, PipeMode::Message, 3));
    assert_eq!(infos.map(|info| (info.end, info.mode, info.max_instances)), expected);
}

#[gmp::test]
async fn a_bad_or_taken_name_is_an_error() {
    assert_eq!(ClientOptions::new().open(name("none")).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(ServerOptions::new().create(name("a\0b")).unwrap_err().kind(), ErrorKind::InvalidInput);
    let create = || ServerOptions::new().max_instances(1).create(name("taken"));
    let _first = create().unwrap();
    assert!(create().is_err());
}

/// The handle closes only when a poll collects the cancelled read, though nothing is registered any more.
#[test]
fn dropping_the_last_source_of_a_busy_runtime_closes_it() {
    let runtime = gmp::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let server = ServerOptions::new().create(name("last")).unwrap();
        let client = std::fs::File::open(name("last")).unwrap();
        server.connect().await.unwrap();
        let reader = std::thread::spawn(move || std::io::read_to_string(client).unwrap());
        drop(server);
        promptly(async {
            while !reader.is_finished() {
                gmp::task::yield_now().await;
            }
        })
        .await;
    });
}
