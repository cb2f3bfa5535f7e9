//! Waiting on any descriptor that epoll or kqueue can watch.

mod async_fd;
mod fd;
mod guard;

pub use async_fd::{AsyncFd, AsyncFdRegisterError};
pub(crate) use fd::Fd;
pub use guard::{AsyncFdReadyGuard, AsyncFdReadyMutGuard, TryIoError};

#[doc(hidden)]
#[deprecated = "this is now called `AsyncFdRegisterError`"]
pub type AsyncFdTryNewError<T> = AsyncFdRegisterError<T>;
