//! Timers: a locked heap for each P, which any thread may use, with nanosecond deadlines.

mod handle;
mod heap;
#[cfg(all(gmp_loom, test))]
mod loom_models;
mod postponed;
mod queue;
mod slack;
#[cfg(all(test, not(gmp_loom)))]
mod tests;

use crate::shim::atomic::{AtomicU64, Ordering::*};
use crate::{Clock, Netpoller, ShutDown};
use gmp_lock::Lock;
pub use handle::Timer;
use queue::Queue;
pub(crate) use slack::Window;
use std::sync::Arc;
use std::task::{Poll, Waker};

/// The value of `expired_to` after shutdown. No clock reaches it.
const SHUT_DOWN: u64 = u64::MAX;

/// The timers of one P. It is aligned so that its reference count shares no line with another P's.
///
/// The atomics are written under the lock, and read without it.
#[repr(align(128))]
pub struct TimerHeap {
    queue: Lock<Queue>,
    /// The first deadline.
    earliest: AtomicU64,
    /// The first time at which a short timer runs out of slack.
    limit: AtomicU64,
    /// The latest time given to `expire`. No timer with a later deadline has fired.
    expired_to: AtomicU64,
    clock: Arc<Clock>,
    poller: Arc<Netpoller>,
}

impl TimerHeap {
    /// An empty heap on `clock`, which keeps `poller` from sleeping through its timers.
    pub fn new(clock: Arc<Clock>, poller: Arc<Netpoller>) -> Arc<TimerHeap> {
        Arc::new(TimerHeap {
            queue: Lock::new(Queue::new()),
            earliest: AtomicU64::new(u64::MAX),
            limit: AtomicU64::new(u64::MAX),
            expired_to: AtomicU64::new(0),
            clock,
            poller,
        })
    }

    /// The first deadline, or `u64::MAX`.
    #[inline]
    pub fn earliest(&self) -> u64 {
        self.earliest.load(Acquire)
    }

    /// When a thread with nothing else to do should wake to expire this heap, or `u64::MAX`.
    ///
    /// That is [`earliest`](Self::earliest), unless timers on the same clock have just fired and it is not
    /// paused. Then it is up to 2 ms later, but makes no timer late by more than an eighth of its wait.
    #[inline]
    pub fn wake_at(&self) -> u64 {
        let earliest = self.earliest();
        if self.clock.is_paused() {
            return earliest;
        }
        self.clock.window.wake_at(earliest, self.limit.load(Acquire))
    }

    /// How many timers are armed.
    pub fn len(&self) -> usize {
        self.queue.lock().len()
    }

    /// Whether no timer is armed.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds to `ready` the wakers of the timers that are due at `now`, earliest first.
    pub fn expire(&self, now: u64, ready: &mut Vec<Waker>) {
        let before = ready.len();
        self.fire(now.min(SHUT_DOWN - 1), ready);
        if ready.len() > before {
            self.clock.window.open(now);
        }
    }

    /// Adds every timer's waker to `ready`. From now on all timers report [`ShutDown`].
    pub fn shutdown(&self, ready: &mut Vec<Waker>) {
        self.fire(SHUT_DOWN, ready);
    }

    fn fire(&self, now: u64, ready: &mut Vec<Waker>) {
        self.take_out(|queue| {
            self.expired_to.store(self.expired_to.load(Relaxed).max(now), Release);
            ready.extend(std::iter::from_fn(|| queue.pop(now)));
        });
    }

    /// The outcome of a timer for `deadline`, if it is known to have one without reading the real time.
    #[inline]
    fn outcome(&self, deadline: u64, paused_at: Option<u64>) -> Poll<Result<(), ShutDown>> {
        match self.expired_to.load(Acquire) {
            SHUT_DOWN => Poll::Ready(Err(ShutDown)),
            expired_to if deadline <= paused_at.unwrap_or(expired_to) => Poll::Ready(Ok(())),
            _ => Poll::Pending,
        }
    }

    /// [`change`](Self::change) for an `f` that makes nothing sooner.
    #[inline]
    fn take_out<R>(&self, f: impl FnOnce(&mut Queue) -> R) -> R {
        let mut queue = self.queue.lock();
        let result = f(&mut queue);
        let (earliest, limit) = queue.firsts();
        publish(&self.earliest, earliest);
        publish(&self.limit, limit);
        result
    }

    /// Runs `f` under the lock, and publishes what it did to the first deadline and the first limit.
    #[inline(always)]
    fn change<R>(&self, f: impl FnOnce(&mut Queue) -> R) -> R {
        let mut queue = self.queue.lock();
        let result = f(&mut queue);
        let (earliest, limit) = queue.firsts();
        let sooner = publish(&self.earliest, earliest) | publish(&self.limit, limit);
        drop(queue);
        if sooner {
            self.poller.wake_by(self.clock.to_real(self.clock.window.wake_at(earliest, limit)));
        }
        result
    }
}

/// Returns whether `time` is earlier than what `word` held.
#[inline]
fn publish(word: &AtomicU64, time: u64) -> bool {
    let before = word.load(Relaxed);
    if time != before {
        word.store(time, Release);
    }
    time < before
}
