use std::net::SocketAddr;
use std::{fmt, io};

use socket2::{Domain, Socket, Type};

use crate::net::addr::to_inet;
use crate::net::socket::{ip_options, options, unwatched};
use crate::net::{TcpListener, TcpStream, transfer};

/// A TCP socket whose options can be set before it [connects](Self::connect) or [listens](Self::listen).
///
/// It needs no runtime until then. One that is made from a raw descriptor or socket must be non-blocking.
pub struct TcpSocket {
    socket: Socket,
}

unwatched!(TcpSocket);

impl TcpSocket {
    /// A new IPv4 socket.
    pub fn new_v4() -> io::Result<TcpSocket> {
        Self::new(Domain::IPV4)
    }

    /// A new IPv6 socket.
    pub fn new_v6() -> io::Result<TcpSocket> {
        Self::new(Domain::IPV6)
    }

    pub(super) fn for_address(addr: SocketAddr) -> io::Result<TcpSocket> {
        Self::new(Domain::for_address(addr))
    }

    fn new(domain: Domain) -> io::Result<TcpSocket> {
        Ok(TcpSocket { socket: gmp_sys::socket::nonblocking(domain, Type::STREAM)? })
    }

    /// Takes over a socket that was set up elsewhere. It must be non-blocking, and not yet connected.
    pub fn from_std_stream(std_stream: std::net::TcpStream) -> TcpSocket {
        TcpSocket { socket: std_stream.into() }
    }

    /// Gives the socket its local address.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.socket.bind(&addr.into())
    }

    /// The address that the socket is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr().and_then(to_inet)
    }

    /// Connects to `addr`.
    pub async fn connect(self, addr: SocketAddr) -> io::Result<TcpStream> {
        transfer::start_connect(&self.socket, &addr.into())?;
        TcpStream::connected(mio::net::TcpStream::from_std(self.socket.into())).await
    }

    /// Starts to listen. Up to `backlog` connections wait to be accepted, within the system's limit.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        transfer::listen(&self.socket, backlog)?;
        TcpListener::new(mio::net::TcpListener::from_std(self.socket.into()))
    }

    /// The size of the kernel's buffer for outgoing data (`SO_SNDBUF`).
    pub fn send_buffer_size(&self) -> io::Result<u32> {
        Ok(self.socket.send_buffer_size()? as u32)
    }

    /// Asks for a [`send_buffer_size`](Self::send_buffer_size). Linux doubles it, and applies its limits.
    pub fn set_send_buffer_size(&self, size: u32) -> io::Result<()> {
        self.socket.set_send_buffer_size(size as usize)
    }

    /// The size of the kernel's buffer for incoming data (`SO_RCVBUF`).
    pub fn recv_buffer_size(&self) -> io::Result<u32> {
        Ok(self.socket.recv_buffer_size()? as u32)
    }

    /// Asks for a [`recv_buffer_size`](Self::recv_buffer_size). Linux doubles it, and applies its limits.
    pub fn set_recv_buffer_size(&self, size: u32) -> io::Result<()> {
        self.socket.set_recv_buffer_size(size as usize)
    }

    options! {
        /// Whether an idle connection is probed to see that the peer is still there (`SO_KEEPALIVE`).
        fn keepalive() -> bool = keepalive;
        /// Sets [`keepalive`](Self::keepalive).
        fn set_keepalive(keepalive: bool) -> () = set_keepalive;
        /// Whether the socket may bind to an address that closed connections still hold (`SO_REUSEADDR`).
        fn reuseaddr() -> bool = reuse_address;
        /// Sets [`reuseaddr`](Self::reuseaddr).
        fn set_reuseaddr(reuseaddr: bool) -> () = set_reuse_address;
        /// Whether several sockets may listen on the same port (`SO_REUSEPORT`).
        #[cfg(unix)]
        fn reuseport() -> bool = reuse_port;
        /// Sets [`reuseport`](Self::reuseport).
        #[cfg(unix)]
        fn set_reuseport(reuseport: bool) -> () = set_reuse_port;
        /// Takes the socket's pending error, if it has one (`SO_ERROR`).
        fn take_error() -> Option<io::Error> = take_error;
    }

    ip_options!(tcp, routing);
}

impl fmt::Debug for TcpSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.socket.fmt(f)
    }
}
