//! Addresses, and names that resolve to them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::{io, net};

use self::sealed::{Sealed, Target};
use crate::task::spawn_blocking;

/// Something that names socket addresses: the types that [`std::net::ToSocketAddrs`] covers.
///
/// A host name is looked up by the system's resolver, in a blocking job. This trait is sealed.
pub trait ToSocketAddrs: Sealed {}

impl<T: Sealed + ?Sized> ToSocketAddrs for T {}

mod sealed {
    use std::net::SocketAddr;

    pub enum Target {
        One(SocketAddr),
        Many(Vec<SocketAddr>),
        HostAndPort(String, u16),
        /// `host:port`, unless the resolver finds it malformed.
        Text(String),
    }

    pub trait Sealed {
        // Not a method, so that it cannot shadow one of the user's.
        fn target_of(this: &Self) -> Target;
    }
}

macro_rules! targets {
    ($($($Type:ty),+ => |$this:pat_param| $target:expr;)*) => {$($(
        impl Sealed for $Type {
            fn target_of($this: &Self) -> Target {
                $target
            }
        }
    )+)*};
}

targets! {
    SocketAddr => |addr| Target::One(*addr);
    SocketAddrV4, SocketAddrV6, (IpAddr, u16), (Ipv4Addr, u16), (Ipv6Addr, u16) =>
        |addr| Target::One((*addr).into());
    [SocketAddr] => |addrs| Target::Many(addrs.to_vec());
    str, String => |text| text.parse().map_or_else(|_| Target::Text(text.into()), Target::One);
    (&str, u16), (String, u16) => |(host, port)| match host.parse() {
        Ok(ip) => Target::One(SocketAddr::new(ip, *port)),
        Err(_) => Target::HostAndPort(host.to_string(), *port),
    };
}

impl<T: Sealed + ?Sized> Sealed for &T {
    fn target_of(this: &Self) -> Target {
        T::target_of(this)
    }
}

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
