//! Ticks at a steady rate.

use super::sleep::MovableSleep;
use super::{Duration, Instant};
use std::fmt;
use std::future::poll_fn;
use std::task::{Context, Poll, ready};

/// A tick counts as missed once it is this late.
const GRACE: Duration = Duration::from_millis(5);

/// Ticks now, and then every `period`.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let mut ticker = gmp::time::interval(gmp::time::Duration::from_millis(2));
/// let (first, second) = (ticker.tick().await, ticker.tick().await);
/// assert_eq!(second - first, ticker.period());
/// # }
/// ```
///
/// # Panics
/// If `period` is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then every `period`.
///
/// # Panics
/// If `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    assert!(!period.is_zero(), "`period` must be non-zero.");
    Interval { sleep: MovableSleep::new(start), period, missed: MissedTickBehavior::default() }
}

/// What an [`Interval`] does after a tick that was taken more than 5 ms late.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTickBehavior {
    /// Keep every tick of the schedule: those that are overdue come at once.
    #[default]
    Burst,
    /// Start a new schedule, one period after the late tick.
    Delay,
    /// Keep the schedule, and drop the ticks that are overdue.
    Skip,
}

/// From [`interval`] and [`interval_at`]. The time spent between ticks does not shift them.
pub struct Interval {
    sleep: MovableSleep,
    period: Duration,
    missed: MissedTickBehavior,
}

impl Interval {
    /// Waits for the next tick, and returns the time at which it was due. Cancelling it loses no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// [`Interval::tick`] for hand-written futures.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(self.sleep.poll(cx));
        let (due, now) = (self.sleep.deadline, Instant::now());
        let late = now - due;
        let counted_from = match self.missed {
            MissedTickBehavior::Delay if late > GRACE => now,
            MissedTickBehavior::Skip if late > GRACE => {
                now - Duration::from_nanos((late.as_nanos() % self.period.as_nanos()) as u64)
            }
            _ => due,
        };
        self.sleep.repeat(counted_from.saturating_add(self.period), self.period);
        self.sleep.rung = self.sleep.deadline <= now;
        Poll::Ready(due)
    }

    /// Makes the next tick come one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Makes the next tick come now.
    pub fn reset_immediately(&mut self) {
        self.reset_at(Instant::now());
    }

    /// Makes the next tick come `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        self.reset_at(Instant::now().saturating_add(after));
    }

    /// Makes the next tick come at `deadline`.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.sleep.reset(deadline);
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// What it does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.missed
    }

    /// Sets what it does after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.missed = behavior;
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interval")
            .field("deadline", &self.deadline())
            .field("period", &self.period)
            .field("missed_tick_behavior", &self.missed)
            .finish()
    }
}
