use std::error::Error;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll};
use std::{fmt, io};

use super::{AsyncFdReadyGuard, AsyncFdReadyMutGuard, Fd};
use crate::io::Interest;
use crate::io::evented::{Caller, Evented};

/// Makes a non-blocking descriptor of your own something that tasks can wait on.
///
/// The netpoller hears only of changes. So the descriptor counts as ready from an event until you clear
/// that, which you must do when an operation returns [`WouldBlock`](io::ErrorKind::WouldBlock) and at no
/// other time. [`async_io`](Self::async_io) and the `try_io` methods do it for you.
///
/// Any number of tasks may wait in the async methods. The `poll_*` methods wake only the last task that
/// asked about reading, and the last that asked about writing. Waits fail once the runtime has shut down.
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
///
/// use gmp::io::{Interest, unix::AsyncFd};
///
/// # #[gmp::main] async fn main() -> std::io::Result<()> {
/// let (socket, mut peer) = UnixStream::pair()?;
/// socket.set_nonblocking(true)?;
/// // SAFETY: a `UnixStream` owns its descriptor.
/// let socket = unsafe { AsyncFd::register(socket) }?;
///
/// peer.write_all(b"!")?;
/// let n = socket.async_io(Interest::READABLE, |mut socket| socket.read(&mut [0; 8])).await?;
/// assert_eq!(n, 1);
/// # Ok(()) }
/// ```
pub struct AsyncFd<T: AsRawFd> {
    // Declared first, so that the watch ends before the descriptor is closed.
    pub(super) io: Evented<Fd<RawFd>>,
    inner: T,
}

impl<T: AsRawFd> AsyncFd<T> {
    /// Has the current runtime watch `inner` for reading and writing.
    ///
    /// # Safety
    ///
    /// `inner` must give the same open descriptor until the `AsyncFd` is gone, whatever is done to it
    /// through [`get_mut`](Self::get_mut).
    ///
    /// # Panics
    ///
    /// Outside a runtime, or in one without I/O.
    #[track_caller]
    pub unsafe fn register(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::watch(inner, Interest::BOTH)
    }

    /// Like [`register`](Self::register), for `interest` alone.
    ///
    /// # Safety
    ///
    /// As for [`register`](Self::register).
    #[track_caller]
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::watch(inner, interest)
    }

    /// [`register`](Self::register), but drops `inner` on failure.
    #[track_caller]
    #[deprecated = "this cannot ensure that the descriptor stays open: use `AsyncFd::register`"]
    pub fn new(inner: T) -> io::Result<Self> {
        Ok(Self::watch(inner, Interest::BOTH)?)
    }

    /// [`register_with_interest`](Self::register_with_interest), but drops `inner` on failure.
    #[track_caller]
    #[deprecated = "this cannot ensure that the descriptor stays open: use `AsyncFd::register_with_interest`"]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<Self> {
        Ok(Self::watch(inner, interest)?)
    }

    /// The same as [`register`](Self::register).
    #[track_caller]
    #[deprecated = "this cannot ensure that the descriptor stays open: use `AsyncFd::register`"]
    pub fn try_new(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::watch(inner, Interest::BOTH)
    }

    /// The same as [`register_with_interest`](Self::register_with_interest).
    #[track_caller]
    #[deprecated = "this cannot ensure that the descriptor stays open: use `AsyncFd::register_with_interest`"]
    pub fn try_with_interest(inner: T, interest: Interest) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::watch(inner, interest)
    }

    #[track_caller]
    fn watch(inner: T, interest: Interest) -> Result<Self, AsyncFdRegisterError<T>> {
        match Evented::new(Fd(inner.as_raw_fd()), interest) {
            Ok(io) => Ok(AsyncFd { io, inner }),
            Err(cause) => Err(AsyncFdRegisterError { inner, cause }),
        }
    }

    /// The value that holds the descriptor.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The value that holds the descriptor, which must stay the same one.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Stops watching the descriptor, and gives it back.
    pub fn into_inner(self) -> T {
        self.inner
    }

    /// Waits until the descriptor may be ready for any part of `interest`. Safe to cancel.
    pub async fn ready(&self, interest: Interest) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        let event = self.io.watch().ready(interest).await?;
        Ok(AsyncFdReadyGuard { fd: self, event })
    }

    /// Like [`ready`](Self::ready), with a guard that lends the descriptor mutably.
    pub async fn ready_mut(&mut self, interest: Interest) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        let event = self.io.watch().ready(interest).await?;
        Ok(AsyncFdReadyMutGuard { fd: self, event })
    }

    /// [`ready`](Self::ready) for reading.
    pub async fn readable(&self) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        self.ready(Interest::READABLE).await
    }

    /// [`ready_mut`](Self::ready_mut) for reading.
    pub async fn readable_mut(&mut self) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        self.ready_mut(Interest::READABLE).await
    }

    /// [`ready`](Self::ready) for writing.
    pub async fn writable(&self) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        self.ready(Interest::WRITABLE).await
    }

    /// [`ready_mut`](Self::ready_mut) for writing.
    pub async fn writable_mut(&mut self) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        self.ready_mut(Interest::WRITABLE).await
    }

    /// The polling form of [`readable`](Self::readable).
    pub fn poll_read_ready<'a>(&'a self, cx: &mut Context<'_>) -> Poll<io::Result<AsyncFdReadyGuard<'a, T>>> {
        self.io
            .watch()
            .poll_ready(cx, Interest::READABLE)
            .map_ok(|event| AsyncFdReadyGuard { fd: self, event })
    }

    /// The polling form of [`readable_mut`](Self::readable_mut).
    pub fn poll_read_ready_mut<'a>(
        &'a mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyMutGuard<'a, T>>> {
        self.io
            .watch()
            .poll_ready(cx, Interest::READABLE)
            .map_ok(|event| AsyncFdReadyMutGuard { fd: self, event })
    }

    /// The polling form of [`writable`](Self::writable).
    pub fn poll_write_ready<'a>(
        &'a self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyGuard<'a, T>>> {
        self.io
            .watch()
            .poll_ready(cx, Interest::WRITABLE)
            .map_ok(|event| AsyncFdReadyGuard { fd: self, event })
    }

    /// The polling form of [`writable_mut`](Self::writable_mut).
    pub fn poll_write_ready_mut<'a>(
        &'a mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyMutGuard<'a, T>>> {
        self.io
            .watch()
            .poll_ready(cx, Interest::WRITABLE)
            .map_ok(|event| AsyncFdReadyMutGuard { fd: self, event })
    }

    /// Calls `f` each time the descriptor may be ready for `interest`, until it returns anything but
    /// `WouldBlock`.
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.watch().async_io(interest, Caller::User, || f(&self.inner)).await
    }

    /// Like [`async_io`](Self::async_io), lending the descriptor mutably.
    pub async fn async_io_mut<R>(
        &mut self,
        interest: Interest,
        mut f: impl FnMut(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.watch().async_io(interest, Caller::User, || f(&mut self.inner)).await
    }

    /// Calls `f` if the descriptor may be ready for `interest`, and otherwise fails with `WouldBlock`. If
    /// `f` returns that error, the readiness is cleared.
    pub fn try_io<R>(&self, interest: Interest, f: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.io.watch().try_io(interest, Caller::User, || f(&self.inner))
    }

    /// Like [`try_io`](Self::try_io), lending the descriptor mutably.
    pub fn try_io_mut<R>(
        &mut self,
        interest: Interest,
        f: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.io.watch().try_io(interest, Caller::User, || f(&mut self.inner))
    }
}

impl<T: AsRawFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.inner.as_raw_fd()
    }
}

impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the caller of `register` undertook to keep it open. The deprecated constructors, which
        // tokio's signatures keep safe, take `AsRawFd` at its word.
        unsafe { BorrowedFd::borrow_raw(self.as_raw_fd()) }
    }
}

impl<T: AsRawFd + fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFd").field("inner", &self.inner).finish()
    }
}

/// A descriptor could not be registered. The value that holds it is inside.
pub struct AsyncFdRegisterError<T> {
    inner: T,
    cause: io::Error,
}

impl<T> AsyncFdRegisterError<T> {
    /// The value, and what went wrong.
    pub fn into_parts(self) -> (T, io::Error) {
        (self.inner, self.cause)
    }
}

impl<T> fmt::Debug for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.cause, f)
    }
}

impl<T> fmt::Display for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.cause, f)
    }
}

impl<T> Error for AsyncFdRegisterError<T> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.cause)
    }
}

impl<T> From<AsyncFdRegisterError<T>> for io::Error {
    fn from(error: AsyncFdRegisterError<T>) -> io::Error {
        error.cause
    }
}
