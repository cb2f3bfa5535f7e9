//! Timers: a locked heap for each P, which any thread may use, with nanosecond deadlines.

mod heap;
#[cfg(all(gmp_loom, test))]
mod loom_models;
mod queue;
mod slack;
#[cfg(all(test, not(gmp_loom)))]
mod tests;

use crate::shim::atomic::{AtomicU64, Ordering::*};
use crate::{Clock, Lock, Netpoller};
use heap::Key;
use queue::Queue;
pub(crate) use slack::Window;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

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
        self.change(|queue| {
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

    /// Runs `f` under the lock, and publishes what it did to the first deadline and the first limit.
    #[inline]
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

/// The timer's runtime has shut down.
#[derive(Debug, PartialEq, Eq)]
pub struct ShutDown;

/// The addresses that [`Waker::will_wake`] compares.
#[derive(Clone, Copy, Default, PartialEq)]
struct WakerId(usize, usize);

impl WakerId {
    #[inline]
    fn of(waker: &Waker) -> WakerId {
        WakerId(waker.data().addr(), std::ptr::from_ref(waker.vtable()).addr())
    }
}

/// One deadline. It enters its heap when it is first polled or armed, and leaves when it is dropped.
pub struct Timer {
    heap: Arc<TimerHeap>,
    deadline: u64,
    key: Option<Key>,
    /// The waker in the heap, while it is armed.
    waker: WakerId,
    /// The length of the wait in nanoseconds, which decides its slack: zero if not known, and any value
    /// above a second if it is longer than that.
    wait: u32,
}

impl Timer {
    /// A timer for `deadline` on the clock of `heap`.
    #[inline]
    pub fn new(heap: Arc<TimerHeap>, deadline: u64) -> Timer {
        let deadline = heap.clock.firing_time(deadline);
        Timer { deadline, heap, key: None, waker: WakerId::default(), wait: 0 }
    }

    /// Tells a timer that is not armed how long its wait is, which saves it a reading of the clock.
    #[inline]
    pub fn set_wait(&mut self, wait: Duration) {
        self.wait = if wait.as_secs() == 0 { wait.subsec_nanos() } else { u32::MAX };
    }

    #[inline]
    fn measure_wait(&mut self) -> u64 {
        if self.wait == 0 {
            self.wait = self.deadline.saturating_sub(self.heap.clock.now()).try_into().unwrap_or(u32::MAX);
        }
        self.wait.into()
    }

    /// Ready once the heap has been expired up to the deadline, or a paused clock has reached it.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<(), ShutDown>> {
        let paused_at = self.heap.clock.paused_at();
        let outcome = self.heap.outcome(self.deadline, paused_at);
        // If it fires after that look, it wakes the waker that it has.
        if outcome.is_ready() || (self.key.is_some() && self.waker == WakerId::of(waker)) {
            return outcome;
        }
        self.register(waker.clone(), paused_at)
    }

    #[inline]
    fn register(&mut self, waker: Waker, paused_at: Option<u64>) -> Poll<Result<(), ShutDown>> {
        let (wait, id) = (self.measure_wait(), WakerId::of(&waker));
        let (outcome, _dropped_outside_the_lock) = self.heap.change(|queue| {
            let outcome = self.heap.outcome(self.deadline, paused_at);
            if outcome.is_ready() {
                return (outcome, Some(waker));
            }
            let replaced = match self.key.as_ref().map(|key| queue.waker(key)) {
                Some(None) => return (Poll::Ready(Ok(())), Some(waker)),
                Some(Some(stored)) => Some(std::mem::replace(stored, waker)),
                None => {
                    self.key = Some(queue.insert(self.deadline, wait, waker));
                    None
                }
            };
            self.waker = id;
            (Poll::Pending, replaced)
        });
        outcome
    }

    /// Puts it in its heap, if it is not there, so that it fires even if nobody polls it. Returns whether
    /// the deadline is known to have passed instead.
    #[inline]
    pub fn arm(&mut self) -> bool {
        self.key.is_none() && self.poll(Waker::noop()) == Poll::Ready(Ok(()))
    }

    /// Whether it has been polled or armed, and has fired since.
    pub fn has_fired(&self) -> bool {
        self.key.as_ref().is_some_and(|key| self.heap.queue.lock().waker(key).is_none())
    }

    /// Moves the deadline. A task that waits for this timer goes on waiting for the new one. If that is
    /// known to have passed, this returns the task's waker, to be woken.
    #[must_use]
    pub fn reset(&mut self, deadline: u64) -> Option<Waker> {
        let deadline = self.heap.clock.firing_time(deadline);
        let before = std::mem::replace(&mut self.deadline, deadline);
        // A long wait that is made longer keeps its slack. Any other is measured again.
        if deadline < before || slack::limit(before, self.wait.into()).is_some() || self.key.is_none() {
            self.wait = 0;
        }
        let (key, paused_at) = (self.key.take()?, self.heap.clock.paused_at());
        // One whose old deadline has passed has almost always fired, and is measured when it is next armed.
        let has_passed = self.heap.outcome(before, paused_at).is_ready();
        let wait = if has_passed { 0 } else { self.measure_wait() };
        self.heap.change(|queue| {
            if queue.waker(&key).is_none() || self.heap.outcome(deadline, paused_at).is_ready() {
                self.wait = 0;
                return queue.remove(key);
            }
            queue.reschedule(&key, deadline, wait);
            self.key = Some(key);
            None
        })
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        if let Some(key) = self.key.take() {
            let _dropped_outside_the_lock = self.heap.change(|queue| queue.remove(key));
        }
    }
}
