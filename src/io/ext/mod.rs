//! The extension traits, which turn the poll methods into futures.
//!
//! Each operation is a small state that can [`Advance`]. [`Op`] makes a future of any of them.

mod buf_read;
mod numbers;
mod read;
mod seek;
mod write;

use std::io::{self, ErrorKind};
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::scan::into_string;

pub use buf_read::AsyncBufReadExt;
pub(super) use buf_read::poll_until;
pub use read::AsyncReadExt;
pub use seek::AsyncSeekExt;
pub use write::AsyncWriteExt;
pub(super) use write::{poll_all, progress};

/// The state of an operation that a method of an extension trait has begun.
pub trait Advance: Unpin {
    type Output;

    fn advance(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Self::Output>>;
}

pin_project_lite::pin_project! {
    /// The future of an I/O operation. It is `!Unpin`, as that of an `async fn` would be.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub struct Op<S> {
        state: S,
        #[pin]
        _pinned: PhantomPinned,
    }
}

impl<S: Advance> Op<S> {
    #[inline]
    fn new(state: S) -> Self {
        Op { state, _pinned: PhantomPinned }
    }
}

impl<S: Advance> Future for Op<S> {
    type Output = io::Result<S::Output>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().state.advance(cx)
    }
}

/// Polls until the answer is something other than [`ErrorKind::Interrupted`].
#[inline(always)]
pub(super) fn uninterrupted<T>(mut poll: impl FnMut() -> Poll<io::Result<T>>) -> Poll<io::Result<T>> {
    loop {
        match poll() {
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::Interrupted => {}
            answer => return answer,
        }
    }
}

/// Bytes on their way to the end of a `String`, which they join only when known to be UTF-8.
#[derive(Debug)]
struct Text<'a> {
    string: &'a mut String,
    bytes: Vec<u8>,
}

impl<'a> Text<'a> {
    fn new(string: &'a mut String) -> Self {
        // An empty string lends its allocation, so that nothing is copied.
        let bytes = if string.is_empty() { std::mem::take(string).into_bytes() } else { Vec::new() };
        Text { string, bytes }
    }

    /// Appends the bytes and gives their count, if they are valid.
    fn append(&mut self) -> io::Result<usize> {
        let len = self.bytes.len();
        match into_string(std::mem::take(&mut self.bytes)) {
            Ok(text) if self.string.is_empty() => *self.string = text,
            Ok(text) => self.string.push_str(&text),
            Err(error) => {
                // The error's offset counts from the start of the string.
                let whole = [self.string.as_bytes(), error.as_bytes()].concat();
                let error = std::str::from_utf8(&whole).expect_err("a valid prefix mends nothing");
                return Err(io::Error::new(ErrorKind::InvalidData, error));
            }
        }
        Ok(len)
    }
}
