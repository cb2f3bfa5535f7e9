use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use socket2::{Domain, SockAddr, Socket, Type};

use super::mode_t;
use crate::net::socket::unwatched;
use crate::net::{UnixDatagram, UnixListener, UnixStream, transfer};

/// A Unix socket that can be set up before it becomes a stream, a listener or a datagram socket.
///
/// It needs no runtime until then. One that is made from a raw descriptor must be non-blocking.
#[derive(Debug)]
pub struct UnixSocket {
    socket: Socket,
}

unwatched!(UnixSocket);

impl UnixSocket {
    /// A socket that can [`connect`](Self::connect) or [`listen`](Self::listen).
    pub fn new_stream() -> io::Result<UnixSocket> {
        Ok(UnixSocket { socket: gmp_sys::socket::nonblocking(Domain::UNIX, Type::STREAM)? })
    }

    /// A socket that can become a [`datagram`](Self::datagram) socket.
    pub fn new_datagram() -> io::Result<UnixSocket> {
        Ok(UnixSocket { socket: gmp_sys::socket::nonblocking(Domain::UNIX, Type::DGRAM)? })
    }

    /// Gives the socket the address `path`, which must not exist yet.
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.socket.bind(&SockAddr::unix(path)?)
    }

    /// Chooses the permissions, less the umask, of the file that [`bind`](Self::bind) will create. Fails if
    /// that file exists already.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        if self.socket.local_addr()?.as_pathname().is_some() {
            return Err(io::Error::other("set_permissions cannot be called on a bound socket"));
        }
        gmp_sys::file::set_mode(self, perm.mode)
    }

    /// Starts to listen. Up to `backlog` connections wait to be accepted, within the system's limit.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        self.refuse(Type::DGRAM, "listen cannot be called on a datagram socket")?;
        transfer::listen(&self.socket, backlog)?;
        UnixListener::new(OwnedFd::from(self.socket).into())
    }

    /// Connects to the listener at `path`.
    pub async fn connect(self, path: impl AsRef<Path>) -> io::Result<UnixStream> {
        self.refuse(Type::DGRAM, "connect cannot be called on a datagram socket")?;
        transfer::start_connect(&self.socket, &SockAddr::unix(path)?)?;
        UnixStream::connected(OwnedFd::from(self.socket).into()).await
    }

    /// Makes the socket ready to send and receive datagrams.
    #[track_caller]
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        self.refuse(Type::STREAM, "datagram cannot be called on a stream socket")?;
        UnixDatagram::fresh(OwnedFd::from(self.socket).into())
    }

    fn refuse(&self, kind: Type, message: &'static str) -> io::Result<()> {
        if self.socket.r#type()? == kind { Err(io::Error::other(message)) } else { Ok(()) }
    }
}

/// The permissions of a socket's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permissions {
    mode: mode_t,
}

impl Permissions {
    /// Permissions with the bits in `mode`, such as `0o600`.
    pub fn from_mode(mode: mode_t) -> Permissions {
        Permissions { mode }
    }

    /// The permission bits.
    pub fn mode(&self) -> mode_t {
        self.mode
    }
}
