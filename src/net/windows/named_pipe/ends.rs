//! The two ends of a named pipe.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, RawHandle};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};

use mio::windows::NamedPipe;

use crate::io::evented::{Evented, Source, would_block};
use crate::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use crate::net::socket::two_way;

/// mio reads ahead by this much at most, so there is no use in zeroing more room.
const MAX_READ: usize = 64 << 10;

impl Source for NamedPipe {}

// A panic leaves mio's buffers whole, since no foreign code runs while they change.
impl UnwindSafe for NamedPipeServer {}
impl UnwindSafe for NamedPipeClient {}
impl RefUnwindSafe for NamedPipeServer {}
impl RefUnwindSafe for NamedPipeClient {}

/// How a pipe carries data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PipeMode {
    /// As a stream of bytes.
    Byte,
    /// Each write is a message, and no read goes past the end of one.
    Message,
}

/// Which end of a pipe a handle is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PipeEnd {
    /// The one that opened it.
    Client,
    /// The one that created it.
    Server,
}

/// What the system tells of a pipe.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipeInfo {
    /// The mode that it was created with.
    pub mode: PipeMode,
    /// The end that was asked.
    pub end: PipeEnd,
    /// How many instances there may be. 255 is no limit.
    pub max_instances: u32,
    /// The size of the buffer for outgoing data.
    pub out_buffer_size: u32,
    /// The size of the buffer for incoming data.
    pub in_buffer_size: u32,
}

macro_rules! ends {
    ($($(#[$doc:meta])* $End:ident)+) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $End {
            io: Evented<NamedPipe>,
        }

        impl $End {
            /// Takes over a pipe that was set up elsewhere.
            ///
            /// # Safety
            ///
            /// `handle` is open for overlapped I/O, and nothing else owns or uses it.
            ///
            /// # Panics
            ///
            /// Outside a runtime, or in one without I/O.
            #[track_caller]
            pub unsafe fn from_raw_handle(handle: RawHandle) -> io::Result<Self> {
                // SAFETY: the caller gives it up.
                let pipe = unsafe { NamedPipe::from_raw_handle(handle) };
                Ok(Self { io: Evented::new(pipe, Interest::BOTH)? })
            }

            /// The pipe's mode and limits, and which end this is.
            pub fn info(&self) -> io::Result<PipeInfo> {
                let info = gmp_sys::pipe::info(self.as_handle())?;
                Ok(PipeInfo {
                    mode: if info.messages { PipeMode::Message } else { PipeMode::Byte },
                    end: if info.is_server { PipeEnd::Server } else { PipeEnd::Client },
                    max_instances: info.max_instances,
                    out_buffer_size: info.out_buffer_size,
                    in_buffer_size: info.in_buffer_size,
                })
            }

            fn evented(&self) -> &Evented<NamedPipe> {
                &self.io
            }

            two_way!(poll_read_ready, poll_write_ready);

            /// Reads what has arrived, or fails with `WouldBlock`. Zero means the end of the input, unless
            /// `buf` is empty.
            #[inline]
            pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
                self.io.try_io(Interest::READABLE, |mut pipe| pipe.read(buf))
            }

            /// Like [`try_read`](Self::try_read), filling `bufs` in order.
            #[inline]
            pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
                self.io.try_io(Interest::READABLE, |mut pipe| pipe.read_vectored(bufs))
            }

            /// Like [`try_read`](Self::try_read), appending to `buf`.
            #[cfg(feature = "io-util")]
            pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
                let mut bytes = vec![0; buf.chunk_mut().len().min(MAX_READ)];
                self.try_read(&mut bytes).inspect(|&n| buf.put_slice(&bytes[..n]))
            }

            /// Takes all of `buf`, or fails with `WouldBlock` while the last write is under way.
            #[inline]
            pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
                self.io.try_io(Interest::WRITABLE, |mut pipe| pipe.write(buf))
            }

            /// Like [`try_write`](Self::try_write), taking from `buf`'s slices in order.
            #[inline]
            pub fn try_write_vectored(&self, buf: &[IoSlice<'_>]) -> io::Result<usize> {
                self.io.try_io(Interest::WRITABLE, |mut pipe| pipe.write_vectored(buf))
            }
        }

        impl AsyncRead for $End {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                self.io.poll_io(cx, Interest::READABLE, |mut pipe| {
                    let n = pipe.read(buf.initialize_unfilled_to(buf.remaining().min(MAX_READ)))?;
                    buf.advance(n);
                    Ok(())
                })
            }
        }

        impl AsyncWrite for $End {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.io.poll_io(cx, Interest::WRITABLE, |mut pipe| pipe.write(buf))
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.io.poll_io(cx, Interest::WRITABLE, |mut pipe| pipe.write_vectored(bufs))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }
        }

        impl AsRawHandle for $End {
            fn as_raw_handle(&self) -> RawHandle {
                self.io.get_ref().as_raw_handle()
            }
        }

        impl AsHandle for $End {
            fn as_handle(&self) -> BorrowedHandle<'_> {
                // SAFETY: the handle is open for as long as this owns the pipe.
                unsafe { BorrowedHandle::borrow_raw(self.as_raw_handle()) }
            }
        }
    )+};
}

ends! {
    /// One instance of a pipe, from [`ServerOptions::create`](super::ServerOptions::create).
    NamedPipeServer
    /// The client's end of a pipe, from [`ClientOptions::open`](super::ClientOptions::open).
    NamedPipeClient
}

impl NamedPipeServer {
    /// Waits until a client has opened this instance. Safe to cancel.
    pub async fn connect(&self) -> io::Result<()> {
        // The first call starts to listen, and a connection then makes the pipe writable.
        match self.io.get_ref().connect() {
            started if would_block(&started) => {}
            result => return result,
        }
        self.io.async_io(Interest::WRITABLE, NamedPipe::connect).await
    }

    /// Sends the client away, so that this instance can [`connect`](Self::connect) to another. Whatever has
    /// not been read is lost.
    pub fn disconnect(&self) -> io::Result<()> {
        self.io.get_ref().disconnect()
    }
}
