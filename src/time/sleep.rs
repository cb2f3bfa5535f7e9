//! Waiting until a time.

use super::{Duration, Instant};
use crate::runtime::context::timer_heap;
use gmp_executor::{WaitReason, poll_op};
use gmp_reactor::{Timer, to_nanos};
use pin_project_lite::pin_project;
use std::fmt;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// Ends when `duration` has passed, counted from this call. It lets others run even if that is zero.
#[inline]
#[track_caller]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep { inner: MovableSleep::after(duration), pinned: PhantomPinned }
}

/// Ends at `deadline`.
#[inline]
#[track_caller]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep { inner: MovableSleep::new(deadline), pinned: PhantomPinned }
}

pin_project! {
    /// The future of [`sleep`] and [`sleep_until`]. Dropping it cancels its timer.
    ///
    /// Polling it panics once its runtime has shut down.
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub struct Sleep {
        inner: MovableSleep,
        #[pin]
        pinned: PhantomPinned,
    }
}

impl Sleep {
    /// When it ends.
    #[inline]
    pub fn deadline(&self) -> Instant {
        self.inner.deadline
    }

    /// Whether it has been polled or reset, and its timer has fired since.
    #[inline]
    pub fn is_elapsed(&self) -> bool {
        self.inner.rung || self.inner.timer.has_fired()
    }

    /// Gives it a new deadline, whether or not it has ended. A task that waits for it goes on waiting.
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        let inner = self.project().inner;
        inner.reset(deadline);
        inner.rung = inner.rung || inner.timer.arm();
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.project().inner.poll(cx)
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("deadline", &self.deadline()).finish_non_exhaustive()
    }
}

/// A sleep that may be moved.
pub(super) struct MovableSleep {
    pub(super) deadline: Instant,
    timer: Timer,
    /// Whether the timer knows the deadline. Many are never polled, as a timeout's is not if its future is ready.
    is_set: bool,
    pub(super) rung: bool,
}

impl UnwindSafe for MovableSleep {}
impl RefUnwindSafe for MovableSleep {}

impl MovableSleep {
    #[inline]
    #[track_caller]
    pub(super) fn new(deadline: Instant) -> MovableSleep {
        MovableSleep { deadline, timer: Timer::unset(timer_heap()), is_set: false, rung: false }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn after(wait: Duration) -> MovableSleep {
        let mut sleep = MovableSleep::new(Instant::now().saturating_add(wait));
        sleep.timer.set_wait(wait);
        sleep
    }

    /// Sets a sleep that has ended for the next tick of `period`.
    pub(super) fn repeat(&mut self, deadline: Instant, period: Duration) {
        self.reset(deadline);
        self.timer.set_wait(period);
    }

    #[inline]
    pub(super) fn reset(&mut self, deadline: Instant) {
        let due = self.timer.reset(to_nanos(deadline.into_std()));
        (self.deadline, self.is_set, self.rung) = (deadline, true, due.is_some());
        due.into_iter().for_each(std::task::Waker::wake);
    }

    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        poll_op(cx, WaitReason::Sleep, |cx| self.poll_unbudgeted(cx))
    }

    #[inline]
    pub(super) fn poll_unbudgeted(&mut self, cx: &Context<'_>) -> Poll<()> {
        if !std::mem::replace(&mut self.is_set, true) {
            self.timer.set_deadline(to_nanos(self.deadline.into_std()));
        }
        if !self.rung {
            assert!(ready!(self.timer.poll(cx.waker())).is_ok(), "timer error: {}", gmp_reactor::ShutDown);
            self.rung = true;
        }
        Poll::Ready(())
    }
}
