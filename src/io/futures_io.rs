//! The bridge to the I/O traits of the `futures` crate.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::traits::inner_accessors;
use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pin_project_lite::pin_project! {
    /// Gives a gmp stream the traits of `futures::io`, or a `futures::io` stream the traits of gmp.
    ///
    /// ```
    /// use futures::io::AsyncReadExt;
    /// use gmp::Wait;
    /// use gmp::io::FuturesIo;
    ///
    /// let mut bytes = [0; 3];
    /// FuturesIo::new(gmp::io::repeat(7)).read_exact(&mut bytes).wait()?;
    /// assert_eq!(bytes, [7, 7, 7]);
    /// # std::io::Result::Ok(())
    /// ```
    #[derive(Debug)]
    pub struct FuturesIo<T> {
        #[pin]
        inner: T,
        // Where the seek in progress is going.
        seeking: Option<SeekFrom>,
    }
}

impl<T> FuturesIo<T> {
    /// Wraps `inner`.
    pub fn new(inner: T) -> Self {
        FuturesIo { inner, seeking: None }
    }

    inner_accessors!(T);
}

impl<T: AsyncRead> futures_io::AsyncRead for FuturesIo<T> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        ReadBuf::new(buf).poll_from(self.project().inner, cx)
    }
}

impl<T: futures_io::AsyncRead> AsyncRead for FuturesIo<T> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.project().inner.poll_read(cx, buf.initialize_unfilled()).map_ok(|n| buf.advance(n))
    }
}

/// Implements `$To` for a wrapper of a `$From`. The two families differ only in one method's name.
macro_rules! bridge {
    (BufRead: $From:path => $To:path) => {
        impl<T: $From> $To for FuturesIo<T> {
            fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
                self.project().inner.poll_fill_buf(cx)
            }

            fn consume(self: Pin<&mut Self>, amt: usize) {
                self.project().inner.consume(amt);
            }
        }
    };
    (Write: $From:path, $from_end:ident => $To:path, $to_end:ident) => {
        impl<T: $From> $To for FuturesIo<T> {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.project().inner.poll_write(cx, buf)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.project().inner.poll_write_vectored(cx, bufs)
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.project().inner.poll_flush(cx)
            }

            fn $to_end(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.project().inner.$from_end(cx)
            }
        }
    };
}

bridge!(BufRead: AsyncBufRead => futures_io::AsyncBufRead);
bridge!(BufRead: futures_io::AsyncBufRead => AsyncBufRead);
bridge!(Write: AsyncWrite, poll_shutdown => futures_io::AsyncWrite, poll_close);
bridge!(Write: futures_io::AsyncWrite, poll_close => AsyncWrite, poll_shutdown);

impl<T: AsyncSeek> futures_io::AsyncSeek for FuturesIo<T> {
    fn poll_seek(self: Pin<&mut Self>, cx: &mut Context<'_>, position: SeekFrom) -> Poll<io::Result<u64>> {
        let mut this = self.project();
        if *this.seeking != Some(position) {
            // A seek to somewhere else was cancelled, or another operation may be in progress.
            *this.seeking = None;
            ready!(this.inner.as_mut().poll_complete(cx))?;
            this.inner.as_mut().start_seek(position)?;
            *this.seeking = Some(position);
        }
        let result = ready!(this.inner.poll_complete(cx));
        *this.seeking = None;
        Poll::Ready(result)
    }
}

impl<T: futures_io::AsyncSeek> AsyncSeek for FuturesIo<T> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        *self.project().seeking = Some(position);
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let this = self.project();
        let result = ready!(this.inner.poll_seek(cx, this.seeking.unwrap_or(SeekFrom::Current(0))));
        *this.seeking = None;
        Poll::Ready(result)
    }
}
