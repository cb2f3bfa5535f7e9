use super::rt::io::{AsyncReadExt, AsyncWriteExt, Interest, copy};
use super::rt::{self, net::*};
use std::io::IoSlice;
use std::sync::Arc;

const LOOPBACK: &str = "127.0.0.1:0";

async fn connect(listener: &TcpListener) -> (TcpStream, TcpStream) {
    let near = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    // So that no port is left waiting.
    near.set_zero_linger().unwrap();
    (near, listener.accept().await.unwrap().0)
}

async fn tcp() -> (TcpStream, TcpStream) {
    connect(&TcpListener::bind(LOOPBACK).await.unwrap()).await
}

/// It sends to itself.
async fn udp() -> UdpSocket {
    let socket = UdpSocket::bind(LOOPBACK).await.unwrap();
    socket.connect(socket.local_addr().unwrap()).await.unwrap();
    socket
}

operations! { count;
    "net/connect, accept": [let listener = TcpListener::bind(LOOPBACK).await.unwrap();] each => connect(&listener).await;
    "net/bind": [] each => TcpListener::bind(LOOPBACK).await.unwrap();
    "net/lookup_host, numeric": [] each => lookup_host("127.0.0.1:80").await.unwrap().next();
    "net/tcp, write and read": [let ((mut near, mut far), mut buf) = (tcp().await, [0; 64]);]
        each => (near.write_all(&buf).await.unwrap(), far.read_exact(&mut buf).await.unwrap());
    "net/tcp, vectored and peek": [let ((mut near, mut far), mut buf) = (tcp().await, [0; 64]);] each => {
        assert_eq!(near.write_vectored(&[IoSlice::new(&[1; 32]); 2]).await.unwrap(), 64);
        (far.peek(&mut buf).await.unwrap(), far.read_exact(&mut buf).await.unwrap())
    };
    "net/tcp, echo by a task": [
        let ((mut near, far), mut buf) = (tcp().await, [0; 64]);
        let (mut from, mut to) = far.into_split();
        rt::spawn(async move { copy(&mut from, &mut to).await });
    ] each => (near.write_all(&buf).await.unwrap(), near.read_exact(&mut buf).await.unwrap());
    "net/tcp, try_read, empty": [let ((near, far), mut buf) = (tcp().await, [0; 64]);] each => far.try_read(&mut buf);
    "net/tcp, read, cancelled": [let ((near, mut far), mut buf) = (tcp().await, [0; 64]);]
        each => rt::select! { biased; _ = far.read(&mut buf) => 0, () = async {} => 1 };
    "net/tcp, readable, cancelled": [let (near, far) = tcp().await;]
        each => rt::select! { biased; _ = far.readable() => 0, () = async {} => 1 };
    "net/tcp, writable": [let (near, far) = tcp().await;] each => near.writable().await;
    "net/tcp, ready": [let (near, far) = tcp().await;] each => near.ready(Interest::READABLE | Interest::WRITABLE).await;
    "net/tcp, try_io": [let (near, far) = tcp().await; near.writable().await.unwrap();]
        each => near.try_io(Interest::WRITABLE, || Ok(()));
    "net/tcp, peer_addr": [let (near, far) = tcp().await;] each => near.peer_addr();
    "net/udp, send and recv": [let (socket, mut buf) = (udp().await, [0; 64]);]
        each => (socket.send(&buf).await.unwrap(), socket.recv(&mut buf).await.unwrap());
    "net/udp, send_to and recv_from": [let (socket, mut buf) = (udp().await, [0; 64]); let to = socket.local_addr().unwrap();]
        each => (socket.send_to(&buf, to).await.unwrap(), socket.recv_from(&mut buf).await.unwrap());
    "net/udp, contended": [let socket = Arc::new(udp().await);]
        crowd(socket) => (socket.send(&[1; 64]).await.unwrap(), socket.recv(&mut [0; 64]).await.unwrap());
    "net/unix, write and read": [let ((mut near, mut far), mut buf) = (UnixStream::pair().unwrap(), [0; 64]);]
        each => (near.write_all(&buf).await.unwrap(), far.read_exact(&mut buf).await.unwrap());
    "net/unix, pair, contended": [] crowd() => UnixStream::pair().unwrap();
    "net/unix datagram": [let ((near, far), mut buf) = (UnixDatagram::pair().unwrap(), [0; 64]);]
        each => (near.send(&buf).await.unwrap(), far.recv(&mut buf).await.unwrap());
    "net/pipe": [let ((mut to, mut from), mut buf) = (unix::pipe::pipe().unwrap(), [0; 64]);]
        each => (to.write_all(&buf).await.unwrap(), from.read_exact(&mut buf).await.unwrap());
}
