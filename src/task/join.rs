//! Handles to a task.

use super::JoinError;
use crate::runtime::context::in_runtime;
use gmp_executor::{GRef, Join, WaitReason, poll_op};
use std::fmt;
use std::num::NonZeroU64;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Identifies a task within the process. It is the number after `G` in dumps and traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) NonZeroU64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of the running task.
///
/// # Panics
/// Outside a task, which includes the future in `block_on`.
#[inline]
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` was called outside a task")
}

/// The id of the running task, if there is one.
#[inline]
pub fn try_id() -> Option<Id> {
    gmp_executor::current_id().map(Id)
}

/// A future for the result of a task. Dropping it lets the task run on.
///
/// When it is ready, the task's future or closure has been dropped. It is safe to cancel.
pub struct JoinHandle<T>(Join<T>);

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> JoinHandle<T> {
    /// For a job that was just spawned: whether it is over already, on a runtime that is shutting down.
    #[cfg(any(feature = "fs", feature = "io-std", all(windows, feature = "process")))]
    pub(crate) fn may_be_refused(&self) -> bool {
        self.is_finished() && gmp_executor::Sched::current().is_some_and(|sched| sched.is_closed())
    }

    /// Takes None to mean that there was no runtime to start it on.
    #[inline]
    #[track_caller]
    pub(crate) fn started(join: Option<Join<T>>) -> JoinHandle<T> {
        JoinHandle(in_runtime(join))
    }

    #[inline]
    pub(super) fn poll_unbudgeted(&mut self, waker: &Waker) -> Poll<Result<T, JoinError>> {
        self.0.poll(waker).map_err(|failure| JoinError::new(self.id(), failure))
    }

    /// Leaves the result where it is.
    pub(super) fn poll_finished(&mut self, waker: &Waker) -> Poll<()> {
        self.0.poll_finished(waker)
    }

    /// Cancels the task: a future is dropped instead of being polled again.
    ///
    /// A goroutine or a blocking job is stopped only if it has not started. To stop a goroutine that
    /// has, give it a context to watch.
    pub fn abort(&self) {
        self.0.g().abort();
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.g().is_finished()
    }

    /// A handle that can abort the task, but not wait for it.
    #[must_use = "this aborts nothing until you call `abort` on it"]
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle(self.0.g().clone())
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        Id(self.0.g().id())
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        poll_op(cx, WaitReason::Join, |cx| self.poll_unbudgeted(cx.waker()))
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("id", &self.id()).finish()
    }
}

/// Aborts a task without owning its result. Dropping it does nothing to the task.
#[derive(Clone)]
pub struct AbortHandle(GRef);

impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}

impl AbortHandle {
    /// See [`JoinHandle::abort`].
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        Id(self.0.id())
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").field("id", &self.id()).finish()
    }
}
