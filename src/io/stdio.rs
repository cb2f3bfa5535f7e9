//! The standard streams. They are shared with other processes, so they stay in blocking mode.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::blocking::Blocking;
use super::{AsyncRead, AsyncWrite, ReadBuf};

macro_rules! stream {
    ($(#[$doc:meta])* $Type:ident, $new:ident, $fd:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Type(Blocking<io::$Type>);

        #[doc = concat!("A new [`", stringify!($Type), "`].")]
        pub fn $new() -> $Type {
            $Type(Blocking::new(io::$new()))
        }

        impl AsRawFd for $Type {
            fn as_raw_fd(&self) -> RawFd {
                libc::$fd
            }
        }

        impl AsFd for $Type {
            fn as_fd(&self) -> BorrowedFd<'_> {
                // SAFETY: as in std, the standard descriptors count as open for the life of the process.
                unsafe { BorrowedFd::borrow_raw(libc::$fd) }
            }
        }
    };
}

stream! {
    /// The process's standard input.
    ///
    /// Each read is a blocking job. Cancelling the read leaves the job running, and its bytes go to the next
    /// read of this handle. Dropping the runtime waits for that job, and so for input: use
    /// [`shutdown_background`](crate::runtime::Runtime::shutdown_background) where none may come.
    Stdin, stdin, STDIN_FILENO
}

stream! {
    /// The process's standard output.
    ///
    /// A write returns before its bytes are out, and its error goes to the next call, so flush at the end.
    /// Writes through one handle stay in order. Those through different handles do not.
    Stdout, stdout, STDOUT_FILENO
}

stream! {
    /// The process's standard error. It writes behind, as [`Stdout`] does.
    Stderr, stderr, STDERR_FILENO
}

impl AsyncRead for Stdin {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().0.poll_read(cx, buf)
    }
}

macro_rules! output {
    ($($Type:ident),*) => {$(
        impl AsyncWrite for $Type {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().0.poll_write(cx, bufs)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().0.poll_flush(cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    )*};
}

output!(Stdout, Stderr);
