//! What sockets of every kind have in common.
//!
//! The macros in this module and its neighbours name what they need by full path, and reach the descriptor
//! through a field `io` or a method `evented`.

/// Conversions for a socket that the netpoller watches for `$interest`. `$vet` sees each new one.
macro_rules! watched {
    ($Type:ident($Mio:ty), $Std:ty, $interest:expr $(, $vet:path)?) => {
        impl $Type {
            #[track_caller]
            pub(in crate::net) fn new(socket: $Mio) -> std::io::Result<Self> {
                let io = crate::io::evented::Evented::new(socket, $interest)?;
                $($vet(&io);)?
                Ok(Self { io })
            }

            /// Takes over a socket from the standard library, and makes it non-blocking.
            ///
            /// # Panics
            ///
            /// Outside a runtime, or in one without I/O.
            #[track_caller]
            pub fn from_std(socket: $Std) -> std::io::Result<Self> {
                socket.set_nonblocking(true)?;
                Self::new(<$Mio>::from_std(socket))
            }

            /// Hands the socket to the standard library. It is still non-blocking.
            pub fn into_std(self) -> std::io::Result<$Std> {
                self.io.into_inner().map(Into::into)
            }

            /// Takes the socket's pending error, if it has one (`SO_ERROR`).
            pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
                self.io.get_ref().take_error()
            }
        }

        impl TryFrom<$Std> for $Type {
            type Error = std::io::Error;

            /// The same as [`from_std`](Self::from_std).
            #[track_caller]
            fn try_from(socket: $Std) -> std::io::Result<Self> {
                Self::from_std(socket)
            }
        }

        impl std::fmt::Debug for $Type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(&self.io, f)
            }
        }

        crate::io::raw::impl_raw!(socket: borrow $Type, |this| this.io.get_ref());
    };
}

/// Conversions for a socket that is still being set up, in a field `socket`.
macro_rules! unwatched {
    ($Type:ident) => {
        crate::io::raw::impl_raw!(socket: borrow $Type, |this| &this.socket);
        crate::io::raw::impl_raw!(socket: from $Type, |owned| Self { socket: owned.into() });
        crate::io::raw::impl_raw!(socket: into $Type, |this| this.socket);
    };
}

/// The named methods that wait for readiness.
macro_rules! readiness {
    (@ready) => {
        /// Waits until any part of `interest` may be possible, and says which. Safe to cancel.
        ///
        /// This goes on returning at once until a `try_*` method has failed with `WouldBlock`.
        pub async fn ready(&self, interest: crate::io::Interest) -> std::io::Result<crate::io::Ready> {
            Ok(self.evented().watch().ready(interest).await?.ready)
        }
    };
    (@readable) => {
        /// [`ready`](Self::ready) for reading.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.evented().watch().ready(crate::io::Interest::READABLE).await.map(drop)
        }
    };
    (@writable) => {
        /// [`ready`](Self::ready) for writing.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.evented().watch().ready(crate::io::Interest::WRITABLE).await.map(drop)
        }
    };
    ($($method:ident),+) => { $(crate::net::socket::readiness!(@$method);)+ };
}

/// The methods of a socket that carries data both ways, whatever its kind.
macro_rules! two_way {
    ($poll_readable:ident, $poll_writable:ident) => {
        crate::net::socket::readiness!(ready, readable, writable);

        /// The polling form of [`readable`](Self::readable).
        pub fn $poll_readable(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            self.io.watch().poll_ready(cx, crate::io::Interest::READABLE).map_ok(drop)
        }

        /// The polling form of [`writable`](Self::writable).
        pub fn $poll_writable(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            self.io.watch().poll_ready(cx, crate::io::Interest::WRITABLE).map_ok(drop)
        }

        /// Calls `f`, a system call of your own on this socket, if the socket may be ready for `interest`.
        /// Otherwise fails with `WouldBlock`.
        ///
        /// When `f` returns that error the readiness is cleared, so it must come from the kernel, and
        /// `interest` should name only the direction that `f` uses.
        pub fn try_io<R>(
            &self,
            interest: crate::io::Interest,
            f: impl FnOnce() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            use crate::io::evented::{Caller, Source};
            self.io.watch().try_io(interest, Caller::User, || self.io.get_ref().attempt(f))
        }

        /// Repeats [`try_io`](Self::try_io), waiting in between, until `f` does not block.
        pub async fn async_io<R>(
            &self,
            interest: crate::io::Interest,
            mut f: impl FnMut() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            use crate::io::evented::{Caller, Source};
            self.io.watch().async_io(interest, Caller::User, move || self.io.get_ref().attempt(&mut f)).await
        }
    };
}

/// Socket options. Each is a method that passes its arguments to the `socket2` method after the `=`.
macro_rules! options {
    ($($(#[$attr:meta])* fn $name:ident($($arg:ident: $Arg:ty),*) -> $Out:ty = $call:ident;)*) => {$(
        $(#[$attr])*
        pub fn $name(&self, $($arg: $Arg),*) -> std::io::Result<$Out> {
            socket2::SockRef::from(self).$call($($arg),*)
        }
    )*};
}

/// The named groups of options that several kinds of IP socket share.
macro_rules! ip_options {
    (@ttl) => {
        crate::net::socket::options! {
            /// The time-to-live of the packets that this socket sends (`IP_TTL`).
            fn ttl() -> u32 = ttl_v4;
            /// Sets [`ttl`](Self::ttl).
            fn set_ttl(ttl: u32) -> () = set_ttl_v4;
        }
    };
    (@tcp) => {
        crate::net::socket::options! {
            /// Whether small writes are sent at once, rather than gathered (`TCP_NODELAY`).
            fn nodelay() -> bool = tcp_nodelay;
            /// Sets [`nodelay`](Self::nodelay).
            fn set_nodelay(nodelay: bool) -> () = set_tcp_nodelay;
            /// How long closing the socket blocks while data is unsent (`SO_LINGER`).
            fn linger() -> Option<std::time::Duration> = linger;
            /// Sets [`linger`](Self::linger).
            #[deprecated = "dropping a socket that lingers blocks the thread; see `set_zero_linger`"]
            fn set_linger(dur: Option<std::time::Duration>) -> () = set_linger;
        }

        /// Makes closing the socket discard unsent data and reset the connection.
        pub fn set_zero_linger(&self) -> std::io::Result<()> {
            socket2::SockRef::from(self).set_linger(Some(std::time::Duration::ZERO))
        }
    };
    (@routing) => {
        crate::net::socket::options! {
            /// The type-of-service field of the IPv4 packets that this socket sends (`IP_TOS`).
            fn tos_v4() -> u32 = tos_v4;
            /// Sets [`tos_v4`](Self::tos_v4).
            fn set_tos_v4(tos: u32) -> () = set_tos_v4;
            #[doc(hidden)]
            #[deprecated = "this is now called `tos_v4`"]
            fn tos() -> u32 = tos_v4;
            #[doc(hidden)]
            #[deprecated = "this is now called `set_tos_v4`"]
            fn set_tos(tos: u32) -> () = set_tos_v4;
            /// The traffic class of the IPv6 packets that this socket sends (`IPV6_TCLASS`).
            #[cfg(unix)]
            fn tclass_v6() -> u32 = tclass_v6;
            /// Sets [`tclass_v6`](Self::tclass_v6).
            #[cfg(unix)]
            fn set_tclass_v6(tclass: u32) -> () = set_tclass_v6;
            /// The name of the only interface that this socket uses, if any (`SO_BINDTODEVICE`).
            #[cfg(any(target_os = "linux", target_os = "android"))]
            fn device() -> Option<Vec<u8>> = device;
            /// Sets [`device`](Self::device).
            #[cfg(any(target_os = "linux", target_os = "android"))]
            fn bind_device(interface: Option<&[u8]>) -> () = bind_device;
        }
    };
    ($($group:ident),+) => { $(crate::net::socket::ip_options!(@$group);)+ };
}

/// `local_addr` and `peer_addr`.
macro_rules! addresses {
    ($Addr:ty) => {
        /// The address of this end.
        pub fn local_addr(&self) -> std::io::Result<$Addr> {
            self.evented().get_ref().local_addr().map(Into::into)
        }

        /// The address of the other end. Fails if there is no connection.
        pub fn peer_addr(&self) -> std::io::Result<$Addr> {
            self.evented().get_ref().peer_addr().map(Into::into)
        }
    };
}

/// The methods of a listener.
macro_rules! listener {
    ($Stream:ty, $Addr:ty) => {
        /// Waits for a connection, and returns it with the peer's address. Safe to cancel.
        ///
        /// An error, such as running out of descriptors, leaves the listener usable.
        pub async fn accept(&self) -> std::io::Result<($Stream, $Addr)> {
            let (socket, peer) = self.io.async_io(crate::io::Interest::READABLE, |io| io.accept()).await?;
            Ok((<$Stream>::accepted(socket)?, peer.into()))
        }

        /// The polling form of [`accept`](Self::accept).
        pub fn poll_accept(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<($Stream, $Addr)>> {
            let accepted = self.io.poll_io(cx, crate::io::Interest::READABLE, |io| io.accept())?;
            accepted.map(|(socket, peer)| Ok((<$Stream>::accepted(socket)?, peer.into())))
        }

        /// The address that this listens on.
        pub fn local_addr(&self) -> std::io::Result<$Addr> {
            self.io.get_ref().local_addr().map(Into::into)
        }
    };
}

pub(super) use {addresses, ip_options, listener, options, readiness, two_way, unwatched, watched};
