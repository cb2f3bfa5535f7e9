//! The future that seeks.

use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Advance, Op};
use crate::io::AsyncSeek;
use crate::io::traits::poll_seek;

/// Futures for every [`AsyncSeek`]. Each gives the new offset from the start of the stream.
pub trait AsyncSeekExt: AsyncSeek {
    /// Waits for the operation in progress, if any, then moves to `pos`.
    fn seek(&mut self, pos: SeekFrom) -> Op<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        Op::new(Seek { stream: self, target: Some(pos) })
    }

    /// Moves to the start.
    fn rewind(&mut self) -> Op<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Start(0))
    }

    /// Moves by nothing, to learn the offset.
    fn stream_position(&mut self) -> Op<Seek<'_, Self>>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Current(0))
    }
}

impl<S: AsyncSeek + ?Sized> AsyncSeekExt for S {}

#[derive(Debug)]
pub struct Seek<'a, S: ?Sized> {
    stream: &'a mut S,
    target: Option<SeekFrom>,
}

impl<S: AsyncSeek + Unpin + ?Sized> Advance for Seek<'_, S> {
    type Output = u64;

    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        poll_seek(Pin::new(self.stream), cx, &mut self.target)
    }
}
