use std::io;
use std::net::Shutdown;
use std::path::Path;
use std::task::{Context, Poll};

use super::SocketAddr;
use crate::io::Interest;
use crate::io::evented::{Evented, Source};
use crate::net::datagram::datagram_socket;
use crate::net::socket::watched;

/// A Unix datagram socket. Every method takes `&self`, so tasks can share one in an [`Arc`](std::sync::Arc).
pub struct UnixDatagram {
    io: Evented<mio::net::UnixDatagram>,
}

impl Source for mio::net::UnixDatagram {}

watched!(UnixDatagram(mio::net::UnixDatagram), std::os::unix::net::UnixDatagram, Interest::BOTH);
datagram_socket!(UnixDatagram(mio::net::UnixDatagram), SocketAddr, SocketAddr::from_sender);

impl UnixDatagram {
    /// A socket that receives at `path`, which must not exist yet.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixDatagram> {
        Self::fresh(mio::net::UnixDatagram::bind(path)?)
    }

    /// A socket with no address.
    #[track_caller]
    pub fn unbound() -> io::Result<UnixDatagram> {
        Self::fresh(mio::net::UnixDatagram::unbound()?)
    }

    /// Two sockets that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let (a, b) = mio::net::UnixDatagram::pair()?;
        Ok((Self::fresh(a)?, Self::fresh(b)?))
    }

    /// Chooses the peer that [`send`](Self::send) sends to, and receives from nobody else.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.io.get_ref().connect(path)
    }

    /// Sends `buf` as one datagram to the socket at `target`.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        self.io.async_io(Interest::WRITABLE, |io| io.send_to(buf, target.as_ref())).await
    }

    /// The polling form of [`send_to`](Self::send_to).
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Interest::WRITABLE, |io| io.send_to(buf, target.as_ref()))
    }

    /// [`send_to`](Self::send_to), or `WouldBlock`.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        self.io.try_io(Interest::WRITABLE, |io| io.send_to(buf, target))
    }

    /// Ends receiving, sending or both.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.io.get_ref().shutdown(how)
    }
}
