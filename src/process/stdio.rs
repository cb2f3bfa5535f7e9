//! The pipes to a child.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll, ready};

use super::os::{self, Owned, Receiver, Sender};
use crate::io::raw::impl_raw;
use crate::io::{AsyncRead, AsyncWrite, ReadBuf};

const SHUT_DOWN: &str = "child stdin has been shut down";

fn shut_down() -> io::Error {
    io::Error::new(ErrorKind::BrokenPipe, SHUT_DOWN)
}

/// A child's standard input. Shutting it down or dropping it gives the child an end of file.
///
/// After a shutdown, writes and conversions fail, and asking for the descriptor or handle panics.
#[derive(Debug)]
pub struct ChildStdin(Option<Sender>);

impl ChildStdin {
    /// Takes over the pipe to a child that `std` started.
    #[track_caller]
    pub fn from_std(inner: std::process::ChildStdin) -> io::Result<ChildStdin> {
        Ok(ChildStdin(Some(os::sender(inner.into())?)))
    }

    fn release(self) -> io::Result<Owned> {
        os::release_sender(self.0.ok_or_else(shut_down)?)
    }

    fn pipe(self: Pin<&mut Self>) -> io::Result<Pin<&mut Sender>> {
        self.get_mut().0.as_mut().map(Pin::new).ok_or_else(shut_down)
    }
}

impl AsyncWrite for ChildStdin {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.pipe()?.poll_write(cx, buf)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.pipe()?.poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.pipe().map_or(Poll::Ready(Ok(())), |pipe| pipe.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.as_mut().poll_flush(cx));
        self.0 = None;
        Poll::Ready(flushed)
    }
}

impl_raw!(handle: borrow ChildStdin, |this| this.0.as_ref().expect(SHUT_DOWN));

macro_rules! outputs {
    ($($(#[$doc:meta])* $Type:ident)+) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Type(Receiver);

        impl $Type {
            /// Takes over the pipe from a child that `std` started.
            #[track_caller]
            pub fn from_std(inner: std::process::$Type) -> io::Result<$Type> {
                os::receiver(inner.into()).map($Type)
            }

            fn release(self) -> io::Result<Owned> {
                os::release_receiver(self.0)
            }
        }

        impl AsyncRead for $Type {
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                Pin::new(&mut self.0).poll_read(cx, buf)
            }
        }

        impl_raw!(handle: borrow $Type, |this| &this.0);
    )+};
}

outputs! {
    /// A child's standard output.
    ChildStdout
    /// A child's standard error.
    ChildStderr
}

macro_rules! conversions {
    ($($Type:ident),+) => {$(
        impl $Type {
            /// Gives up the descriptor, in blocking mode.
            #[cfg(unix)]
            pub fn into_owned_fd(self) -> io::Result<Owned> {
                self.release()
            }

            /// Gives up the handle.
            #[cfg(windows)]
            pub fn into_owned_handle(self) -> io::Result<Owned> {
                self.release()
            }
        }

        /// For the standard input or output of another child.
        impl TryFrom<$Type> for Stdio {
            type Error = io::Error;

            fn try_from(pipe: $Type) -> io::Result<Stdio> {
                pipe.release().map(Stdio::from)
            }
        }
    )+};
}

conversions!(ChildStdin, ChildStdout, ChildStderr);
