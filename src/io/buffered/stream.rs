//! Both buffers at once.

use std::pin::Pin;

use super::{BufReader, BufWriter};
use crate::io::traits::forward;
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

pin_project_lite::pin_project! {
    /// A [`BufReader`] and a [`BufWriter`] on one stream.
    #[derive(Debug)]
    pub struct BufStream<RW> {
        #[pin]
        both: BufReader<BufWriter<RW>>,
    }
}

impl<RW: AsyncRead + AsyncWrite> BufStream<RW> {
    /// Wraps `stream` with two buffers of 8 KiB.
    pub fn new(stream: RW) -> Self {
        BufReader::new(BufWriter::new(stream)).into()
    }

    /// Wraps `stream` with buffers of these sizes.
    ///
    /// # Panics
    ///
    /// If `reader_capacity` is zero.
    #[track_caller]
    pub fn with_capacity(reader_capacity: usize, writer_capacity: usize, stream: RW) -> Self {
        BufReader::with_capacity(reader_capacity, BufWriter::with_capacity(writer_capacity, stream)).into()
    }

    /// The wrapped stream.
    pub fn get_ref(&self) -> &RW {
        &self.both.inner.inner
    }

    /// The wrapped stream. The buffers do not see what is done to it directly.
    pub fn get_mut(&mut self) -> &mut RW {
        &mut self.both.inner.inner
    }

    /// Like [`get_mut`](Self::get_mut), for a stream that is pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> Pin<&mut RW> {
        self.project().both.get_pin_mut().get_pin_mut()
    }

    /// Gives the wrapped stream back. The bytes in both buffers are lost.
    pub fn into_inner(self) -> RW {
        self.both.inner.inner
    }
}

impl<RW> From<BufReader<BufWriter<RW>>> for BufStream<RW> {
    fn from(both: BufReader<BufWriter<RW>>) -> Self {
        BufStream { both }
    }
}

impl<RW> From<BufWriter<BufReader<RW>>> for BufStream<RW> {
    fn from(writer: BufWriter<BufReader<RW>>) -> Self {
        let reader = writer.inner;
        let writer = BufWriter { inner: reader.inner, behind: writer.behind, seek: writer.seek };
        BufReader { inner: writer, ahead: reader.ahead, seek: reader.seek }.into()
    }
}

impl<RW: AsyncRead + AsyncWrite> AsyncRead for BufStream<RW> {
    forward!(AsyncRead, |this| this.project().both);
}

impl<RW: AsyncRead + AsyncWrite> AsyncBufRead for BufStream<RW> {
    forward!(AsyncBufRead, |this| this.project().both);
}

impl<RW: AsyncRead + AsyncWrite> AsyncWrite for BufStream<RW> {
    forward!(AsyncWrite, |this| this.project().both, &this.both);
}

impl<RW: AsyncRead + AsyncWrite + AsyncSeek> AsyncSeek for BufStream<RW> {
    forward!(AsyncSeek, |this| this.project().both);
}
