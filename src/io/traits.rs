//! The four poll-based I/O traits, and their implementations for pointers and for `std`'s in-memory types.

use std::io::{self, Cursor, IoSlice, SeekFrom};
use std::ops::DerefMut;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::ReadBuf;

/// A source of bytes that wakes its task instead of blocking it.
pub trait AsyncRead {
    /// Appends bytes to the filled part of `buf`.
    ///
    /// If `buf` had room, success with nothing added is the end of the stream. `Pending` adds nothing, and
    /// the waker in `cx` is called when it is worth trying again.
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>>;
}

/// A destination for bytes that wakes its task instead of blocking it.
pub trait AsyncWrite {
    /// Takes a prefix of `buf` and returns its length. `Pending` takes nothing.
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>>;

    /// Is ready once every byte taken so far has left this writer's buffers.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Flushes, then tells the other end that no more will be written.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Takes a prefix of the concatenation of `bufs`. By default it looks at the first non-empty slice only.
    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_write(cx, bufs.iter().find(|buf| !buf.is_empty()).map_or(&[], |buf| buf))
    }

    /// Whether [`poll_write_vectored`](Self::poll_write_vectored) does better than its default.
    #[inline]
    fn is_write_vectored(&self) -> bool {
        false
    }
}

/// A reader that lends out its own buffer.
pub trait AsyncBufRead: AsyncRead {
    /// Returns the buffered bytes, reading more if there are none. An empty slice is the end of the stream.
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>>;

    /// Discards the first `amt` of the bytes that [`poll_fill_buf`](Self::poll_fill_buf) returned.
    fn consume(self: Pin<&mut Self>, amt: usize);
}

/// A stream whose position can be moved, in two steps: start, then poll.
pub trait AsyncSeek {
    /// Begins a move. This may fail unless [`poll_complete`](Self::poll_complete) has been ready since the
    /// last operation.
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()>;

    /// Waits for the operation in progress, if any, and returns the offset from the start. The offset is
    /// meaningful only after [`start_seek`](Self::start_seek).
    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>>;
}

/// Polls for the reader's buffer. On success it takes the reader, and lends the bytes for as long as that was lent.
pub(super) fn poll_lend_buf<'a, R: AsyncBufRead + Unpin + ?Sized>(
    slot: &mut Option<&'a mut R>,
    cx: &mut Context<'_>,
) -> Poll<io::Result<&'a [u8]>> {
    let reader = slot.as_deref_mut().expect("`fill_buf` was polled after it had completed");
    let bytes = std::ptr::from_ref(ready!(Pin::new(reader).poll_fill_buf(cx))?);
    *slot = None;
    // SAFETY: the bytes borrow from the reader, which was ours alone for `'a` and which we have just given
    // up. The borrow checker cannot see that only this path keeps the borrow.
    Poll::Ready(Ok(unsafe { &*bytes }))
}

/// A whole seek: waits for the operation in progress, starts the move to `target` if that is still `Some`, and
/// waits for the move.
pub(super) fn poll_seek<S: AsyncSeek + ?Sized>(
    mut stream: Pin<&mut S>,
    cx: &mut Context<'_>,
    target: &mut Option<SeekFrom>,
) -> Poll<io::Result<u64>> {
    if let Some(position) = *target {
        let idle = ready!(stream.as_mut().poll_complete(cx));
        *target = None;
        idle?;
        stream.as_mut().start_seek(position)?;
    }
    stream.poll_complete(cx)
}

/// Writes the four methods that reach the pinned field `inner` of a wrapper.
macro_rules! inner_accessors {
    ($T:ident) => {
        /// The wrapped stream.
        pub fn get_ref(&self) -> &$T {
            &self.inner
        }

        /// The wrapped stream. This wrapper does not see what is done to it directly.
        pub fn get_mut(&mut self) -> &mut $T {
            &mut self.inner
        }

        /// Like [`get_mut`](Self::get_mut), for a stream that is pinned.
        pub fn get_pin_mut(self: std::pin::Pin<&mut Self>) -> std::pin::Pin<&mut $T> {
            self.project().inner
        }

        /// Gives the wrapped stream back. Any bytes buffered in this wrapper are lost.
        pub fn into_inner(self) -> $T {
            self.inner
        }
    };
}
pub(super) use inner_accessors;

/// Writes the methods of one of the traits so that each calls the same method on `$target`, an expression
/// in `$this: Pin<&mut Self>`. For `AsyncWrite`, `$shared` is the same target reached from `$this: &Self`.
macro_rules! forward {
    (AsyncRead, |$this:ident| $target:expr) => {
        #[inline]
        fn poll_read(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            buf: &mut $crate::io::ReadBuf<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $crate::io::AsyncRead::poll_read($target, cx, buf)
        }
    };
    (AsyncBufRead, |$this:ident| $target:expr) => {
        #[inline]
        fn poll_fill_buf(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<&[u8]>> {
            let $this = self;
            $crate::io::AsyncBufRead::poll_fill_buf($target, cx)
        }

        #[inline]
        fn consume(self: std::pin::Pin<&mut Self>, amt: usize) {
            let $this = self;
            $crate::io::AsyncBufRead::consume($target, amt)
        }
    };
    (AsyncSeek, |$this:ident| $target:expr) => {
        fn start_seek(self: std::pin::Pin<&mut Self>, position: std::io::SeekFrom) -> std::io::Result<()> {
            let $this = self;
            $crate::io::AsyncSeek::start_seek($target, position)
        }

        fn poll_complete(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<u64>> {
            let $this = self;
            $crate::io::AsyncSeek::poll_complete($target, cx)
        }
    };
    (AsyncWrite, |$this:ident| $target:expr, $shared:expr) => {
        #[inline]
        fn poll_write(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            buf: &[u8],
        ) -> std::task::Poll<std::io::Result<usize>> {
            let $this = self;
            $crate::io::AsyncWrite::poll_write($target, cx, buf)
        }

        #[inline]
        fn poll_write_vectored(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            bufs: &[std::io::IoSlice<'_>],
        ) -> std::task::Poll<std::io::Result<usize>> {
            let $this = self;
            $crate::io::AsyncWrite::poll_write_vectored($target, cx, bufs)
        }

        #[inline]
        fn is_write_vectored(&self) -> bool {
            let $this = self;
            $crate::io::AsyncWrite::is_write_vectored($shared)
        }

        #[inline]
        fn poll_flush(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $crate::io::AsyncWrite::poll_flush($target, cx)
        }

        #[inline]
        fn poll_shutdown(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $crate::io::AsyncWrite::poll_shutdown($target, cx)
        }
    };
}
#[cfg(feature = "io-util")]
pub(super) use forward;

macro_rules! through_pointers {
    ($Trait:ident $(, $this:ident => $shared:expr)?) => {
        impl<T: $Trait + Unpin + ?Sized> $Trait for Box<T> {
            forward!($Trait, |this| Pin::new(&mut **this.get_mut()) $(, { let $this = this; $shared })?);
        }

        impl<T: $Trait + Unpin + ?Sized> $Trait for &mut T {
            forward!($Trait, |this| Pin::new(&mut **this.get_mut()) $(, { let $this = this; $shared })?);
        }

        impl<P: DerefMut<Target: $Trait>> $Trait for Pin<P> {
            forward!($Trait, |this| this.as_deref_mut() $(, { let $this = this; $shared })?);
        }
    };
}

through_pointers!(AsyncRead);
through_pointers!(AsyncBufRead);
through_pointers!(AsyncSeek);
through_pointers!(AsyncWrite, pointer => &**pointer);

macro_rules! read_from_memory {
    ($([$($generics:tt)*] $Type:ty),*) => {$(
        impl<$($generics)*> AsyncRead for $Type {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
                let this = self.get_mut();
                let taken = buf.put_prefix(io::BufRead::fill_buf(this)?);
                io::BufRead::consume(this, taken);
                Poll::Ready(Ok(()))
            }
        }

        impl<$($generics)*> AsyncBufRead for $Type {
            #[inline]
            fn poll_fill_buf(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
                Poll::Ready(io::BufRead::fill_buf(self.get_mut()))
            }

            #[inline]
            fn consume(self: Pin<&mut Self>, amt: usize) {
                io::BufRead::consume(self.get_mut(), amt);
            }
        }
    )*};
}

read_from_memory!([] &[u8], [T: AsRef<[u8]> + Unpin] Cursor<T>);

macro_rules! write_to_memory {
    ($($Type:ty),*) => {$(
        impl AsyncWrite for $Type {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                Poll::Ready(io::Write::write(self.get_mut(), buf))
            }

            #[inline]
            fn poll_write_vectored(
                self: Pin<&mut Self>,
                _: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Poll::Ready(io::Write::write_vectored(self.get_mut(), bufs))
            }

            #[inline]
            fn is_write_vectored(&self) -> bool {
                true
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }
        }
    )*};
}

write_to_memory!(Vec<u8>, Cursor<&mut [u8]>, Cursor<&mut Vec<u8>>, Cursor<Vec<u8>>, Cursor<Box<[u8]>>);

impl<T: AsRef<[u8]> + Unpin> AsyncSeek for Cursor<T> {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        io::Seek::seek(self.get_mut(), position).map(drop)
    }

    fn poll_complete(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position()))
    }
}
