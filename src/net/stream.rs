//! What TCP and Unix stream sockets have in common.

use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::task::{Context, Poll};

use gmp_sys::socket::AsSocket;
use socket2::SockRef;

use super::transfer::{self, Recv};
use crate::io::evented::{Evented, Source};
use crate::io::{Interest, ReadBuf};

pub(super) trait StreamSocket: AsSocket + Source {
    /// Whether [`Evented::poll_transfer`] holds for this kind of socket.
    const SHORT_MEANS_BLOCKED: bool;
}

#[inline]
fn poll_transfer<S: StreamSocket>(
    io: &Evented<S>,
    cx: &mut Context<'_>,
    interest: Interest,
    len: usize,
    f: impl FnMut(&S) -> io::Result<usize>,
) -> Poll<io::Result<usize>> {
    if S::SHORT_MEANS_BLOCKED { io.poll_transfer(cx, interest, len, f) } else { io.poll_io(cx, interest, f) }
}

pub(super) fn poll_read<S: StreamSocket>(
    io: &Evented<S>,
    cx: &mut Context<'_>,
    buf: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    poll_transfer(io, cx, Interest::READABLE, buf.remaining(), |io| transfer::recv(io, buf, Recv::Take))
        .map_ok(drop)
}

pub(super) fn poll_write<S: StreamSocket>(
    io: &Evented<S>,
    cx: &mut Context<'_>,
    buf: &[u8],
) -> Poll<io::Result<usize>> {
    poll_transfer(io, cx, Interest::WRITABLE, buf.len(), |io| transfer::send(io, buf))
}

pub(super) fn poll_write_vectored<S: StreamSocket>(
    io: &Evented<S>,
    cx: &mut Context<'_>,
    bufs: &[IoSlice<'_>],
) -> Poll<io::Result<usize>> {
    let len = transfer::sendable(bufs).iter().map(|buf| buf.len()).fold(0, usize::saturating_add);
    poll_transfer(io, cx, Interest::WRITABLE, len, |io| transfer::send_vectored(io, bufs))
}

pub(super) fn shut_down_writes<S: StreamSocket>(io: &Evented<S>) -> io::Result<()> {
    match SockRef::from(io.get_ref()).shutdown(Shutdown::Write) {
        // The peer has ended the connection already.
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}

/// The reading side of a stream, or of one of its halves.
macro_rules! reader {
    ($Type:ty) => {
        impl $Type {
            /// Reads what has arrived, or fails with `WouldBlock`. Zero means the end of the input, unless
            /// `buf` is empty.
            #[inline]
            pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.evented().try_io(Interest::READABLE, |io| transfer::recv(io, buf, Recv::Take))
            }

            /// Like [`try_read`](Self::try_read), filling `bufs` in order.
            #[inline]
            pub fn try_read_vectored(&self, bufs: &mut [io::IoSliceMut<'_>]) -> io::Result<usize> {
                self.evented().try_io(Interest::READABLE, |mut io| io::Read::read_vectored(&mut io, bufs))
            }

            /// Like [`try_read`](Self::try_read), appending to `buf`.
            #[cfg(feature = "io-util")]
            pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
                self.evented().try_io(Interest::READABLE, |io| {
                    transfer::recv(io, &mut transfer::Append(buf), Recv::Take)
                })
            }
        }

        impl crate::io::AsyncRead for $Type {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                stream::poll_read(self.evented(), cx, buf)
            }
        }
    };
}

/// The writing side of a stream, or of one of its halves.
macro_rules! writer {
    ($Type:ty) => {
        impl $Type {
            /// Writes as much as there is room for, or fails with `WouldBlock`.
            #[inline]
            pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                self.evented().try_io(Interest::WRITABLE, |io| transfer::send(io, buf))
            }

            /// Like [`try_write`](Self::try_write), taking from `bufs` in order.
            #[inline]
            pub fn try_write_vectored(&self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
                self.evented().try_io(Interest::WRITABLE, |io| transfer::send_vectored(io, bufs))
            }
        }

        impl crate::io::AsyncWrite for $Type {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                stream::poll_write(self.evented(), cx, buf)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                stream::poll_write_vectored(self.evented(), cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(stream::shut_down_writes(self.evented()))
            }
        }
    };
}

/// Everything that `$Stream` shares with the other kind of stream, in a module `shared` that also defines
/// its halves.
macro_rules! stream_socket {
    ($Stream:ident($Mio:ty), $Addr:ty) => {
        pub(super) mod shared {
            use std::io::{self, IoSlice};
            use std::pin::Pin;
            use std::task::{Context, Poll};

            use super::$Stream;
            use crate::io::evented::Evented;
            use crate::io::{Interest, ReadBuf, Ready};
            use crate::net::transfer::{self, Recv};
            use crate::net::{socket, stream};

            impl $Stream {
                /// A new connection has room to write, and its first request has often arrived with it.
                pub(in crate::net) fn accepted(socket: $Mio) -> io::Result<Self> {
                    let stream = Self::new(socket)?;
                    stream.io.watch().assume(Ready::READABLE | Ready::WRITABLE);
                    Ok(stream)
                }

                /// Waits for the outcome of a `connect` that has been started.
                pub(in crate::net) async fn connected(socket: $Mio) -> io::Result<Self> {
                    let stream = Self::new(socket)?;
                    std::future::poll_fn(|cx| stream.poll_write_ready(cx)).await?;
                    stream.take_error()?.map_or(Ok(stream), Err)
                }

                fn evented(&self) -> &Evented<$Mio> {
                    &self.io
                }

                socket::addresses!($Addr);
                socket::two_way!(poll_read_ready, poll_write_ready);
            }

            impl AsRef<Self> for $Stream {
                fn as_ref(&self) -> &Self {
                    self
                }
            }

            stream::reader!($Stream);
            stream::writer!($Stream);
            crate::net::split::halves!($Stream($Mio), $Addr);
        }
    };
}

pub(super) use {reader, stream_socket, writer};
