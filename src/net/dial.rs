//! Go's `Dial` and `Listen`, with Go's defaults.

use super::{TcpListener, TcpStream, ToSocketAddrs};
use crate::Wait;
use crate::context::Context;
use crate::io::{Closer, SyncIo};
use socket2::{SockRef, TcpKeepalive};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

/// How long a connection is silent before it is probed, and the time between probes.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A TCP connection for a goroutine, with [`Read`](io::Read), [`Write`](io::Write) and deadlines.
pub type Conn = SyncIo<TcpStream>;

/// Connects to each of `addr`'s addresses in turn, and parks meanwhile.
///
/// As in Go, the connection has `TCP_NODELAY`, and keep-alive probes after 15 seconds. To bound the wait, call this
/// [within](Context::within) a context.
///
/// ```
/// use std::io::{Read, Write};
///
/// #[gmp::main]
/// fn main() -> std::io::Result<()> {
///     let listener = gmp::net::listen("127.0.0.1:0")?;
///     let mut client = gmp::net::dial(listener.local_addr()?)?;
///     gmp::go(move || listener.accept()?.0.write_all(b"hello"));
///
///     let mut greeting = String::new();
///     client.read_to_string(&mut greeting)?;
///     assert_eq!(greeting, "hello");
///     Ok(())
/// }
/// ```
pub fn dial(addr: impl ToSocketAddrs) -> io::Result<Conn> {
    TcpStream::connect(addr).wait().map(with_defaults)
}

/// Listens as [`TcpListener::bind`] does, for connections that are like those of [`dial`].
pub fn listen(addr: impl ToSocketAddrs) -> io::Result<Listener> {
    Ok(Listener { inner: TcpListener::bind(addr).wait()?, closer: Closer(Context::new()) })
}

/// Setting an option can fail on a connection that has been reset already, which its first read will say.
fn with_defaults(stream: TcpStream) -> Conn {
    let probes = TcpKeepalive::new().with_time(KEEP_ALIVE);
    #[cfg(any(target_os = "linux", target_os = "macos", target_os = "freebsd", windows))]
    let probes = probes.with_interval(KEEP_ALIVE);
    _ = stream.set_nodelay(true);
    _ = SockRef::from(&stream).set_tcp_keepalive(&probes);
    SyncIo::new(stream)
}

/// From [`listen`].
#[derive(Debug)]
pub struct Listener {
    inner: TcpListener,
    closer: Closer,
}

impl Listener {
    /// Parks until there is a connection. One whose client has given up already is passed over.
    pub fn accept(&self) -> io::Result<(Conn, SocketAddr)> {
        loop {
            match self.closer.run(self.inner.accept()).wait() {
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                accepted => return accepted.map(|(stream, peer)| (with_defaults(stream), peer)),
            }
        }
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }

    /// A handle by which another goroutine can make [`accept`](Self::accept) fail.
    pub fn closer(&self) -> Closer {
        self.closer.clone()
    }

    /// The socket, for its options and for async code.
    pub fn get_ref(&self) -> &TcpListener {
        &self.inner
    }
}
