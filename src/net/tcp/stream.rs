use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use self::shared::{OwnedReadHalf, ReadHalf};
use crate::io::evented::{Evented, Source};
use crate::io::{Interest, ReadBuf};
use crate::net::addr::{no_address, resolve};
use crate::net::socket::{ip_options, options, watched};
use crate::net::stream::{StreamSocket, stream_socket};
use crate::net::transfer::{self, Recv};
use crate::net::{TcpSocket, ToSocketAddrs};

/// A TCP connection.
///
/// Futures use it through [`AsyncRead`](crate::io::AsyncRead) and [`AsyncWrite`](crate::io::AsyncWrite), and
/// goroutines through [`SyncIo`](crate::io::SyncIo). Shutting it down ends only the output; dropping it
/// closes the connection. The [module's docs](crate::net) have an example.
///
/// On Linux, a read that does not fill its buffer is taken to have drained the socket, as in tokio. Two uses
/// of the raw descriptor can make that untrue, so that the next read waits although there is input: turning
/// on kernel TLS, and taking an urgent byte other than through [`async_io`](Self::async_io). After either,
/// read with [`try_read`](Self::try_read), which goes on until the kernel says `WouldBlock`.
pub struct TcpStream {
    io: Evented<mio::net::TcpStream>,
}

impl Source for mio::net::TcpStream {
    #[inline]
    fn attempt<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.try_io(f)
    }
}

impl StreamSocket for mio::net::TcpStream {
    const SHORT_MEANS_BLOCKED: bool = gmp_sys::socket::REPORTS_URGENT_DATA;
}

/// A descriptor from elsewhere, or one accepted from it, may speak a protocol whose reads end with each message.
fn check_protocol(io: &Evented<mio::net::TcpStream>) {
    if !gmp_sys::socket::is_tcp(io.get_ref().into()) {
        io.distrust_short_transfers();
    }
}

watched!(TcpStream(mio::net::TcpStream), std::net::TcpStream, Interest::WITH_URGENT, check_protocol);
stream_socket!(TcpStream(mio::net::TcpStream), std::net::SocketAddr);

impl TcpStream {
    /// Connects to each of `addr`'s addresses in turn until one answers, or fails with the last error.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<TcpStream> {
        let mut last_error = None;
        for addr in resolve(addr).await? {
            match async { TcpSocket::for_address(addr)?.connect(addr).await }.await {
                Ok(stream) => return Ok(stream),
                Err(error) => last_error = Some(error),
            }
        }
        Err(last_error.unwrap_or_else(no_address))
    }

    /// Waits for data and copies it to `buf`, leaving it to be read again.
    pub async fn peek(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.async_io(Interest::READABLE, |io| io.peek(buf)).await
    }

    /// The polling form of [`peek`](Self::peek).
    pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<usize>> {
        self.io.poll_io(cx, Interest::READABLE, |io| transfer::recv(io, buf, Recv::Peek))
    }

    options! {
        /// Whether data is acknowledged at once (`TCP_QUICKACK`). The kernel changes this as it goes.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        fn quickack() -> bool = tcp_quickack;
        /// Sets [`quickack`](Self::quickack).
        #[cfg(any(target_os = "linux", target_os = "android"))]
        fn set_quickack(quickack: bool) -> () = set_tcp_quickack;
    }

    ip_options!(tcp, ttl);
}

macro_rules! peek {
    ($($Half:ty),+) => {$(
        impl $Half {
            /// Waits for data and copies it to `buf`, leaving it to be read again.
            pub async fn peek(&mut self, buf: &mut [u8]) -> io::Result<usize> {
                let mut buf = ReadBuf::new(buf);
                poll_fn(|cx| self.poll_peek(cx, &mut buf)).await
            }

            /// The polling form of [`peek`](Self::peek).
            pub fn poll_peek(
                &mut self,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<usize>> {
                self.as_ref().poll_peek(cx, buf)
            }
        }
    )+};
}

peek!(ReadHalf<'_>, OwnedReadHalf);
