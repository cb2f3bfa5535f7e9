//! The standard streams. They are shared with other processes, so they stay in blocking mode.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};

use super::blocking::{Batch, Blocking, Device, Input, MAX_CHUNK, Output};
use super::raw::impl_raw;
use super::{AsyncRead, AsyncWrite, ReadBuf};
use crate::task::JoinError;

macro_rules! stream {
    ($(#[$doc:meta])* $Type:ident, $new:ident) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $Type(Blocking);

        #[doc = concat!("A new [`", stringify!($Type), "`].")]
        pub fn $new() -> $Type {
            $Type(Blocking::default())
        }

        impl Device for io::$Type {
            fn job_lost(cause: JoinError) -> io::Error {
                if cause.is_cancelled() { gmp_reactor::ShutDown.into() } else { cause.into() }
            }
        }

        impl_raw!(handle: borrow $Type, |_| {
            static STREAM: LazyLock<io::$Type> = LazyLock::new(io::$new);
            &*STREAM
        });
    };
}

stream! {
    /// The process's standard input.
    ///
    /// Each read is a blocking job. Cancelling the read leaves the job running, and its bytes go to the next
    /// read of this handle. Dropping the runtime waits for that job, and so for input: use
    /// [`shutdown_background`](crate::runtime::Runtime::shutdown_background) where none may come.
    Stdin, stdin
}

stream! {
    /// The process's standard output.
    ///
    /// A write returns before its bytes are out, and its error goes to the next call, so flush at the end.
    /// Bytes that failed are kept, and tried again by each later write or flush.
    /// Writes through one handle stay in order. Those through different handles do not.
    Stdout, stdout
}

stream! {
    /// The process's standard error. It writes behind, as [`Stdout`] does.
    Stderr, stderr
}

impl Input for io::Stdin {
    fn read_job(&self, limit: usize) -> impl FnOnce(&mut Vec<u8>) -> io::Result<()> + Send + 'static {
        move |buffer| {
            buffer.resize(limit, 0);
            loop {
                match io::stdin().read(buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    result => {
                        buffer.truncate(*result.as_ref().unwrap_or(&0));
                        return result.map(drop);
                    }
                }
            }
        }
    }
}

impl AsyncRead for Stdin {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if buf.remaining() == 0 {
            return Poll::Ready(Ok(()));
        }
        self.get_mut().0.poll_read(cx, &io::stdin(), buf, MAX_CHUNK)
    }
}

macro_rules! output {
    ($($Type:ident: $new:ident),*) => {$(
        impl Output for io::$Type {
            const FLUSH: Option<fn() -> io::Result<()>> = Some(|| io::$new().flush());

            fn write_job(&self, _: usize) -> impl FnOnce(&mut Batch) -> io::Result<()> + Send + 'static {
                |batch| {
                    // One lock for the batch, so that nobody else's bytes come into the middle of it.
                    let mut stream = io::$new().lock();
                    batch.drain(|bytes| stream.write(bytes))
                }
            }
        }

        impl AsyncWrite for $Type {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().0.poll_write(cx, &io::$new(), bufs, MAX_CHUNK)
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().0.poll_flush(cx, &io::$new())
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.poll_flush(cx)
            }
        }
    )*};
}

output!(Stdout: stdout, Stderr: stderr);
