//! Tasks park when there is nothing to do, and wake when there is.

use std::future::poll_fn;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gmp::Wait;
use gmp::io::{AsyncReadExt, AsyncWriteExt, Interest};
use gmp::net::{TcpListener, UdpSocket};
use gmp::task::{JoinHandle, spawn_blocking};
use gmp::time::sleep;

use crate::support::{promptly, tcp_pair};

/// Spawns `future`, and counts its polls.
fn spawn_counted<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> (JoinHandle<T>, Arc<AtomicUsize>) {
    let polls = Arc::new(AtomicUsize::new(0));
    let counter = polls.clone();
    let task = gmp::spawn(async move {
        let mut future = pin!(future);
        poll_fn(|cx| {
            counter.fetch_add(1, Relaxed);
            future.as_mut().poll(cx)
        })
        .await
    });
    (task, polls)
}

#[gmp::test]
async fn a_half_close_leaves_a_blocked_writer_parked() {
    let (stream, mut peer) = tcp_pair().await;
    socket2::SockRef::from(&stream).set_send_buffer_size(256 << 10).unwrap();
    peer.shutdown(Shutdown::Write).unwrap();
    let (mut reader, mut writer) = stream.into_split();
    let data: Arc<[u8]> = (0..=250).collect::<Vec<u8>>().repeat((16 << 20) / 251).into();

    let sent = data.clone();
    let (writing, polls) = spawn_counted(async move { writer.write_all(&sent).await });
    assert_eq!(promptly(reader.read(&mut [0; 8])).await.unwrap(), 0);
    sleep(Duration::from_millis(500)).await;
    assert!(!writing.is_finished());
    // A few events come while the buffers fill. A spinning writer would be polled thousands of times.
    assert!(polls.load(Relaxed) < 50, "{polls:?} polls");

    let received = spawn_blocking(move || {
        let mut received = Vec::new();
        peer.read_to_end(&mut received).map(|_| received)
    });
    promptly(writing).await.unwrap().unwrap();
    assert!(promptly(received).await.unwrap().unwrap() == *data);
}

#[cfg(unix)]
#[gmp::test]
async fn a_fifo_reader_parks_again_when_a_new_writer_comes() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("fifo");
    let c_path = std::ffi::CString::new(path.to_str().unwrap()).unwrap();
    // SAFETY: `c_path` outlives the call.
    assert_eq!(unsafe { libc::mkfifo(c_path.as_ptr(), 0o600) }, 0);
    let open_writer = || std::fs::File::options().write(true).open(&path).unwrap();

    let mut reader = gmp::net::unix::pipe::OpenOptions::new().open_receiver(&path).unwrap();
    drop(open_writer());
    assert_eq!(promptly(reader.read(&mut [0; 8])).await.unwrap(), 0);

    let mut writer = open_writer();
    let (reading, polls) = spawn_counted(async move { reader.read_u8().await });
    sleep(Duration::from_millis(50)).await;
    writer.write_all(&[7]).unwrap();
    assert_eq!(promptly(reading).await.unwrap().unwrap(), 7);
    assert!(polls.load(Relaxed) <= 3, "{polls:?} polls");
}

#[gmp::test(flavor = "multi_thread", worker_threads = 2)]
async fn futures_and_goroutines_share_one_listener() {
    let listener = Arc::new(TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut acceptors = Vec::new();
    for _ in 0..20 {
        let (a, b, c) = (listener.clone(), listener.clone(), listener.clone());
        acceptors.push(gmp::spawn(async move { a.accept().await.unwrap().1 }));
        acceptors.push(gmp::go(move || b.accept().wait().unwrap().1));
        // One that gives up must not take a wake-up with it.
        assert!(gmp::time::timeout(Duration::from_millis(1), c.accept()).await.is_err());
    }

    let connect = |_| std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let clients: Vec<_> = (0..acceptors.len()).map(connect).collect();
    let mut expected: Vec<_> = clients.iter().map(|client| client.local_addr().unwrap()).collect();
    let mut accepted = promptly(futures::future::try_join_all(acceptors)).await.unwrap();
    expected.sort();
    accepted.sort();
    assert_eq!(accepted, expected);
}

#[gmp::test(flavor = "multi_thread", worker_threads = 2)]
async fn goroutines_on_one_udp_socket_get_a_datagram_each() {
    let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
    let receive = |_| {
        let socket = socket.clone();
        gmp::go(move || {
            let mut buf = [0];
            socket.recv_from(&mut buf).wait().map(|_| buf[0]).unwrap()
        })
    };
    let receivers: Vec<_> = (0..40).map(receive).collect();
    for n in 0..40 {
        socket.send_to(&[n], socket.local_addr().unwrap()).await.unwrap();
    }

    let mut received = promptly(futures::future::try_join_all(receivers)).await.unwrap();
    received.sort();
    assert_eq!(received, Vec::from_iter(0..40));
}

/// Windows reports a socket once, and again only if it is told of the `WouldBlock`, whoever met that.
#[gmp::test]
async fn every_way_of_reading_to_the_end_hears_of_more() {
    let (stream, mut peer) = tcp_pair().await;
    let own_read = || (&*socket2::SockRef::from(&stream)).read(&mut [0; 8]);
    let ways: [&(dyn Fn() -> std::io::Result<usize> + Sync); 3] =
        [&|| stream.try_read(&mut [0; 8]), &|| stream.try_read_buf(&mut Vec::with_capacity(8)), &|| {
            stream.try_io(Interest::READABLE, own_read)
        }];
    for read in ways.repeat(2) {
        assert_eq!(read().unwrap_err().kind(), ErrorKind::WouldBlock);
        peer.write_all(b"x").unwrap();
        promptly(stream.readable()).await.unwrap();
        assert_eq!(read().unwrap(), 1);
    }
    for _ in 0..2 {
        let mut read = pin!(stream.async_io(Interest::READABLE, own_read));
        assert!(futures::poll!(&mut read).is_pending());
        peer.write_all(b"x").unwrap();
        assert_eq!(promptly(read).await.unwrap(), 1);
    }
}
