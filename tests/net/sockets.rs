//! Where gmp's sockets do more than tokio's suite asks.

use std::io::{ErrorKind, IoSlice};

use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::net::{TcpListener, TcpStream, lookup_host};
#[cfg(unix)]
use gmp::net::{UnixDatagram, UnixStream};

use crate::support::{promptly, tcp_pair};

#[gmp::test]
async fn from_std_makes_a_socket_non_blocking() {
    let (_peer, blocking) = tcp_pair().await;
    let stream = TcpStream::from_std(blocking).unwrap().into_std().unwrap();
    assert_eq!(stream.peek(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[gmp::test]
async fn a_vectored_write_takes_any_number_of_buffers() {
    let (mut a, b) = tcp_pair().await;
    let mut b = TcpStream::from_std(b).unwrap();
    assert_eq!(a.write_vectored(&[]).await.unwrap(), 0);
    let n = a.write_vectored(&[IoSlice::new(b"x"); 3000]).await.unwrap();
    drop(a);

    let mut received = String::new();
    promptly(b.read_to_string(&mut received)).await.unwrap();
    assert!(n > 1);
    assert_eq!(received, "x".repeat(n));
}

#[cfg(unix)]
#[test]
fn a_write_to_a_closed_socket_raises_no_signal() {
    crate::support::alone(|| {
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        gmp::runtime::Runtime::new().unwrap().block_on(async {
            let (mut stream, _) = UnixStream::pair().unwrap();
            assert_eq!(stream.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
            let bufs = [IoSlice::new(b"x"); 2];
            assert_eq!(stream.write_vectored(&bufs).await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        });
    });
}

#[cfg(unix)]
#[gmp::test]
async fn a_unix_datagram_names_every_kind_of_sender() {
    let dir = tempfile::tempdir().unwrap();
    let (inbox, named) = (dir.path().join("inbox"), dir.path().join("named"));
    let receiver = UnixDatagram::bind(&inbox).unwrap();
    let sender_seen = async |sender: UnixDatagram| {
        sender.send_to(b"x", &inbox).await.unwrap();
        promptly(receiver.recv_from(&mut [0; 8])).await.unwrap().1
    };

    assert!(sender_seen(UnixDatagram::unbound().unwrap()).await.is_unnamed());
    assert_eq!(sender_seen(UnixDatagram::bind(&named).unwrap()).await.as_pathname(), Some(&*named));
    #[cfg(target_os = "linux")]
    {
        let name = format!("\0gmp\0{}", std::process::id());
        let socket = gmp::net::UnixSocket::new_datagram().unwrap();
        socket.bind(&name).unwrap();
        assert_eq!(
            sender_seen(socket.datagram().unwrap()).await.as_abstract_name(),
            Some(&name.as_bytes()[1..])
        );
    }
}

#[gmp::test]
async fn a_bad_address_is_invalid_input() {
    assert_eq!(lookup_host("no port").await.err().unwrap().kind(), ErrorKind::InvalidInput);
    let none: &[std::net::SocketAddr] = &[];
    assert_eq!(TcpListener::bind(none).await.unwrap_err().kind(), ErrorKind::InvalidInput);
}

/// On Windows, `SO_REUSEADDR` would let the second take the port.
#[gmp::test]
async fn a_port_that_has_a_listener_is_refused_to_another() {
    let first = TcpListener::bind("127.0.0.1:0").await.unwrap();
    assert_eq!(
        TcpListener::bind(first.local_addr().unwrap()).await.unwrap_err().kind(),
        ErrorKind::AddrInUse
    );
}
