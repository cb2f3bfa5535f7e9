//! Resolves names to addresses.

use std::io;
use std::net::{self, SocketAddr};

use super::ToSocketAddrs;
use super::target::sealed::{Sealed, Target};
use crate::task::spawn_blocking;

/// The addresses that `host` names, such as `"localhost:80"`.
pub async fn lookup_host<T: ToSocketAddrs>(host: T) -> io::Result<impl Iterator<Item = SocketAddr>> {
    resolve(host).await
}

pub(super) type Addrs = std::iter::Chain<std::option::IntoIter<SocketAddr>, std::vec::IntoIter<SocketAddr>>;

/// A single literal address costs no allocation: every `send_to` comes through here.
pub(super) async fn resolve(addr: impl ToSocketAddrs) -> io::Result<Addrs> {
    let job = match Sealed::target_of(&addr) {
        Target::One(addr) => return Ok(Some(addr).into_iter().chain(Vec::new())),
        Target::Many(addrs) => return Ok(None.into_iter().chain(addrs)),
        Target::Text(text) => spawn_blocking(move || net::ToSocketAddrs::to_socket_addrs(&text)),
        Target::HostAndPort(host, port) => {
            spawn_blocking(move || net::ToSocketAddrs::to_socket_addrs(&(host, port)))
        }
    };
    Ok(None.into_iter().chain(job.await??))
}

/// The first success of `f` among `addrs`, or else its last error.
pub(super) fn try_each<R>(addrs: Addrs, mut f: impl FnMut(SocketAddr) -> io::Result<R>) -> io::Result<R> {
    let mut last_error = None;
    for addr in addrs {
        match f(addr) {
            Ok(value) => return Ok(value),
            Err(error) => last_error = Some(error),
        }
    }
    Err(last_error.unwrap_or_else(no_address))
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "could not resolve to any address")
}

pub(super) fn to_inet(addr: socket2::SockAddr) -> io::Result<SocketAddr> {
    addr.as_socket().ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "not an IPv4 or IPv6 address"))
}
