//! The armed timers of one P, in the order of their deadlines and of their limits.

use super::heap::{Heap, Key};
use super::postponed::Postponed;
use super::slack;
use std::sync::Arc;
use std::task::Waker;

/// What few timers have, and only while they are armed.
#[derive(Default)]
struct Note {
    /// A short timer's key in `limits`.
    limit: Option<Key>,
    postponed: Option<Arc<Postponed>>,
}

/// The [`slack::limit`] of each timer that has one. Long timers have none, and pay only for reading `first`.
struct Limits {
    heap: Heap<()>,
    first: u64,
}

impl Limits {
    #[inline(never)]
    fn insert(&mut self, limit: u64) -> Key {
        self.first = self.first.min(limit);
        self.heap.insert(limit, ())
    }

    #[inline(never)]
    fn remove(&mut self, key: Key) {
        self.heap.remove(key);
        self.first = self.heap.earliest();
    }
}

pub(super) struct Queue {
    deadlines: Heap<Waker, Note>,
    limits: Limits,
}

impl Queue {
    pub(super) fn new() -> Queue {
        Queue { deadlines: Heap::new(), limits: Limits { heap: Heap::new(), first: u64::MAX } }
    }

    pub(super) fn len(&self) -> usize {
        self.deadlines.len()
    }

    /// The first deadline and the first limit. Either may be `u64::MAX`.
    #[inline]
    pub(super) fn firsts(&self) -> (u64, u64) {
        (self.deadlines.earliest(), self.limits.first)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, deadline: u64, wait: u64, waker: Waker) -> Key {
        let key = self.deadlines.insert(deadline, waker);
        if let Some(limit) = slack::limit(deadline, wait) {
            self.deadlines.note(&key).limit = Some(self.limits.insert(limit));
        }
        key
    }

    /// None once the timer has been popped.
    #[inline]
    pub(super) fn waker(&mut self, key: &Key) -> Option<&mut Waker> {
        self.deadlines.value(key)
    }

    /// Gives a timer that has not been popped a new deadline. Only a long one may be `postponed`.
    pub(super) fn reschedule(
        &mut self,
        key: &Key,
        deadline: u64,
        wait: u64,
        postponed: Option<Arc<Postponed>>,
    ) {
        self.clear_note(key);
        let note = self.deadlines.note(key);
        note.limit = slack::limit(deadline, wait).map(|limit| self.limits.insert(limit));
        note.postponed = postponed.inspect(|postponed| postponed.file(deadline));
        self.deadlines.reschedule(key, deadline);
    }

    /// Takes the waker of the earliest timer, if that is due. Its key stays valid.
    pub(super) fn pop(&mut self, now: u64) -> Option<Waker> {
        loop {
            let (key, filed) = self.deadlines.due(now)?;
            match self.deadlines.note(&key).postponed.as_ref().map(|postponed| postponed.deadline()) {
                Some(deadline) if deadline > filed => self.deadlines.reschedule(&key, deadline),
                _ => {
                    self.clear_note(&key);
                    return self.deadlines.pop(now);
                }
            }
        }
    }

    /// Returns the waker, unless the timer has been popped.
    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<Waker> {
        self.clear_note(&key);
        self.deadlines.remove(key)
    }

    #[inline]
    fn clear_note(&mut self, key: &Key) {
        let note = self.deadlines.note(key);
        if let Some(limit) = note.limit.take() {
            self.limits.remove(limit);
        }
        note.postponed = None;
    }
}
