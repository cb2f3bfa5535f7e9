use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use super::{SocketAddr, UCred};
use crate::io::evented::{Evented, Source};
use crate::io::{Interest, Ready};
use crate::net::socket::watched;
use crate::net::stream::{StreamSocket, stream_socket};

/// A connection between two Unix sockets, used like a [`TcpStream`](crate::net::TcpStream).
pub struct UnixStream {
    io: Evented<mio::net::UnixStream>,
}

impl StreamSocket for mio::net::UnixStream {
    /// A read also stops at a passed descriptor or a change of credentials, and no event tells of those.
    const SHORT_MEANS_BLOCKED: bool = false;
}

impl Source for mio::net::UnixStream {}

watched!(UnixStream(mio::net::UnixStream), std::os::unix::net::UnixStream, Interest::BOTH);
stream_socket!(UnixStream(mio::net::UnixStream), crate::net::unix::SocketAddr);

impl UnixStream {
    /// Connects to the listener at `path`. On Linux, a leading NUL makes it an abstract name.
    pub async fn connect<P: AsRef<Path>>(path: P) -> io::Result<UnixStream> {
        let addr = SocketAddr::from_path(path.as_ref())?;
        Self::connect_addr(&addr).await
    }

    /// Connects to the listener at `socket_addr`.
    pub async fn connect_addr(socket_addr: &SocketAddr) -> io::Result<UnixStream> {
        // A statement of its own: an `io::Error` held across the wait would make the future `!UnwindSafe`.
        let socket = mio::net::UnixStream::connect_addr(&socket_addr.0)?;
        Self::connected(socket).await
    }

    /// Two streams that are connected to each other.
    #[track_caller]
    pub fn pair() -> io::Result<(UnixStream, UnixStream)> {
        let (a, b) = mio::net::UnixStream::pair()?;
        let (a, b) = (Self::new(a)?, Self::new(b)?);
        a.io.watch().assume(Ready::WRITABLE);
        b.io.watch().assume(Ready::WRITABLE);
        Ok((a, b))
    }

    /// Who the peer was when the connection was made.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        UCred::of_peer(self.as_fd())
    }
}
