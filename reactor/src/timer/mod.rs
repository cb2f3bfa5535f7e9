//! Timers: a locked heap for each P, which any thread may use, with nanosecond deadlines.

mod heap;
#[cfg(all(gmp_loom, test))]
mod loom_models;

use crate::shim::atomic::{AtomicU64, Ordering::*};
use crate::{Clock, Lock, Netpoller};
use heap::{Heap, Key};
use std::sync::Arc;
use std::task::{Poll, Waker};

/// The timers of one P. It is aligned so that its reference count shares no line with another P's.
#[repr(align(128))]
pub struct TimerHeap {
    state: Lock<State>,
    /// The first deadline, readable without the lock. Written under it.
    earliest: AtomicU64,
    clock: Arc<Clock>,
    poller: Arc<Netpoller>,
}

struct State {
    heap: Heap<Waker>,
    /// The latest time given to `expire`.
    expired_to: u64,
    shut_down: bool,
}

impl TimerHeap {
    /// An empty heap on `clock`, which keeps `poller` from sleeping through its timers.
    pub fn new(clock: Arc<Clock>, poller: Arc<Netpoller>) -> Arc<TimerHeap> {
        let state = Lock::new(State { heap: Heap::new(), expired_to: 0, shut_down: false });
        Arc::new(TimerHeap { state, earliest: AtomicU64::new(u64::MAX), clock, poller })
    }

    /// The first deadline, or `u64::MAX`.
    #[inline]
    pub fn earliest(&self) -> u64 {
        self.earliest.load(Acquire)
    }

    /// How many timers are armed.
    pub fn len(&self) -> usize {
        self.state.lock().heap.len()
    }

    /// Whether no timer is armed.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds to `ready` the wakers of the timers that are due at `now`, earliest first.
    pub fn expire(&self, now: u64, ready: &mut Vec<Waker>) {
        self.change(|state| {
            state.expired_to = state.expired_to.max(now);
            ready.extend(std::iter::from_fn(|| state.heap.pop(now)));
        });
    }

    /// Adds every timer's waker to `ready`. From now on all timers report [`ShutDown`].
    pub fn shutdown(&self, ready: &mut Vec<Waker>) {
        self.change(|state| {
            state.shut_down = true;
            ready.extend(std::iter::from_fn(|| state.heap.pop(u64::MAX)));
        });
    }

    /// Runs `f` under the lock, and publishes what it did to the first deadline.
    #[inline]
    fn change<R>(&self, f: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = f(&mut state);
        let (before, after) = (self.earliest.load(Relaxed), state.heap.earliest());
        if after != before {
            self.earliest.store(after, Release);
        }
        drop(state);
        if after < before {
            self.poller.wake_by(self.clock.to_real(after));
        }
        result
    }
}

/// The timer's runtime has shut down.
#[derive(Debug, PartialEq, Eq)]
pub struct ShutDown;

/// One deadline. It enters its heap when it is first polled, and leaves when it is dropped.
pub struct Timer {
    heap: Arc<TimerHeap>,
    deadline: u64,
    key: Option<Key>,
}

impl Timer {
    /// A timer for `deadline` on the clock of `heap`.
    #[inline]
    pub fn new(heap: Arc<TimerHeap>, deadline: u64) -> Timer {
        Timer { deadline: heap.clock.firing_time(deadline), heap, key: None }
    }

    /// Ready once the heap has been expired up to the deadline, or a paused clock has reached it. It
    /// does not read the real time.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<(), ShutDown>> {
        // Wakers are cloned and dropped outside the lock, so finding a different one takes two visits.
        let mut spare = self.key.is_none().then(|| waker.clone());
        let paused_at = self.heap.clock.paused_at();
        loop {
            let poll = self.heap.change(|state| {
                if state.shut_down {
                    return Some(Poll::Ready(Err(ShutDown)));
                }
                if self.deadline <= paused_at.unwrap_or(state.expired_to) {
                    return Some(Poll::Ready(Ok(())));
                }
                match self.key.as_ref().map(|key| state.heap.value(key)) {
                    None => self.key = Some(state.heap.insert(self.deadline, spare.take()?)),
                    Some(None) => return Some(Poll::Ready(Ok(()))),
                    Some(Some(stored)) if stored.will_wake(waker) => {}
                    Some(Some(stored)) => std::mem::swap(stored, spare.as_mut()?),
                }
                Some(Poll::Pending)
            });
            match poll {
                Some(poll) => return poll,
                None => spare = Some(waker.clone()),
            }
        }
    }

    /// Whether it has been polled, and has fired since.
    pub fn has_fired(&self) -> bool {
        self.key.as_ref().is_some_and(|key| self.heap.state.lock().heap.value(key).is_none())
    }

    /// Moves the deadline. A task that waits for this timer goes on waiting for the new one. If that is
    /// known to have passed, this returns the task's waker, to be woken.
    #[must_use]
    pub fn reset(&mut self, deadline: u64) -> Option<Waker> {
        let deadline = self.heap.clock.firing_time(deadline);
        self.deadline = deadline;
        let (key, paused_at) = (self.key.take()?, self.heap.clock.paused_at());
        self.heap.change(|state| {
            if state.heap.value(&key).is_none() || deadline <= paused_at.unwrap_or(state.expired_to) {
                return state.heap.remove(key);
            }
            state.heap.reschedule(&key, deadline);
            self.key = Some(key);
            None
        })
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        if let Some(key) = self.key.take() {
            let _dropped_outside_the_lock = self.heap.change(|state| state.heap.remove(key));
        }
    }
}
