//! Go's ticker.

use super::sleep::MovableSleep;
use super::{Duration, Instant};
use crate::Wait;
use crate::context::ambient::or_fail;
use gmp_executor::WaitReason;
use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll, ready};

/// Ticks every `period`, first after one. One tick waits for a receiver that is slow, and the others are dropped.
///
/// As an iterator it waits for each tick, and ends where a receive would be
/// [interrupted](crate::context::Context::within). Dropping it stops it.
///
/// ```
/// use gmp::time::{Duration, Ticker};
///
/// # #[gmp::main] fn main() {
/// for tick in Ticker::new(Duration::from_millis(2)).take(3) {
///     println!("due at {tick:?}");
/// }
/// # }
/// ```
pub struct Ticker {
    sleep: MovableSleep,
    period: Duration,
}

impl Ticker {
    /// Go's `NewTicker`.
    ///
    /// # Panics
    /// If `period` is zero, or outside a runtime with timers.
    #[track_caller]
    pub fn new(period: Duration) -> Ticker {
        assert!(!period.is_zero(), "the period of a Ticker must not be zero");
        Ticker { sleep: MovableSleep::after(period), period }
    }

    /// Waits for the next tick, and gives the time at which it was due. Cancelling it loses no tick.
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub fn tick(&mut self) -> impl Future<Output = Instant> + Send + Unpin + '_ {
        poll_fn(|cx| self.poll_tick(cx))
    }

    /// Starts afresh with another period, and drops a tick that is waiting.
    ///
    /// # Panics
    /// If `period` is zero.
    #[track_caller]
    pub fn reset(&mut self, period: Duration) {
        assert!(!period.is_zero(), "the period of a Ticker must not be zero");
        self.period = period;
        self.sleep.repeat(Instant::now().saturating_add(period), period);
    }

    fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(self.sleep.poll(cx));
        let (due, now) = (self.sleep.deadline, Instant::now());
        let last = now - Duration::from_nanos(((now - due).as_nanos() % self.period.as_nanos()) as u64);
        self.sleep.repeat(last.saturating_add(self.period), self.period);
        Poll::Ready(due)
    }
}

impl Iterator for Ticker {
    type Item = Instant;

    fn next(&mut self) -> Option<Instant> {
        poll_fn(|cx| or_fail(self.poll_tick(cx).map(Some), cx, WaitReason::Sleep, |_| None)).wait()
    }
}

impl fmt::Debug for Ticker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticker").field("next", &self.sleep.deadline).field("period", &self.period).finish()
    }
}
