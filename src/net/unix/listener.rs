use std::io;
use std::path::Path;

use super::SocketAddr;
use crate::io::Interest;
use crate::io::evented::{Evented, Source};
use crate::net::UnixStream;
use crate::net::socket::{listener, watched};

/// A Unix socket that accepts connections. Its file stays when it is dropped.
pub struct UnixListener {
    io: Evented<mio::net::UnixListener>,
}

impl Source for mio::net::UnixListener {}

watched!(UnixListener(mio::net::UnixListener), std::os::unix::net::UnixListener, Interest::READABLE);

impl UnixListener {
    /// Listens at `path`, which must not exist yet. On Linux, a leading NUL makes it an abstract name.
    #[track_caller]
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixListener> {
        Self::bind_addr(&SocketAddr::from_path(path.as_ref())?)
    }

    /// Listens at `socket_addr`.
    #[track_caller]
    pub fn bind_addr(socket_addr: &SocketAddr) -> io::Result<UnixListener> {
        Self::new(mio::net::UnixListener::bind_addr(&socket_addr.0)?)
    }

    listener!(UnixStream, SocketAddr);
}
