//! A future with a deadline.

use super::error::Elapsed;
use super::sleep::MovableSleep;
use super::{Duration, Instant};
use gmp_executor::has_budget;
use pin_project_lite::pin_project;
use std::fmt;
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::task::{Context, Poll};

/// Runs `future` for at most `duration`, counted from this call.
///
/// The future is polled before the clock is consulted, so one that is ready wins even if it is late. A
/// future that blocks its thread cannot be interrupted: put the call in
/// [`spawn_blocking`](crate::task::spawn_blocking), and the timeout around its handle.
#[inline]
#[track_caller]
pub fn timeout<F: IntoFuture>(duration: Duration, future: F) -> Timeout<F::IntoFuture> {
    Timeout { sleep: MovableSleep::after(duration), future: future.into_future(), pinned: PhantomPinned }
}

/// Runs `future` until `deadline` at the latest. See [`timeout`].
#[inline]
#[track_caller]
pub fn timeout_at<F: IntoFuture>(deadline: Instant, future: F) -> Timeout<F::IntoFuture> {
    Timeout { sleep: MovableSleep::new(deadline), future: future.into_future(), pinned: PhantomPinned }
}

pin_project! {
    /// The future of [`timeout`] and [`timeout_at`].
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub struct Timeout<T> {
        #[pin]
        future: T,
        sleep: MovableSleep,
        #[pin]
        pinned: PhantomPinned,
    }
}

impl<T> Timeout<T> {
    /// The future inside.
    pub fn get_ref(&self) -> &T {
        &self.future
    }

    /// The future inside.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.future
    }

    /// The future inside, freed from its deadline.
    pub fn into_inner(self) -> T {
        self.future
    }
}

impl<T: Future> Future for Timeout<T> {
    type Output = Result<T::Output, Elapsed>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let had_its_chance = has_budget();
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // A future that spends the whole budget on every poll must still time out, and the wait reason
        // stays the future's. One that was given no budget is not blamed for that.
        let poll = if had_its_chance { this.sleep.poll_unbudgeted(cx) } else { this.sleep.poll(cx) };
        poll.map(|()| Err(Elapsed(())))
    }
}

impl<T: fmt::Debug> fmt::Debug for Timeout<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeout")
            .field("future", &self.future)
            .field("deadline", &self.sleep.deadline)
            .finish()
    }
}
