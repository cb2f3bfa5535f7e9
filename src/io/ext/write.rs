//! Futures that write.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Buf;

use super::numbers::{WriteNumber, for_each_number};
use super::{Advance, Op};
use crate::io::AsyncWrite;

macro_rules! write_number {
    ($_read:ident, $name:ident, $T:ident, $_big:literal, $encode:ident, $order:literal) => {
        #[doc = concat!("Writes ", $order, " `", stringify!($T), "`, as [`write_all`](Self::write_all) would.")]
        fn $name(&mut self, n: $T) -> Op<WriteNumber<'_, Self, { size_of::<$T>() }>>
        where
            Self: Unpin,
        {
            Op::new(WriteNumber { writer: self, bytes: n.$encode(), written: 0 })
        }
    };
}

/// Futures for every [`AsyncWrite`].
///
/// The methods that write everything try again after [`ErrorKind::Interrupted`], and fail with
/// [`ErrorKind::WriteZero`] if the writer takes no more.
pub trait AsyncWriteExt: AsyncWrite {
    /// Writes once, and gives the length of the prefix that was taken.
    ///
    /// If it is cancelled, nothing has been written.
    #[inline]
    fn write<'a>(&'a mut self, src: &'a [u8]) -> Op<Write<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(Write { writer: self, src })
    }

    /// Like [`write`](Self::write), from the concatenation of `bufs`.
    fn write_vectored<'a, 'b>(&'a mut self, bufs: &'a [IoSlice<'b>]) -> Op<WriteVectored<'a, 'b, Self>>
    where
        Self: Unpin,
    {
        Op::new(WriteVectored { writer: self, bufs })
    }

    /// Like [`write`](Self::write), and advances `src` past what was taken.
    fn write_buf<'a, B: Buf>(&'a mut self, src: &'a mut B) -> Op<WriteBuf<'a, Self, B>>
    where
        Self: Sized + Unpin,
    {
        Op::new(WriteBuf { writer: self, src })
    }

    /// Writes all of `src`. If it fails or is cancelled, `src` holds exactly what is left.
    fn write_all_buf<'a, B: Buf>(&'a mut self, src: &'a mut B) -> Op<WriteAllBuf<'a, Self, B>>
    where
        Self: Sized + Unpin,
    {
        Op::new(WriteAllBuf(WriteBuf { writer: self, src }))
    }

    /// Writes all of `src`. If it fails or is cancelled, there is no telling how much it has written.
    #[inline]
    fn write_all<'a>(&'a mut self, src: &'a [u8]) -> Op<WriteAll<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(WriteAll { writer: self, src, written: 0 })
    }

    for_each_number!(write_number);

    /// Waits until every byte written has left the writer's buffers. Cancelling it loses nothing.
    fn flush(&mut self) -> Op<Flush<'_, Self>>
    where
        Self: Unpin,
    {
        Op::new(Flush(self))
    }

    /// Flushes, then tells the other end that no more will be written.
    fn shutdown(&mut self) -> Op<Shutdown<'_, Self>>
    where
        Self: Unpin,
    {
        Op::new(Shutdown(self))
    }
}

impl<W: AsyncWrite + ?Sized> AsyncWriteExt for W {}

/// Polls a write of some bytes until it takes at least one, or fails. Built on `uninterrupted`, it would test each
/// answer twice, which makes a buffered `write_u8` a quarter slower.
#[inline(always)]
pub(in crate::io) fn progress(mut write: impl FnMut() -> Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
    loop {
        match ready!(write()) {
            Ok(count @ 1..) => return Poll::Ready(Ok(count)),
            setback => unless_interrupted(setback)?,
        }
    }
}

/// Out of line, so that a write which succeeds is tested only once.
#[cold]
fn unless_interrupted(setback: io::Result<usize>) -> io::Result<()> {
    match setback {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err(ErrorKind::WriteZero.into()),
    }
}

/// Writes `src` from `written` on.
#[inline(always)]
pub(in crate::io) fn poll_all<W: AsyncWrite + ?Sized>(
    mut writer: Pin<&mut W>,
    cx: &mut Context<'_>,
    src: &[u8],
    written: &mut usize,
) -> Poll<io::Result<()>> {
    // On its own, so that a length which the compiler knows makes a copy of fixed size.
    if *written == 0 && !src.is_empty() {
        *written = ready!(progress(|| writer.as_mut().poll_write(cx, src)))?;
    }
    while *written != src.len() {
        *written += ready!(progress(|| writer.as_mut().poll_write(cx, &src[*written..])))?;
    }
    Poll::Ready(Ok(()))
}

#[derive(Debug)]
pub struct Write<'a, W: ?Sized> {
    writer: &'a mut W,
    src: &'a [u8],
}

impl<W: AsyncWrite + Unpin + ?Sized> Advance for Write<'_, W> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.writer).poll_write(cx, self.src)
    }
}

#[derive(Debug)]
pub struct WriteVectored<'a, 'b, W: ?Sized> {
    writer: &'a mut W,
    bufs: &'a [IoSlice<'b>],
}

impl<W: AsyncWrite + Unpin + ?Sized> Advance for WriteVectored<'_, '_, W> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.writer).poll_write_vectored(cx, self.bufs)
    }
}

#[derive(Debug)]
pub struct WriteAll<'a, W: ?Sized> {
    writer: &'a mut W,
    src: &'a [u8],
    written: usize,
}

impl<W: AsyncWrite + Unpin + ?Sized> Advance for WriteAll<'_, W> {
    type Output = ();

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        poll_all(Pin::new(self.writer), cx, self.src, &mut self.written)
    }
}

#[derive(Debug)]
pub struct WriteBuf<'a, W, B> {
    writer: &'a mut W,
    src: &'a mut B,
}

impl<W: AsyncWrite + Unpin, B: Buf> Advance for WriteBuf<'_, W, B> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if !self.src.has_remaining() {
            return Poll::Ready(Ok(0));
        }
        let (writer, first) = (Pin::new(&mut *self.writer), self.src.chunk());
        let n = ready!(if !writer.is_write_vectored() {
            writer.poll_write(cx, first)
        } else if first.len() == self.src.remaining() {
            writer.poll_write_vectored(cx, &[IoSlice::new(first)])
        } else {
            let mut slices = [IoSlice::new(&[]); 64];
            let count = self.src.chunks_vectored(&mut slices);
            writer.poll_write_vectored(cx, &slices[..count])
        })?;
        self.src.advance(n);
        Poll::Ready(Ok(n))
    }
}

#[derive(Debug)]
pub struct WriteAllBuf<'a, W, B>(WriteBuf<'a, W, B>);

impl<W: AsyncWrite + Unpin, B: Buf> Advance for WriteAllBuf<'_, W, B> {
    type Output = ();

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.0.src.has_remaining() {
            ready!(progress(|| self.0.advance(cx)))?;
        }
        Poll::Ready(Ok(()))
    }
}

#[derive(Debug)]
pub struct Flush<'a, W: ?Sized>(&'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Advance for Flush<'_, W> {
    type Output = ();

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_flush(cx)
    }
}

#[derive(Debug)]
pub struct Shutdown<'a, W: ?Sized>(&'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Advance for Shutdown<'_, W> {
    type Output = ();

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_shutdown(cx)
    }
}
