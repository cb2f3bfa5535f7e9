//! Futures that read.

use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::BufMut;

use super::numbers::{ReadNumber, for_each_number};
use super::{Advance, Op, Text, uninterrupted};
use crate::io::{AsyncRead, Chain, ReadBuf, Take};

macro_rules! read_number {
    ($name:ident, $_write:ident, $T:ident, $big:literal, $_encode:ident, $order:literal) => {
        #[doc = concat!("Reads ", $order, " `", stringify!($T), "`, as [`read_exact`](Self::read_exact) would.")]
        fn $name(&mut self) -> Op<ReadNumber<'_, Self, $T, { size_of::<$T>() }, $big>>
        where
            Self: Unpin,
        {
            Op::new(ReadNumber { reader: self, bytes: [0; size_of::<$T>()], filled: 0, number: PhantomData })
        }
    };
}

/// Futures and adapters for every [`AsyncRead`].
///
/// The methods that read more than once try again after [`ErrorKind::Interrupted`].
///
/// ```
/// use gmp::Wait;
/// use gmp::io::AsyncReadExt;
///
/// let mut input = &b"\0\x02hi there"[..];
/// let len = input.read_u16().wait()?;
/// let mut word = String::new();
/// input.take(len.into()).read_to_string(&mut word).wait()?;
/// assert_eq!(word, "hi");
/// # std::io::Result::Ok(())
/// ```
pub trait AsyncReadExt: AsyncRead {
    /// A reader that gives all of `self`, then all of `next`.
    fn chain<R: AsyncRead>(self, next: R) -> Chain<Self, R>
    where
        Self: Sized,
    {
        Chain::new(self, next)
    }

    /// A reader that ends after `limit` bytes, or sooner if `self` does.
    fn take(self, limit: u64) -> Take<Self>
    where
        Self: Sized,
    {
        Take::new(self, limit)
    }

    /// Reads once, and gives the count: zero at the end of the stream, or if `buf` is empty.
    ///
    /// If it is cancelled, nothing has been read.
    #[inline]
    fn read<'a>(&'a mut self, buf: &'a mut [u8]) -> Op<Read<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(Read { reader: self, buf })
    }

    /// Like [`read`](Self::read), but appends to `buf`, whose spare room need not be initialized.
    fn read_buf<'a, B: BufMut + ?Sized>(&'a mut self, buf: &'a mut B) -> Op<ReadInto<'a, Self, B>>
    where
        Self: Unpin,
    {
        Op::new(ReadInto { reader: self, buf })
    }

    /// Fills `buf` and gives its length, or fails with [`ErrorKind::UnexpectedEof`].
    ///
    /// If it fails or is cancelled, there is no telling how much it has read.
    #[inline]
    fn read_exact<'a>(&'a mut self, buf: &'a mut [u8]) -> Op<ReadExact<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(ReadExact { reader: self, buf, filled: 0 })
    }

    for_each_number!(read_number);

    /// Appends the rest of the stream to `buf`, and gives its length.
    ///
    /// If it fails or is cancelled, what it has read is in `buf`.
    fn read_to_end<'a>(&'a mut self, buf: &'a mut Vec<u8>) -> Op<ReadToEnd<'a, Self>>
    where
        Self: Unpin,
    {
        Op::new(ReadToEnd { reader: self, drain: Drain::new(buf), buf })
    }

    /// Appends the rest of the stream to `dst`, and gives its length in bytes.
    ///
    /// Unless that is UTF-8, the error is [`ErrorKind::InvalidData`]. If it fails or is cancelled, `dst` is
    /// unchanged and what it has read is lost.
    fn read_to_string<'a>(&'a mut self, dst: &'a mut String) -> Op<ReadToString<'a, Self>>
    where
        Self: Unpin,
    {
        let text = Text::new(dst);
        Op::new(ReadToString { reader: self, drain: Drain::new(&text.bytes), text })
    }
}

impl<R: AsyncRead + ?Sized> AsyncReadExt for R {}

#[derive(Debug)]
pub struct Read<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut [u8],
}

impl<R: AsyncRead + Unpin + ?Sized> Advance for Read<'_, R> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        ReadBuf::new(self.buf).poll_from(Pin::new(self.reader), cx)
    }
}

#[derive(Debug)]
pub struct ReadInto<'a, R: ?Sized, B: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut B,
}

impl<R: AsyncRead + Unpin + ?Sized, B: BufMut + ?Sized> Advance for ReadInto<'_, R, B> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        if !self.buf.has_remaining_mut() {
            return Poll::Ready(Ok(0));
        }
        // SAFETY: a `ReadBuf` reads only what it has initialized, and uninitializes nothing.
        let spare = unsafe { self.buf.chunk_mut().as_uninit_slice_mut() };
        let n = ready!(ReadBuf::uninit(spare).poll_from(Pin::new(self.reader), cx))?;
        // SAFETY: `poll_from` vouches for the first `n` bytes of the chunk.
        unsafe { self.buf.advance_mut(n) };
        Poll::Ready(Ok(n))
    }
}

#[derive(Debug)]
pub struct ReadExact<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut [u8],
    filled: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Advance for ReadExact<'_, R> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let eof = || io::Error::new(ErrorKind::UnexpectedEof, "early eof");
        poll_exact(Pin::new(self.reader), cx, self.buf, &mut self.filled, eof).map_ok(|()| self.filled)
    }
}

/// Fills `buf` from `filled` on.
#[inline(always)]
pub(super) fn poll_exact<R: AsyncRead + ?Sized>(
    mut reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    buf: &mut [u8],
    filled: &mut usize,
    eof: fn() -> io::Error,
) -> Poll<io::Result<()>> {
    while *filled < buf.len() {
        match ready!(uninterrupted(|| ReadBuf::new(&mut buf[*filled..]).poll_from(reader.as_mut(), cx)))? {
            0 => return Poll::Ready(Err(eof())),
            n => *filled += n,
        }
    }
    Poll::Ready(Ok(()))
}

/// The progress of reading a whole stream into one `Vec`, which nothing else changes meanwhile.
#[derive(Debug)]
struct Drain {
    first_len: usize,
    first_capacity: usize,
    /// How much of the spare capacity the reader has initialized. Telling it so saves it zeroing that again.
    initialized: usize,
}

impl Drain {
    /// The least room that a read is offered.
    const MIN_READ: usize = 32;
    /// The first bytes that do not fit are read to the stack. This many save an empty `Vec` five reads and moves.
    const PROBE: usize = 1024;

    fn new(buf: &Vec<u8>) -> Drain {
        Drain { first_len: buf.len(), first_capacity: buf.capacity(), initialized: 0 }
    }

    fn poll<R: AsyncRead + ?Sized>(
        &mut self,
        mut reader: Pin<&mut R>,
        cx: &mut Context<'_>,
        buf: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        while ready!(uninterrupted(|| self.poll_once(reader.as_mut(), cx, buf)))? > 0 {}
        Poll::Ready(Ok(buf.len() - self.first_len))
    }

    fn poll_once<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
        buf: &mut Vec<u8>,
    ) -> Poll<io::Result<usize>> {
        if buf.capacity() - buf.len() < Self::MIN_READ {
            self.initialized = 0;
            if buf.capacity() == self.first_capacity {
                // The caller may have sized it exactly, so do not grow it just to find the end.
                let mut probe = [MaybeUninit::uninit(); Self::PROBE];
                let mut probe = ReadBuf::uninit(&mut probe);
                let n = ready!(probe.poll_from(reader, cx))?;
                buf.try_reserve(n)?;
                buf.extend_from_slice(probe.filled());
                return Poll::Ready(Ok(n));
            }
            buf.try_reserve(Self::MIN_READ)?;
        }
        let mut spare = ReadBuf::uninit(buf.spare_capacity_mut());
        // SAFETY: the last read left these bytes initialized, and the `Vec` has not moved them since.
        unsafe { spare.assume_init(std::mem::take(&mut self.initialized)) };
        let poll = spare.poll_from(reader, cx);
        let n = if let Poll::Ready(Ok(n)) = poll { n } else { 0 };
        self.initialized = spare.initialized().len() - n;
        // SAFETY: `poll_from` vouches for the first `n` spare bytes.
        unsafe { buf.set_len(buf.len() + n) };
        poll
    }
}

#[derive(Debug)]
pub struct ReadToEnd<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut Vec<u8>,
    drain: Drain,
}

impl<R: AsyncRead + Unpin + ?Sized> Advance for ReadToEnd<'_, R> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.drain.poll(Pin::new(self.reader), cx, self.buf)
    }
}

#[derive(Debug)]
pub struct ReadToString<'a, R: ?Sized> {
    reader: &'a mut R,
    text: Text<'a>,
    drain: Drain,
}

impl<R: AsyncRead + Unpin + ?Sized> Advance for ReadToString<'_, R> {
    type Output = usize;

    #[inline]
    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let result = ready!(self.drain.poll(Pin::new(self.reader), cx, &mut self.text.bytes));
        // `append` takes the `Vec` away, and a poll after that must assume nothing about its successor.
        self.drain = Drain::new(&Vec::new());
        Poll::Ready(result.and_then(|_| self.text.append()))
    }
}
