//! Futures that read from a reader's own buffer.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Advance, Op, Text, uninterrupted};
use crate::io::scan::find;
use crate::io::traits::poll_lend_buf;
use crate::io::{AsyncBufRead, Lines, Split};

/// Futures and adapters for every [`AsyncBufRead`].
pub trait AsyncBufReadExt: AsyncBufRead {
    /// Appends to `buf` everything up to and including the next `byte`, or up to the end of the stream, and
    /// gives the count.
    ///
    /// If it fails or is cancelled, what it has read is in `buf`, and another call goes on from there.
    fn read_until<'a>(&'a mut self, byte: u8, buf: &'a mut Vec<u8>) -> Op<ReadUntil<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(ReadUntil { reader: self, byte, first_len: buf.len(), buf })
    }

    /// Appends the next line to `buf`, with its `\n`, and gives its length: zero at the end of the stream.
    ///
    /// Unless the line is UTF-8, `buf` is unchanged and the error is [`io::ErrorKind::InvalidData`]. If it is
    /// cancelled, part of a line may be lost, which [`lines`](Self::lines) avoids.
    fn read_line<'a>(&'a mut self, buf: &'a mut String) -> Op<ReadLine<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(ReadLine { reader: self, text: Text::new(buf) })
    }

    /// The pieces of the stream between occurrences of `byte`.
    fn split(self, byte: u8) -> Split<Self>
    where
        Self: Sized + Unpin,
    {
        Split::new(self, byte)
    }

    /// Gives the buffered bytes, reading more if there are none. An empty slice is the end of the stream.
    ///
    /// They stay buffered until [`consume`](Self::consume), so cancelling it loses nothing.
    fn fill_buf(&mut self) -> Op<FillBuf<'_, Self>>
    where
        Self: Unpin,
    {
        Op::new(FillBuf(Some(self)))
    }

    /// Discards the first `amt` of the bytes that [`fill_buf`](Self::fill_buf) gave.
    fn consume(&mut self, amt: usize)
    where
        Self: Unpin,
    {
        AsyncBufRead::consume(Pin::new(self), amt);
    }

    /// The lines of the stream, without their endings.
    fn lines(self) -> Lines<Self>
    where
        Self: Sized,
    {
        Lines::new(self)
    }
}

impl<R: AsyncBufRead + ?Sized> AsyncBufReadExt for R {}

/// Appends to `buf` up to and including the next `byte`, or up to the end of the stream.
#[inline]
pub(in crate::io) fn poll_until<R: AsyncBufRead + ?Sized>(
    mut reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    byte: u8,
    buf: &mut Vec<u8>,
) -> Poll<io::Result<()>> {
    loop {
        let n = ready!(uninterrupted(|| {
            let available = ready!(reader.as_mut().poll_fill_buf(cx))?;
            let n = find(byte, available).map_or(available.len(), |at| at + 1);
            buf.extend_from_slice(&available[..n]);
            Poll::Ready(Ok(n))
        }))?;
        reader.as_mut().consume(n);
        if n == 0 || buf.last() == Some(&byte) {
            return Poll::Ready(Ok(()));
        }
    }
}

#[derive(Debug)]
pub struct ReadUntil<'a, R: ?Sized> {
    reader: &'a mut R,
    byte: u8,
    buf: &'a mut Vec<u8>,
    first_len: usize,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Advance for ReadUntil<'_, R> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        poll_until(Pin::new(self.reader), cx, self.byte, self.buf)
            .map_ok(|()| self.buf.len() - self.first_len)
    }
}

#[derive(Debug)]
pub struct ReadLine<'a, R: ?Sized> {
    reader: &'a mut R,
    text: Text<'a>,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Advance for ReadLine<'_, R> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let result = ready!(poll_until(Pin::new(self.reader), cx, b'\n', &mut self.text.bytes));
        // The part of a line that came before an I/O error is kept.
        Poll::Ready(result.and(self.text.append()))
    }
}

#[derive(Debug)]
pub struct FillBuf<'a, R: ?Sized>(Option<&'a mut R>);

impl<'a, R: AsyncBufRead + Unpin + ?Sized> Advance for FillBuf<'a, R> {
    type Output = &'a [u8];

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<&'a [u8]>> {
        poll_lend_buf(&mut self.0, cx)
    }
}
