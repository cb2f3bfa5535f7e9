//! The read buffer.

use std::fmt;
use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{DEFAULT_CAPACITY, Seek};
use crate::io::traits::{forward, inner_accessors};
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

/// Bytes that have been read ahead.
pub(super) struct ReadAhead {
    memory: Box<[u8]>,
    start: usize,
    end: usize,
}

impl ReadAhead {
    #[inline]
    fn unread(&self) -> &[u8] {
        &self.memory[self.start..self.end]
    }
}

pin_project_lite::pin_project! {
    /// Reads ahead, which makes any reader an [`AsyncBufRead`]. Writes pass straight through.
    ///
    /// A seek discards the buffer, and [`SeekFrom::Current`] counts from the next byte that a read would give.
    pub struct BufReader<R> {
        #[pin]
        pub(super) inner: R,
        pub(super) ahead: ReadAhead,
        pub(super) seek: Seek,
    }
}

impl<R: AsyncRead> BufReader<R> {
    /// Wraps `inner` with a buffer of 8 KiB.
    pub fn new(inner: R) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// Wraps `inner` with a buffer of `capacity` bytes.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero, since every read would then look like the end of the stream.
    #[track_caller]
    pub fn with_capacity(capacity: usize, inner: R) -> Self {
        assert!(capacity > 0, "capacity must be greater than zero");
        let ahead = ReadAhead { memory: vec![0; capacity].into(), start: 0, end: 0 };
        BufReader { inner, ahead, seek: Seek::Idle }
    }

    /// The bytes that have been read ahead.
    pub fn buffer(&self) -> &[u8] {
        self.ahead.unread()
    }

    inner_accessors!(R);
}

impl<R: AsyncRead> AsyncRead for BufReader<R> {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.buffer().is_empty() && buf.remaining() >= self.ahead.memory.len() {
            return self.project().inner.poll_read(cx, buf);
        }
        let n = buf.put_prefix(ready!(self.as_mut().poll_fill_buf(cx))?);
        self.consume(n);
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncRead> AsyncBufRead for BufReader<R> {
    #[inline]
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.project();
        if this.ahead.unread().is_empty() {
            this.ahead.end = ready!(ReadBuf::new(&mut this.ahead.memory).poll_from(this.inner, cx))?;
            this.ahead.start = 0;
        }
        Poll::Ready(Ok(this.ahead.unread()))
    }

    #[inline]
    fn consume(self: Pin<&mut Self>, amt: usize) {
        let ahead = self.project().ahead;
        ahead.start += amt.min(ahead.unread().len());
    }
}

impl<R: AsyncRead + AsyncSeek> BufReader<R> {
    fn poll_move(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let mut this = self.project();
        loop {
            let offset = ready!(this.inner.as_mut().poll_complete(cx))?;
            let (position, rest) = match *this.seek {
                Seek::Idle => return Poll::Ready(Ok(offset)),
                Seek::Wanted(SeekFrom::Current(by)) => {
                    // The wrapped stream is ahead of us. If the sum overflows, it takes two moves.
                    let ahead = this.ahead.unread().len() as i64;
                    match by.checked_sub(ahead) {
                        Some(by) => (SeekFrom::Current(by), None),
                        None => (SeekFrom::Current(-ahead), Some(by)),
                    }
                }
                Seek::Wanted(position) => (position, None),
                Seek::Moving(rest) => {
                    this.ahead.start = this.ahead.end;
                    let Some(by) = rest else { return Poll::Ready(Ok(offset)) };
                    (SeekFrom::Current(by), None)
                }
            };
            this.inner.as_mut().start_seek(position)?;
            *this.seek = Seek::Moving(rest);
        }
    }
}

impl<R: AsyncRead + AsyncSeek> AsyncSeek for BufReader<R> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        self.project().seek.want(position)
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let result = ready!(self.as_mut().poll_move(cx));
        *self.project().seek = Seek::Idle;
        Poll::Ready(result)
    }
}

impl<R: AsyncRead + AsyncWrite> AsyncWrite for BufReader<R> {
    forward!(AsyncWrite, |this| this.project().inner, &this.inner);
}

impl<R: fmt::Debug> fmt::Debug for BufReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufReader")
            .field("reader", &self.inner)
            .field("buffer", &format_args!("{}/{}", self.ahead.unread().len(), self.ahead.memory.len()))
            .finish()
    }
}
