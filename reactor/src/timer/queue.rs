//! The armed timers of one P, in the order of their deadlines and of their limits.

use super::heap::{Heap, Key};
use super::postponed::Postponed;
use super::slack;
use std::sync::Arc;
use std::task::Waker;

struct Entry {
    waker: Waker,
    extra: Option<Extra>,
}

/// What few timers have.
enum Extra {
    /// A short timer's key in `limits`.
    Limit(Key),
    Postponed(Arc<Postponed>),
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
    fn forget(&mut self, extra: Extra) {
        if let Extra::Limit(key) = extra {
            self.heap.remove(key);
            self.first = self.heap.earliest();
        }
    }
}

pub(super) struct Queue {
    deadlines: Heap<Entry>,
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
        let extra = slack::limit(deadline, wait).map(|limit| Extra::Limit(self.limits.insert(limit)));
        self.deadlines.insert(deadline, Entry { waker, extra })
    }

    /// None once the timer has been popped.
    #[inline]
    pub(super) fn waker(&mut self, key: &Key) -> Option<&mut Waker> {
        self.deadlines.value(key).map(|entry| &mut entry.waker)
    }

    /// Gives a timer that has not been popped a new deadline. Only a long one may be `postponed`.
    pub(super) fn reschedule(
        &mut self,
        key: &Key,
        deadline: u64,
        wait: u64,
        postponed: Option<Arc<Postponed>>,
    ) {
        let entry = self.deadlines.value(key).expect("the timer is armed");
        if let Some(extra) = entry.extra.take() {
            self.limits.forget(extra);
        }
        entry.extra = match slack::limit(deadline, wait) {
            Some(limit) => Some(Extra::Limit(self.limits.insert(limit))),
            None => postponed.inspect(|postponed| postponed.file(deadline)).map(Extra::Postponed),
        };
        self.deadlines.reschedule(key, deadline);
    }

    /// Takes the waker of the earliest timer, if that is due. Its key stays valid.
    pub(super) fn pop(&mut self, now: u64) -> Option<Waker> {
        while let Some((key, filed)) = self.deadlines.due(now)
            && let Some(Entry { extra: Some(Extra::Postponed(postponed)), .. }) = self.deadlines.value(&key)
            && let deadline = postponed.deadline()
            && deadline > filed
        {
            self.deadlines.reschedule(&key, deadline);
        }
        self.deadlines.pop(now).map(|entry| self.disarm(entry))
    }

    /// Returns the waker, unless the timer has been popped.
    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<Waker> {
        self.deadlines.remove(key).map(|entry| self.disarm(entry))
    }

    #[inline]
    fn disarm(&mut self, entry: Entry) -> Waker {
        if let Some(extra) = entry.extra {
            self.limits.forget(extra);
        }
        entry.waker
    }
}
