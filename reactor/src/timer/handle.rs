//! One timer, as its owner sees it.

use super::heap::Key;
use super::postponed::{Postponed, is_near};
use super::{ShutDown, TimerHeap, slack};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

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
    pub(super) deadline: u64,
    key: Option<Key>,
    /// The waker in the heap, while it is armed.
    waker: WakerId,
    /// The length of the wait in nanoseconds, which decides its slack: zero if not known, and any value
    /// above a second if it is longer than that.
    wait: u32,
    /// Shared with the heap, while it has a key and its deadline is being pushed back in small steps.
    postponed: Option<Arc<Postponed>>,
}

impl Timer {
    /// A timer for `deadline` on the clock of `heap`.
    #[inline]
    pub fn new(heap: Arc<TimerHeap>, deadline: u64) -> Timer {
        let mut timer = Timer::unset(heap);
        timer.set_deadline(deadline);
        timer
    }

    /// One whose deadline is yet to be given.
    #[inline]
    pub fn unset(heap: Arc<TimerHeap>) -> Timer {
        Timer { deadline: 0, heap, key: None, waker: WakerId::default(), wait: 0, postponed: None }
    }

    /// For a timer that has never been armed.
    #[inline]
    pub fn set_deadline(&mut self, deadline: u64) {
        self.deadline = self.heap.clock.firing_time(deadline);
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
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<(), ShutDown>> {
        let paused_at = self.heap.clock.paused_at();
        if self.key.is_some() {
            let filed = self.postponed.as_ref().map_or(self.deadline, |postponed| postponed.filed());
            match self.heap.outcome(filed, paused_at) {
                // If it fires after that look, it wakes the waker that it has.
                Poll::Pending if self.waker == WakerId::of(waker) => return Poll::Pending,
                Poll::Ready(outcome) if filed == self.deadline => return Poll::Ready(outcome),
                _ => return self.register_again(waker, paused_at),
            }
        }
        self.register(waker, paused_at)
    }

    /// For a timer without a key.
    #[inline(always)]
    fn register(&mut self, waker: &Waker, paused_at: Option<u64>) -> Poll<Result<(), ShutDown>> {
        // Wakers are cloned and dropped outside the lock.
        let (wait, waker) = (self.measure_wait(), waker.clone());
        self.waker = WakerId::of(&waker);
        let unused = self.heap.change(|queue| match self.heap.outcome(self.deadline, paused_at) {
            Poll::Ready(outcome) => Some((outcome, waker)),
            Poll::Pending => {
                self.key = Some(queue.insert(self.deadline, wait, waker));
                None
            }
        });
        unused.map_or(Poll::Pending, |(outcome, _)| Poll::Ready(outcome))
    }

    /// For a timer that has another waker, or that the heap has reached since it was postponed.
    fn register_again(&mut self, waker: &Waker, paused_at: Option<u64>) -> Poll<Result<(), ShutDown>> {
        let (wait, waker) = (self.measure_wait(), waker.clone());
        let (id, postponed) = (WakerId::of(&waker), self.postponed.is_some());
        let (outcome, _dropped_outside_the_lock) = self.heap.change(|queue| {
            let outcome = self.heap.outcome(self.deadline, paused_at);
            if outcome.is_ready() {
                return (outcome, Some(waker));
            }
            self.waker = id;
            let key = self.key.take().expect("the caller has seen a key");
            if let Some(stored) = if postponed { None } else { queue.waker(&key) } {
                self.key = Some(key);
                return (outcome, Some(std::mem::replace(stored, waker)));
            }
            let replaced = queue.remove(key);
            (self.key, self.postponed) = (Some(queue.insert(self.deadline, wait, waker)), None);
            (outcome, replaced)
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
    #[inline]
    pub fn has_fired(&self) -> bool {
        self.key.as_ref().is_some_and(|key| self.heap.queue.lock().waker(key).is_none())
            && (self.postponed.is_none() || self.deadline <= self.heap.clock.now())
    }

    /// Moves the deadline. A task that waits for this timer goes on waiting for the new one. If that is
    /// known to have passed, this returns the task's waker, to be woken.
    #[inline]
    #[must_use]
    pub fn reset(&mut self, deadline: u64) -> Option<Waker> {
        let can_wait = |postponed: &&Arc<Postponed>| {
            deadline >= self.deadline
                && is_near(postponed.filed(), deadline, self.wait.into())
                && !self.heap.clock.is_paused()
                && self.heap.outcome(postponed.filed(), None).is_pending()
        };
        if let Some(postponed) = self.postponed.as_ref().filter(can_wait) {
            postponed.postpone(deadline);
            self.deadline = deadline;
            return None;
        }
        self.reschedule(self.heap.clock.firing_time(deadline))
    }

    fn reschedule(&mut self, deadline: u64) -> Option<Waker> {
        let (before, postponed) = (std::mem::replace(&mut self.deadline, deadline), self.postponed.take());
        let (known_wait, paused_at) = (std::mem::take(&mut self.wait), self.heap.clock.paused_at());
        let key = self.key.take()?;
        let (mut wait, mut next) = (0, None);
        // One whose old deadline has passed has almost always fired, and is measured when it is next armed.
        if self.heap.outcome(before, paused_at).is_pending() {
            // A long wait that is made longer keeps its slack. Any other is measured again.
            if deadline >= before && slack::limit(before, known_wait.into()).is_none() {
                self.wait = known_wait;
                next = (paused_at.is_none() && is_near(before, deadline, known_wait.into()))
                    .then(|| postponed.unwrap_or_else(|| Arc::new(Postponed::new())));
            }
            wait = self.measure_wait();
        }
        self.heap.change(|queue| {
            if queue.waker(&key).is_none() || self.heap.outcome(deadline, paused_at).is_ready() {
                self.wait = 0;
                return queue.remove(key);
            }
            queue.reschedule(&key, deadline, wait, next.clone());
            (self.key, self.postponed) = (Some(key), next);
            None
        })
    }
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        if let Some(key) = self.key.take() {
            let _dropped_outside_the_lock = self.heap.take_out(|queue| queue.remove(key));
        }
    }
}
