//! A buffered stream cut at a delimiter: [`Split`] and [`Lines`].

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use pin_project_lite::pin_project;

use super::AsyncBufRead;
use super::ext::poll_until;
use super::scan::into_string;

pin_project! {
    /// The pieces of a stream between delimiters, from [`split`](super::AsyncBufReadExt::split).
    #[derive(Debug)]
    #[must_use = "nothing is read until `next_segment` is called"]
    pub struct Split<R> {
        #[pin]
        reader: R,
        delimiter: u8,
        partial: Vec<u8>,
    }
}

impl<R: AsyncBufRead> Split<R> {
    pub(super) fn new(reader: R, delimiter: u8) -> Self {
        Split { reader, delimiter, partial: Vec::new() }
    }

    /// The next piece without its delimiter, or `None` at the end. Cancelling it loses nothing.
    pub async fn next_segment(&mut self) -> io::Result<Option<Vec<u8>>>
    where
        R: Unpin,
    {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_segment(cx)).await
    }

    /// The poll form of [`next_segment`](Self::next_segment).
    pub fn poll_next_segment(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Option<Vec<u8>>>> {
        self.poll_piece(cx, |_| {})
    }

    /// `trim` sees only a piece that ended at a delimiter.
    fn poll_piece(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        trim: impl FnOnce(&mut Vec<u8>),
    ) -> Poll<io::Result<Option<Vec<u8>>>> {
        let this = self.project();
        ready!(poll_until(this.reader, cx, *this.delimiter, this.partial))?;
        if this.partial.is_empty() {
            return Poll::Ready(Ok(None));
        }
        let mut piece = mem::take(this.partial);
        if piece.ends_with(&[*this.delimiter]) {
            piece.pop();
            trim(&mut piece);
        }
        Poll::Ready(Ok(Some(piece)))
    }
}

pin_project! {
    /// The lines of a stream, from [`lines`](super::AsyncBufReadExt::lines).
    #[derive(Debug)]
    #[must_use = "nothing is read until `next_line` is called"]
    pub struct Lines<R> {
        #[pin]
        split: Split<R>,
    }
}

impl<R: AsyncBufRead> Lines<R> {
    pub(super) fn new(reader: R) -> Self {
        Lines { split: Split::new(reader, b'\n') }
    }

    /// The poll form of [`next_line`](Self::next_line).
    pub fn poll_next_line(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<Option<String>>> {
        let line = ready!(
            self.project()
                .split
                .poll_piece(cx, |line| line.truncate(line.len() - usize::from(line.ends_with(b"\r"))))
        )?;
        let line = line.map(into_string).transpose();
        Poll::Ready(line.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)))
    }
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    /// The next line without its `\n` or `\r\n`, or `None` at the end. Cancelling it loses nothing.
    ///
    /// A line that is not UTF-8 gives [`io::ErrorKind::InvalidData`], around a
    /// [`FromUtf8Error`](std::string::FromUtf8Error) that holds its bytes. The next call reads the next line.
    pub async fn next_line(&mut self) -> io::Result<Option<String>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_line(cx)).await
    }

    /// The reader.
    pub fn get_ref(&self) -> &R {
        &self.split.reader
    }

    /// The reader, to read from directly.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.split.reader
    }

    /// Gives the reader back. The part of a line that a cancelled call had read is lost.
    pub fn into_inner(self) -> R {
        self.split.reader
    }
}
