//! Waiting on a context.

use super::Error;
use super::ambient::{Reach, or_fail, under};
use crate::sync::futures::Notified;
use crate::time::{Sleep, sleep_until};
use gmp_executor::{WaitReason, note_wait, poll_op};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, mem};

pin_project! {
    /// The future of [`Context::done`](super::Context::done).
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub struct Done<'a> {
        context: &'a super::Context,
        #[pin]
        ended: Notified<'a>,
        #[pin]
        timer: Option<Sleep>,
    }
}

impl<'a> Done<'a> {
    pub(super) fn new(context: &'a super::Context) -> Self {
        // `Notified` hears of everything from its creation on, so no end can slip in behind a check.
        Self { context, ended: context.0.ended.notified(), timer: None }
    }

    /// Ready as soon as the context has ended, even if the task has no budget left.
    fn poll_reason(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Error> {
        or_fail(self.poll_own(cx), cx, WaitReason::Context, |why| why)
    }

    fn poll_own(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Error> {
        let mut this = self.project();
        if let Some(reason) = this.context.0.reason() {
            return Poll::Ready(reason);
        }
        if let (Some(deadline), None) = (this.context.0.deadline, &*this.timer) {
            this.timer.set(Some(sleep_until(deadline)));
        }
        if this.ended.poll(cx).is_ready()
            || this.timer.as_pin_mut().is_some_and(|timer| timer.poll(cx).is_ready())
        {
            return Poll::Ready(this.context.0.reason().unwrap_or(Error::DeadlineExceeded));
        }
        Poll::Pending
    }
}

impl Future for Done<'_> {
    type Output = Error;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Error> {
        poll_op(cx, WaitReason::Context, |cx| self.poll_reason(cx))
    }
}

impl fmt::Debug for Done<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Done").finish_non_exhaustive()
    }
}

pin_project! {
    /// The future of [`Context::run`](super::Context::run).
    #[derive(Debug)]
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub struct Run<'a, F> {
        #[pin]
        future: F,
        #[pin]
        done: Done<'a>,
        started: bool,
    }
}

impl<'a, F> Run<'a, F> {
    pub(super) fn new(done: Done<'a>, future: F) -> Self {
        Self { future, done, started: false }
    }
}

impl<F: Future> Future for Run<'_, F> {
    type Output = Result<F::Output, Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if !mem::replace(this.started, true) {
            if let Some(reason) = this.done.context.0.reason() {
                return Poll::Ready(Err(reason));
            }
        }
        if let Poll::Ready(output) = under(this.done.context, Reach::Nested, || this.future.poll(cx)) {
            return Poll::Ready(Ok(output));
        }
        let ended = this.done.poll_reason(cx);
        if ended.is_pending() {
            note_wait(WaitReason::Context);
        }
        ended.map(Err)
    }
}
