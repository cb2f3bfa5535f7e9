//! The types that name socket addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};

use self::sealed::{Sealed, Target};

/// Something that names socket addresses: the types that [`std::net::ToSocketAddrs`] covers.
///
/// A host name is looked up by the system's resolver, in a blocking job. This trait is sealed.
pub trait ToSocketAddrs: Sealed {}

pub(super) mod sealed {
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
        impl ToSocketAddrs for $Type {}

        impl Sealed for $Type {
            #[inline]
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

impl<T: ToSocketAddrs + ?Sized> ToSocketAddrs for &T {}

impl<T: ToSocketAddrs + ?Sized> Sealed for &T {
    fn target_of(this: &Self) -> Target {
        T::target_of(this)
    }
}
