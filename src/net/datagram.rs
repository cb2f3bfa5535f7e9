//! What UDP and Unix datagram sockets have in common.

use crate::io::Interest;

/// What a receive waits for. An error from an earlier send raises no other flag, and the receive returns it.
pub(super) const INCOMING: Interest = Interest::READABLE.add(Interest::ERROR);

/// The methods that do not name a destination. `$to_addr` turns a sender's `SockAddr` into an `$Addr`.
macro_rules! datagram_socket {
    ($Socket:ident($Mio:ty), $Addr:ty, $to_addr:path) => {
        const _: () = {
            use std::io;
            use std::task::{Context, Poll};

            use crate::io::evented::Evented;
            use crate::io::{Interest, ReadBuf, Ready};
            use crate::net::datagram::INCOMING;
            use crate::net::socket;
            use crate::net::transfer::{self, Recv};

            impl $Socket {
                /// A socket that has sent nothing has room to send.
                #[track_caller]
                pub(in crate::net) fn fresh(socket: $Mio) -> io::Result<Self> {
                    let socket = Self::new(socket)?;
                    socket.io.watch().assume(Ready::WRITABLE);
                    Ok(socket)
                }

                fn evented(&self) -> &Evented<$Mio> {
                    &self.io
                }

                fn receive_from(
                    io: &$Mio,
                    dest: &mut (impl transfer::Dest + ?Sized),
                    mode: Recv,
                ) -> io::Result<(usize, $Addr)> {
                    let (n, sender) = transfer::recv_from(io, dest, mode)?;
                    Ok((n, $to_addr(sender)?))
                }

                socket::addresses!($Addr);
                socket::two_way!(poll_recv_ready, poll_send_ready);

                /// Sends `buf` as one datagram to the connected peer.
                pub async fn send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.io.async_io(Interest::WRITABLE, |io| io.send(buf)).await
                }

                /// The polling form of [`send`](Self::send).
                pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                    self.io.poll_io(cx, Interest::WRITABLE, |io| io.send(buf))
                }

                /// [`send`](Self::send), or `WouldBlock`.
                #[inline]
                pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.io.try_io(Interest::WRITABLE, |io| io.send(buf))
                }

                /// Receives one datagram, and returns its length. What does not fit in `buf` is lost.
                pub async fn recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.io.async_io(INCOMING, |io| transfer::recv(io, buf, Recv::Take)).await
                }

                /// The polling form of [`recv`](Self::recv).
                pub fn poll_recv(&self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
                    self.io.poll_io(cx, INCOMING, |io| transfer::recv(io, buf, Recv::Take)).map_ok(drop)
                }

                /// [`recv`](Self::recv), or `WouldBlock`.
                #[inline]
                pub fn try_recv(&self, buf: &mut [u8]) -> io::Result<usize> {
                    self.io.try_io(Interest::READABLE, |io| transfer::recv(io, buf, Recv::Take))
                }

                /// Like [`recv`](Self::recv), and also returns the sender's address.
                pub async fn recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $Addr)> {
                    self.io.async_io(INCOMING, |io| Self::receive_from(io, buf, Recv::Take)).await
                }

                /// The polling form of [`recv_from`](Self::recv_from).
                pub fn poll_recv_from(
                    &self,
                    cx: &mut Context<'_>,
                    buf: &mut ReadBuf<'_>,
                ) -> Poll<io::Result<$Addr>> {
                    self.io.poll_io(cx, INCOMING, |io| Ok(Self::receive_from(io, buf, Recv::Take)?.1))
                }

                /// [`recv_from`](Self::recv_from), or `WouldBlock`.
                #[inline]
                pub fn try_recv_from(&self, buf: &mut [u8]) -> io::Result<(usize, $Addr)> {
                    self.io.try_io(Interest::READABLE, |io| Self::receive_from(io, buf, Recv::Take))
                }
            }

            #[cfg(feature = "io-util")]
            impl $Socket {
                /// Like [`recv`](Self::recv), appending to the room that `buf` has.
                pub async fn recv_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
                    self.io
                        .async_io(INCOMING, |io| transfer::recv(io, &mut transfer::Append(buf), Recv::Take))
                        .await
                }

                /// [`recv_buf`](Self::recv_buf), or `WouldBlock`.
                pub fn try_recv_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
                    self.io.try_io(Interest::READABLE, |io| {
                        transfer::recv(io, &mut transfer::Append(buf), Recv::Take)
                    })
                }

                /// Like [`recv_from`](Self::recv_from), appending to the room that `buf` has.
                pub async fn recv_buf_from<B: bytes::BufMut>(
                    &self,
                    buf: &mut B,
                ) -> io::Result<(usize, $Addr)> {
                    let mut dest = transfer::Append(buf);
                    self.io.async_io(INCOMING, |io| Self::receive_from(io, &mut dest, Recv::Take)).await
                }

                /// [`recv_buf_from`](Self::recv_buf_from), or `WouldBlock`.
                pub fn try_recv_buf_from<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<(usize, $Addr)> {
                    let mut dest = transfer::Append(buf);
                    self.io.try_io(Interest::READABLE, |io| Self::receive_from(io, &mut dest, Recv::Take))
                }
            }
        };
    };
}

pub(super) use datagram_socket;
