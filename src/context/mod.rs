//! Cancellation and deadlines that spread from a piece of work to its parts.
//!
//! A goroutine that has started is never killed. To stop one, give it a [`Context`], and have it
//! work [within](Context::within) that, wait through [`Context::run`], select on [`Context::done`], or
//! [`check`](Context::check) between steps.
//!
//! ```
//! use gmp::context::{Context, Error};
//! use gmp::time::{Duration, sleep};
//! use gmp::Wait;
//!
//! # #[gmp::main] fn main() {
//! let request = Context::new();
//! let ctx = request.with_timeout(Duration::from_secs(3600));
//! let worker = gmp::go(move || ctx.run(sleep(Duration::from_secs(600))).wait());
//!
//! request.cancel();
//! assert_eq!(worker.wait().unwrap(), Err(Error::Cancelled));
//! # }
//! ```

mod after;
pub(crate) mod ambient;
mod future;
mod tree;
mod values;

pub use after::AfterFunc;
pub use future::{Done, Run};

use crate::time::Instant;
use ambient::Reach;
use gmp_executor::interrupt;
use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};
use tree::Node;

/// What [`Context::cause`] gives.
pub type Cause = Arc<dyn std::error::Error + Send + Sync>;

/// Says when a piece of work should stop. Clones share one state.
///
/// A context ends when it is cancelled, when its deadline passes, or when its parent ends, and
/// keeps the first reason. Dropping it cancels nothing. It needs no clean-up either: it holds a
/// timer only while something waits on it, and a parent forgets a child that has been dropped.
#[derive(Clone)]
pub struct Context(Arc<Node>);

impl Context {
    /// A context with no parent and no deadline.
    pub fn new() -> Self {
        Self(Node::root())
    }

    /// A context that ends with this one, and can be cancelled without it.
    #[must_use = "this makes a new context, and leaves the old one as it is"]
    pub fn child(&self) -> Self {
        Self(self.0.child(None))
    }

    /// A [`child`](Self::child) that ends after `timeout` at the latest.
    #[must_use = "this makes a new context, and leaves the old one as it is"]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self(self.0.child(Instant::now().checked_add(timeout)))
    }

    /// A [`child`](Self::child) that ends at `deadline` at the latest.
    #[must_use = "this makes a new context, and leaves the old one as it is"]
    pub fn with_deadline(&self, deadline: impl Into<Instant>) -> Self {
        Self(self.0.child(Some(deadline.into())))
    }

    /// A [`child`](Self::child) that carries `value`, for itself and its descendants. The type is the key, so give each
    /// value a type of its own.
    ///
    /// ```
    /// struct RequestId(u32);
    ///
    /// let ctx = gmp::context::Context::new().with_value(RequestId(7)).child();
    /// assert_eq!(ctx.value::<RequestId>().unwrap().0, 7);
    /// ```
    #[must_use = "this makes a new context, and leaves the old one as it is"]
    pub fn with_value<T: Any + Send + Sync>(&self, value: T) -> Self {
        Self(self.0.child_with(None, self.0.values.with(value)))
    }

    /// The value of type `T` that this context or its nearest ancestor with one carries.
    pub fn value<T: Any>(&self) -> Option<&T> {
        self.0.values.get()
    }

    /// The earliest deadline of this context and its ancestors.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// Ends this context and all its descendants. Does nothing if it has ended.
    pub fn cancel(&self) {
        self.0.end(None);
    }

    /// Like [`cancel`](Self::cancel), and gives a [`cause`](Self::cause) to those that it ends.
    pub fn cancel_with(&self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) {
        self.0.end(Some(cause.into().into()));
    }

    /// None until it has ended. Then what it or its ancestor was [cancelled with](Self::cancel_with), or else its
    /// [`Error`].
    pub fn cause(&self) -> Option<Cause> {
        let reason = self.check().err()?;
        self.0.cause().or_else(|| Some(Arc::new(reason)))
    }

    /// Starts `f` as a goroutine once this context has ended, unless it is [stopped](AfterFunc::stop) before. Until
    /// either, a task of the current runtime waits for the context.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn after_func(&self, f: impl FnOnce() + Send + 'static) -> AfterFunc {
        AfterFunc::new(self, f)
    }

    /// A guard that cancels this context when it is dropped: Go's `defer cancel()`.
    pub fn cancel_on_drop(&self) -> CancelGuard {
        CancelGuard(self.clone())
    }

    /// `Ok` while the work should go on, and afterwards the reason to stop. Never waits.
    ///
    /// To a goroutine whose runtime is [shutting down gracefully](crate::runtime::Runtime::shutdown_gracefully), every
    /// context is cancelled.
    pub fn check(&self) -> Result<(), Error> {
        let draining = || (interrupt::is_possible() && interrupt::is_draining()).then_some(Error::Cancelled);
        self.0.reason().or_else(draining).map_or(Ok(()), Err)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.reason().is_some()
    }

    /// Waits until this context ends, and gives the reason. Safe to cancel.
    ///
    /// # Panics
    ///
    /// When it has to wait for a deadline outside a runtime with timers, as `sleep` does.
    pub fn done(&self) -> Done<'_> {
        Done::new(self)
    }

    /// Waits for `future`, unless this context ends first, which drops it.
    ///
    /// If the context has ended already, `future` is never polled. If both happen during the
    /// wait, the future's output wins. A future cannot be dropped while it is in a `.wait()` or a blocking call of its
    /// own, so those are interrupted as [within](Self::within) this context.
    ///
    /// # Panics
    ///
    /// As [`done`](Self::done) does.
    pub fn run<F: IntoFuture>(&self, future: F) -> Run<'_, F::IntoFuture> {
        Run::new(self.done(), future.into_future())
    }

    /// Calls `f`. Once this context has ended, each wait in it that can fail does, however deeply it is nested.
    ///
    /// | Wait | Then |
    /// |---|---|
    /// | A read or write of a [`SyncIo`](crate::io::SyncIo), or a wait for one of gmp's sockets or pipes | An `io::Error` that holds this context's [`Error`] |
    /// | A call on a blocking socket, in a goroutine under [`park_blocking_calls!`](crate::park_blocking_calls) | `ECANCELED`, or `ETIMEDOUT` for a deadline |
    /// | A send, a receive or a [`chan::select!`](crate::chan::select) that would wait | It fails as on a closed channel, which stays open for others |
    /// | [`done`](Self::done) and [`run`](Self::run), of any context | This context's [`Error`] |
    /// | A [`Ticker`](crate::time::Ticker) as an iterator | It ends |
    ///
    /// A sleep, a lock or a join has no way to fail, and runs on: put it in [`run`](Self::run). So does a wait behind a
    /// waker of its own, as in `FuturesUnordered`. The goroutines of a [`scope`](crate::scope) in `f` are within the
    /// context too, and no other task is.
    ///
    /// ```
    /// use gmp::context::Context;
    /// use std::io::{ErrorKind, Read};
    /// use std::time::Duration;
    ///
    /// # #[gmp::main] fn main() -> std::io::Result<()> {
    /// let silent = gmp::net::listen("127.0.0.1:0")?;
    /// let ctx = Context::new().with_timeout(Duration::from_millis(10));
    /// let reply = ctx.within(|| gmp::net::dial(silent.local_addr()?)?.read(&mut [0]));
    /// assert_eq!(reply.unwrap_err().kind(), ErrorKind::TimedOut);
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// If it has a deadline, outside a runtime with timers.
    #[track_caller]
    pub fn within<R>(&self, f: impl FnOnce() -> R) -> R {
        if self.deadline().is_some() {
            crate::runtime::context::timer_heap();
        }
        ambient::under(self, Reach::Calls, f)
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("deadline", &self.deadline())
            .field("ended", &self.0.reason())
            .finish()
    }
}

/// Cancels a context when dropped. Made by [`Context::cancel_on_drop`].
#[derive(Debug)]
#[must_use = "this cancels the context at once unless it is kept in a variable"]
pub struct CancelGuard(Context);

impl Drop for CancelGuard {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Why a context ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Error {
    /// It, or an ancestor, was cancelled.
    Cancelled,
    /// Its deadline passed.
    DeadlineExceeded,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cancelled => "context cancelled",
            Self::DeadlineExceeded => "context deadline exceeded",
        })
    }
}

impl std::error::Error for Error {}

/// A deadline becomes `TimedOut`. Cancellation becomes `Other`: `std::io` would retry `Interrupted`.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::other(error),
            Error::DeadlineExceeded => Self::new(io::ErrorKind::TimedOut, error),
        }
    }
}
