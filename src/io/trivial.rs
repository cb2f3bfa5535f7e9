//! Streams that are always ready. They spend the budget, so that a loop over one lets other tasks run.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;
use gmp_executor::poll_charge;

use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

#[inline]
fn answer<T>(cx: &Context<'_>, value: T) -> Poll<io::Result<T>> {
    poll_charge(cx).map(|_| Ok(value))
}

/// A stream with nothing to read, which discards what is written and is always at offset zero.
#[derive(Debug)]
#[non_exhaustive]
pub struct Empty;

/// A writer that discards everything.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sink;

/// A reader that gives one byte for ever.
#[derive(Debug)]
pub struct Repeat {
    byte: u8,
}

/// A new [`Empty`].
pub fn empty() -> Empty {
    Empty
}

/// A new [`Sink`].
pub fn sink() -> Sink {
    Sink
}

/// A [`Repeat`] of `byte`.
pub fn repeat(byte: u8) -> Repeat {
    Repeat { byte }
}

impl AsyncRead for Repeat {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(poll_charge(cx));
        buf.put_bytes(self.byte, buf.remaining());
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Empty {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, _: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        answer(cx, ())
    }
}

impl AsyncBufRead for Empty {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        answer(cx, &[][..])
    }

    fn consume(self: Pin<&mut Self>, _: usize) {}
}

impl AsyncSeek for Empty {
    fn start_seek(self: Pin<&mut Self>, _: SeekFrom) -> io::Result<()> {
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        answer(cx, 0)
    }
}

macro_rules! discard {
    ($($Type:ident),*) => {$(
        impl AsyncWrite for $Type {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                answer(cx, buf.len())
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                answer(cx, bufs.iter().map(|buf| buf.len()).fold(0, usize::saturating_add))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                answer(cx, ())
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                answer(cx, ())
            }
        }
    )*};
}

discard!(Empty, Sink);
