//! The armed timers of one P, in the order of their deadlines and of their limits.

use super::heap::{Heap, Key};
use super::slack;
use std::task::Waker;

struct Entry {
    waker: Waker,
    /// Its key in `limits`, if it is short.
    limit: Option<Key>,
}

pub(super) struct Queue {
    deadlines: Heap<Entry>,
    /// The [`slack::limit`] of each timer that has one.
    limits: Heap<()>,
}

impl Queue {
    pub(super) fn new() -> Queue {
        Queue { deadlines: Heap::new(), limits: Heap::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.deadlines.len()
    }

    /// The first deadline and the first limit. Either may be `u64::MAX`.
    #[inline]
    pub(super) fn firsts(&self) -> (u64, u64) {
        (self.deadlines.earliest(), if self.limits.len() == 0 { u64::MAX } else { self.limits.earliest() })
    }

    #[inline]
    pub(super) fn insert(&mut self, deadline: u64, wait: u64, waker: Waker) -> Key {
        let limit = slack::limit(deadline, wait).map(|limit| self.limits.insert(limit, ()));
        self.deadlines.insert(deadline, Entry { waker, limit })
    }

    /// None once the timer has been popped.
    #[inline]
    pub(super) fn waker(&mut self, key: &Key) -> Option<&mut Waker> {
        self.deadlines.value(key).map(|entry| &mut entry.waker)
    }

    /// Gives a timer that has not been popped a new deadline.
    #[inline]
    pub(super) fn reschedule(&mut self, key: &Key, deadline: u64, wait: u64) {
        let entry = self.deadlines.value(key).expect("the timer is armed");
        if let Some(limit) = entry.limit.take() {
            self.limits.remove(limit);
        }
        entry.limit = slack::limit(deadline, wait).map(|limit| self.limits.insert(limit, ()));
        self.deadlines.reschedule(key, deadline);
    }

    /// Takes the waker of the earliest timer, if that is due. Its key stays valid.
    pub(super) fn pop(&mut self, now: u64) -> Option<Waker> {
        self.deadlines.pop(now).map(|entry| self.disarm(entry))
    }

    /// Returns the waker, unless the timer has been popped.
    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<Waker> {
        self.deadlines.remove(key).map(|entry| self.disarm(entry))
    }

    #[inline]
    fn disarm(&mut self, entry: Entry) -> Waker {
        if let Some(limit) = entry.limit {
            self.limits.remove(limit);
        }
        entry.waker
    }
}
