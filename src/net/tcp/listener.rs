use std::io;
use std::net::SocketAddr;

use crate::io::Interest;
use crate::io::evented::{Evented, Source};
use crate::net::addr::{resolve, try_each};
use crate::net::socket::{ip_options, listener, watched};
use crate::net::{TcpSocket, TcpStream, ToSocketAddrs};

/// A TCP socket that accepts connections. The [module's docs](crate::net) have an example.
pub struct TcpListener {
    io: Evented<mio::net::TcpListener>,
}

impl Source for mio::net::TcpListener {}

watched!(TcpListener(mio::net::TcpListener), std::net::TcpListener, Interest::READABLE);

impl TcpListener {
    /// Listens on the first of `addr`'s addresses that works. Port 0 asks the system for a free one.
    ///
    /// As in Go, `SO_REUSEADDR` is set on Unix, and the backlog is the longest that the system allows. A
    /// [`TcpSocket`] gives you the choice.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<TcpListener> {
        try_each(resolve(addr).await?, |addr| {
            let socket = TcpSocket::for_address(addr)?;
            if gmp_sys::socket::REUSE_IS_HARMLESS {
                socket.set_reuseaddr(true)?;
            }
            socket.bind(addr)?;
            socket.listen(u32::MAX)
        })
    }

    listener!(TcpStream, SocketAddr);
    ip_options!(ttl);
}
