//! The write buffer.

use std::fmt;
use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{DEFAULT_CAPACITY, Seek};
use crate::io::ext::poll_all;
use crate::io::traits::{forward, inner_accessors};
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

/// Bytes that have been accepted. Those from `sent` on have yet to be written.
pub(super) struct WriteBehind {
    bytes: Vec<u8>,
    sent: usize,
}

impl WriteBehind {
    #[inline]
    fn room(&self) -> usize {
        self.bytes.capacity() - self.bytes.len()
    }
}

pin_project_lite::pin_project! {
    /// Gathers small writes. Reads pass straight through, and a seek first writes the buffer out.
    ///
    /// Dropping it loses what is buffered: flush it first.
    pub struct BufWriter<W> {
        #[pin]
        pub(super) inner: W,
        pub(super) behind: WriteBehind,
        pub(super) seek: Seek,
    }
}

impl<W: AsyncWrite> BufWriter<W> {
    /// Wraps `inner` with a buffer of 8 KiB.
    pub fn new(inner: W) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// Wraps `inner` with a buffer of `cap` bytes.
    pub fn with_capacity(cap: usize, inner: W) -> Self {
        BufWriter { inner, behind: WriteBehind { bytes: Vec::with_capacity(cap), sent: 0 }, seek: Seek::Idle }
    }

    /// The bytes that the wrapped stream has yet to take.
    pub fn buffer(&self) -> &[u8] {
        &self.behind.bytes[self.behind.sent..]
    }

    inner_accessors!(W);

    /// Writes the buffer out, without flushing the wrapped stream.
    fn poll_drain(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.project();
        ready!(poll_all(this.inner, cx, &this.behind.bytes, &mut this.behind.sent))?;
        this.behind.bytes.clear();
        this.behind.sent = 0;
        Poll::Ready(Ok(()))
    }

    /// Drains the buffer unless `len` more bytes fit, and says whether that many should bypass it.
    fn poll_make_room(mut self: Pin<&mut Self>, cx: &mut Context<'_>, len: usize) -> Poll<io::Result<bool>> {
        if len > self.behind.room() {
            ready!(self.as_mut().poll_drain(cx))?;
        }
        Poll::Ready(Ok(len >= self.behind.bytes.capacity()))
    }

    #[cold]
    #[inline(never)]
    fn poll_write_beyond_room(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        if ready!(self.as_mut().poll_make_room(cx, buf.len()))? {
            return self.project().inner.poll_write(cx, buf);
        }
        self.project().behind.bytes.extend_from_slice(buf);
        Poll::Ready(Ok(buf.len()))
    }
}

impl<W: AsyncWrite> AsyncWrite for BufWriter<W> {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        if buf.len() >= self.behind.room() {
            return self.poll_write_beyond_room(cx, buf);
        }
        let bytes = &mut self.project().behind.bytes;
        // `push` does not load the length again after its store.
        if let [byte] = *buf {
            bytes.push(byte)
        } else {
            bytes.extend_from_slice(buf)
        }
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // Decide by what the wrapped stream could take in one call.
        let mut lens = bufs.iter().map(|buf| buf.len()).filter(|&len| len > 0);
        let len =
            if self.inner.is_write_vectored() { lens.reduce(usize::saturating_add) } else { lens.next() };
        let Some(len) = len else { return Poll::Ready(Ok(0)) };
        if ready!(self.as_mut().poll_make_room(cx, len))? {
            return self.project().inner.poll_write_vectored(cx, bufs);
        }
        let behind = self.project().behind;
        let before = behind.bytes.len();
        for buf in bufs {
            if buf.len() > behind.room() {
                break;
            }
            behind.bytes.extend_from_slice(buf);
        }
        Poll::Ready(Ok(behind.bytes.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.project().inner.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.project().inner.poll_shutdown(cx)
    }
}

impl<W: AsyncWrite + AsyncSeek> BufWriter<W> {
    fn poll_move(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        if let Seek::Wanted(position) = self.seek {
            ready!(self.as_mut().poll_drain(cx))?;
            let mut this = self.as_mut().project();
            ready!(this.inner.as_mut().poll_complete(cx))?;
            this.inner.start_seek(position)?;
            *this.seek = Seek::Moving(None);
        }
        self.project().inner.poll_complete(cx)
    }
}

impl<W: AsyncWrite + AsyncSeek> AsyncSeek for BufWriter<W> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        self.project().seek.want(position)
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let result = ready!(self.as_mut().poll_move(cx));
        *self.project().seek = Seek::Idle;
        Poll::Ready(result)
    }
}

impl<W: AsyncWrite + AsyncRead> AsyncRead for BufWriter<W> {
    forward!(AsyncRead, |this| this.project().inner);
}

impl<W: AsyncWrite + AsyncBufRead> AsyncBufRead for BufWriter<W> {
    forward!(AsyncBufRead, |this| this.project().inner);
}

impl<W: fmt::Debug> fmt::Debug for BufWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WriteBehind { bytes, sent } = &self.behind;
        f.debug_struct("BufWriter")
            .field("writer", &self.inner)
            .field("buffer", &format_args!("{}/{}", bytes.len() - sent, bytes.capacity()))
            .finish()
    }
}
