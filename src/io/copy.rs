//! Copying from a reader to a writer.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use gmp_executor::poll_charge;

use super::buffered::DEFAULT_CAPACITY;
use super::ext::{progress, uninterrupted};
use super::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

/// Copies the rest of `reader` to `writer` through a buffer of 8 KiB, flushes, and gives the count.
///
/// It also flushes whenever it has to wait for `reader`, which may be waiting for a reply to those bytes.
/// Interrupted reads and writes are tried again. If it fails or is cancelled, the bytes in its buffer are lost.
pub async fn copy<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let mut pump = Pump::new(DEFAULT_CAPACITY);
    poll_fn(|cx| pump.poll(cx, reader, writer)).await
}

/// Like [`copy`], but straight from the reader's own buffer, so that cancelling it loses nothing.
pub async fn copy_buf<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncBufRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let mut out = Output::default();
    poll_fn(|cx| {
        loop {
            let charge = ready!(poll_charge(cx));
            let step = match Pin::new(&mut *reader).poll_fill_buf(cx) {
                Poll::Ready(Ok([])) => return Poll::Ready(Ok(())),
                Poll::Ready(Ok(bytes)) => out.poll_write(cx, writer, bytes),
                Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::Interrupted => continue,
                Poll::Ready(Err(error)) => return Poll::Ready(Err(error)),
                Poll::Pending => out.poll_starved(cx, writer),
            };
            if step.is_pending() {
                charge.refund();
            }
            Pin::new(&mut *reader).consume(ready!(step)?);
        }
    })
    .await?;
    poll_fn(|cx| Pin::new(&mut *writer).poll_flush(cx)).await?;
    Ok(out.total)
}

/// Copies both ways at once, as a proxy does, and gives the counts from `a` to `b` and from `b` to `a`.
///
/// When one stream ends, the other is shut down for writing, and the opposite direction goes on. The first
/// error ends both.
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    copy_bidirectional_with_sizes(a, b, DEFAULT_CAPACITY, DEFAULT_CAPACITY).await
}

/// [`copy_bidirectional`] with buffers of these sizes.
///
/// # Panics
///
/// If either size is zero.
pub async fn copy_bidirectional_with_sizes<A, B>(
    a: &mut A,
    b: &mut B,
    a_to_b_buf_size: usize,
    b_to_a_buf_size: usize,
) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    assert!(a_to_b_buf_size > 0, "`a_to_b_buf_size` must be greater than 0");
    assert!(b_to_a_buf_size > 0, "`b_to_a_buf_size` must be greater than 0");
    let mut there = Direction::Copying(Pump::new(a_to_b_buf_size));
    let mut back = Direction::Copying(Pump::new(b_to_a_buf_size));
    let mut back_first = true;
    poll_fn(|cx| {
        // They take turns to go first, or a direction that is always ready would spend every budget.
        back_first = !back_first;
        let (there, back) = if back_first {
            let back = back.poll(cx, b, a)?;
            (there.poll(cx, a, b)?, back)
        } else {
            (there.poll(cx, a, b)?, back.poll(cx, b, a)?)
        };
        Poll::Ready(Ok((ready!(there), ready!(back))))
    })
    .await
}

/// What has been written by a copy.
#[derive(Default)]
struct Output {
    total: u64,
    unflushed: bool,
}

impl Output {
    fn poll_write<W: AsyncWrite + Unpin + ?Sized>(
        &mut self,
        cx: &mut Context<'_>,
        writer: &mut W,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let n = ready!(progress(|| Pin::new(&mut *writer).poll_write(cx, bytes)))?;
        assert!(n <= bytes.len(), "`poll_write` claimed more bytes than it was given");
        self.total += n as u64;
        self.unflushed = true;
        Poll::Ready(Ok(n))
    }

    /// Flushes while the reader is pending. It is ready only with an error.
    fn poll_starved<W: AsyncWrite + Unpin + ?Sized, T>(
        &mut self,
        cx: &mut Context<'_>,
        writer: &mut W,
    ) -> Poll<io::Result<T>> {
        if self.unflushed {
            ready!(Pin::new(writer).poll_flush(cx))?;
            self.unflushed = false;
        }
        Poll::Pending
    }
}

/// A copy through a buffer, of which `start..end` is yet to be written.
struct Pump {
    buf: Box<[u8]>,
    start: usize,
    end: usize,
    at_eof: bool,
    out: Output,
}

impl Pump {
    fn new(capacity: usize) -> Pump {
        Pump { buf: vec![0; capacity].into(), start: 0, end: 0, at_eof: false, out: Output::default() }
    }

    fn poll<R, W>(&mut self, cx: &mut Context<'_>, reader: &mut R, writer: &mut W) -> Poll<io::Result<u64>>
    where
        R: AsyncRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        while !self.at_eof || self.start < self.end {
            // In-memory streams spend no budget themselves.
            let charge = ready!(poll_charge(cx));
            let step = self.poll_step(cx, reader, writer);
            if step.is_pending() {
                charge.refund();
            }
            ready!(step)?;
        }
        Pin::new(writer).poll_flush(cx).map_ok(|()| self.out.total)
    }

    /// Writes once, reading first if there is nothing to write.
    fn poll_step<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
        writer: &mut W,
    ) -> Poll<io::Result<()>>
    where
        R: AsyncRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
            if self.poll_fill(cx, reader)?.is_pending() {
                return self.out.poll_starved(cx, writer);
            }
            if self.at_eof {
                return Poll::Ready(Ok(()));
            }
        }
        match self.out.poll_write(cx, writer, &self.buf[self.start..self.end])? {
            Poll::Ready(n) => self.start += n,
            // While the writer is busy, gather a larger write, and notice a reader that has failed.
            Poll::Pending if !self.at_eof && self.end < self.buf.len() => {
                _ = self.poll_fill(cx, reader)?;
                return Poll::Pending;
            }
            Poll::Pending => return Poll::Pending,
        }
        Poll::Ready(Ok(()))
    }

    fn poll_fill<R: AsyncRead + Unpin + ?Sized>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
    ) -> Poll<io::Result<()>> {
        let room = &mut self.buf[self.end..];
        let n = ready!(uninterrupted(|| ReadBuf::new(room).poll_from(Pin::new(&mut *reader), cx)))?;
        self.end += n;
        self.at_eof = n == 0;
        Poll::Ready(Ok(()))
    }
}

/// One half of a copy in both directions.
enum Direction {
    Copying(Pump),
    Closing(u64),
    Closed(u64),
}

impl Direction {
    fn poll<R, W>(&mut self, cx: &mut Context<'_>, reader: &mut R, writer: &mut W) -> Poll<io::Result<u64>>
    where
        R: AsyncRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        loop {
            *self = match *self {
                Direction::Copying(ref mut pump) => {
                    Direction::Closing(ready!(pump.poll(cx, reader, writer))?)
                }
                Direction::Closing(total) => {
                    ready!(Pin::new(&mut *writer).poll_shutdown(cx))?;
                    Direction::Closed(total)
                }
                Direction::Closed(total) => return Poll::Ready(Ok(total)),
            }
        }
    }
}
