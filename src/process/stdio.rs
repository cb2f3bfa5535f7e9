//! The pipes to a child.

use std::ffi::c_int;
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use crate::io::{AsyncRead, AsyncWrite, ReadBuf};
use crate::net::unix::pipe::{Receiver, Sender};

fn nonblocking(fd: OwnedFd) -> io::Result<OwnedFd> {
    let on: c_int = 1;
    // SAFETY: this request reads one `int`.
    let result = unsafe { libc::ioctl(fd.as_raw_fd(), libc::FIONBIO, &raw const on) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(fd) }
}

const SHUT_DOWN: &str = "child stdin has been shut down";

fn shut_down() -> io::Error {
    io::Error::new(ErrorKind::BrokenPipe, SHUT_DOWN)
}

/// A child's standard input. Shutting it down or dropping it gives the child an end of file.
///
/// After a shutdown, writes and conversions fail, and asking for the descriptor panics.
#[derive(Debug)]
pub struct ChildStdin(Option<Sender>);

impl ChildStdin {
    /// Takes over the pipe to a child that `std` started.
    #[track_caller]
    pub fn from_std(inner: std::process::ChildStdin) -> io::Result<ChildStdin> {
        Ok(ChildStdin(Some(Sender::from_owned_fd_unchecked(nonblocking(inner.into())?)?)))
    }

    /// Gives up the descriptor, in blocking mode.
    pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
        self.0.ok_or_else(shut_down)?.into_blocking_fd()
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

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0 = None;
        Poll::Ready(Ok(()))
    }
}

impl AsFd for ChildStdin {
    #[track_caller]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_ref().expect(SHUT_DOWN).as_fd()
    }
}

macro_rules! outputs {
    ($($(#[$doc:meta])* $Type:ident)+) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Type(Receiver);

        impl $Type {
            /// Takes over the pipe from a child that `std` started.
            #[track_caller]
            pub fn from_std(inner: std::process::$Type) -> io::Result<$Type> {
                Receiver::from_owned_fd_unchecked(nonblocking(inner.into())?).map($Type)
            }

            /// Gives up the descriptor, in blocking mode.
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                self.0.into_blocking_fd()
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

        impl AsFd for $Type {
            fn as_fd(&self) -> BorrowedFd<'_> {
                self.0.as_fd()
            }
        }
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
        impl AsRawFd for $Type {
            #[track_caller]
            fn as_raw_fd(&self) -> RawFd {
                self.as_fd().as_raw_fd()
            }
        }

        /// For the standard input or output of another child.
        impl TryFrom<$Type> for Stdio {
            type Error = io::Error;

            fn try_from(pipe: $Type) -> io::Result<Stdio> {
                pipe.into_owned_fd().map(Stdio::from)
            }
        }
    )+};
}

conversions!(ChildStdin, ChildStdout, ChildStderr);
