//! Cancellation and deadlines that spread from a piece of work to its parts.
//!
//! A goroutine that has started is never killed. To stop one, give it a [`Context`], and have it
//! wait through [`Context::run`], select on [`Context::done`], or [`check`](Context::check) between
//! steps.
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

mod future;
mod tree;

pub use future::{Done, Run};

use crate::time::Instant;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};
use tree::Node;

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

    /// The earliest deadline of this context and its ancestors.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// Ends this context and all its descendants. Does nothing if it has ended.
    pub fn cancel(&self) {
        self.0.end();
    }

    /// A guard that cancels this context when it is dropped: Go's `defer cancel()`.
    pub fn cancel_on_drop(&self) -> CancelGuard {
        CancelGuard(self.clone())
    }

    /// `Ok` while the work should go on, and afterwards the reason to stop. Never waits.
    pub fn check(&self) -> Result<(), Error> {
        self.0.reason().map_or(Ok(()), Err)
    }

    /// Waits until this context ends, and gives the reason. Safe to cancel.
    ///
    /// # Panics
    ///
    /// When it has to wait for a deadline outside a runtime with timers, as `sleep` does.
    pub fn done(&self) -> Done<'_> {
        Done::new(&self.0)
    }

    /// Waits for `future`, unless this context ends first, which drops it.
    ///
    /// If the context has ended already, `future` is never polled. If both happen during the
    /// wait, the future's output wins.
    ///
    /// # Panics
    ///
    /// As [`done`](Self::done) does.
    pub fn run<F: IntoFuture>(&self, future: F) -> Run<'_, F::IntoFuture> {
        Run::new(self.done(), future.into_future())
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
