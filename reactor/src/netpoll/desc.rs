//! Go's pollDesc: a descriptor's readiness, and the tasks that wait for it.
//!
//! An event sets its flags and then takes the lock; a task takes the lock and then looks at the flags a
//! last time. Whichever gets the lock second sees what the other did, so no wake-up is lost.

use std::collections::BTreeMap;
use std::mem;
use std::num::NonZeroU64;
use std::task::{Poll, Waker};

use gmp_lock::Lock;

use super::readiness::{Readiness, Snapshot, flag};

/// One of the two places that `poll_*` methods wait in. Each holds only the latest waker.
#[derive(Clone, Copy, Debug)]
pub enum Direction {
    /// Reading, receiving and accepting.
    Read,
    /// Writing and sending.
    Write,
}

/// Names a waiter in the queue. Ids rise, so waiters are woken in the order they came.
pub(super) type EntryId = NonZeroU64;

struct Entry {
    wanted: u8,
    waker: Waker,
}

#[derive(Default)]
struct Waiters {
    slots: [Option<Entry>; 2],
    /// The head of the queue, if it came when that was empty. A lone waiter then touches no other memory.
    first: Option<(EntryId, Entry)>,
    queue: BTreeMap<EntryId, Entry>,
    ids_given: u64,
}

impl Waiters {
    /// Returns the entry that `id` had.
    fn enqueue(&mut self, id: EntryId, entry: Entry) -> Option<Entry> {
        if self.first.as_ref().map_or(self.queue.is_empty(), |&(first, _)| first == id) {
            self.first.replace((id, entry)).map(|(_, old)| old)
        } else {
            self.queue.insert(id, entry)
        }
    }

    fn dequeue(&mut self, id: EntryId) -> Option<Entry> {
        match self.first.take_if(|&mut (first, _)| first == id) {
            Some((_, entry)) => Some(entry),
            None if self.queue.is_empty() => None,
            None => self.queue.remove(&id),
        }
    }
}

/// Aligned so that Ps serving neighbouring descriptors do not share a cache line.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct PollDesc {
    pub(super) readiness: Readiness,
    waiters: Lock<Waiters>,
}

impl PollDesc {
    /// Waits for any of `wanted` in the slot for `direction`.
    #[inline]
    pub(super) fn poll_slot(&self, direction: Direction, wanted: u8, waker: &Waker) -> Poll<Snapshot> {
        self.poll(wanted, waker, |waiters, entry| waiters.slots[direction as usize].replace(entry))
    }

    /// Waits for any of `wanted` in the queue. An id left in `entry_id` must be given to [`Self::cancel`].
    #[inline]
    pub(super) fn poll_queued(
        &self,
        entry_id: &mut Option<EntryId>,
        wanted: u8,
        waker: &Waker,
    ) -> Poll<Snapshot> {
        self.poll(wanted, waker, |waiters, entry| {
            let entry_id = entry_id.get_or_insert_with(|| {
                waiters.ids_given += 1;
                EntryId::MIN.saturating_add(waiters.ids_given)
            });
            waiters.enqueue(*entry_id, entry)
        })
    }

    #[inline]
    fn poll(
        &self,
        wanted: u8,
        waker: &Waker,
        store: impl FnOnce(&mut Waiters, Entry) -> Option<Entry>,
    ) -> Poll<Snapshot> {
        let seen = self.readiness.load();
        if seen.ends_wait(wanted) {
            return Poll::Ready(seen);
        }
        // Wakers are foreign code: they are cloned before the lock is taken and dropped after it.
        let entry = Entry { wanted, waker: waker.clone() };
        let mut waiters = self.waiters.lock();
        let seen = self.readiness.load();
        let (result, unused) = if seen.ends_wait(wanted) {
            (Poll::Ready(seen), Some(entry))
        } else {
            (Poll::Pending, store(&mut waiters, entry))
        };
        drop(waiters);
        drop(unused);
        result
    }

    pub(super) fn cancel(&self, entry_id: EntryId) {
        let entry = self.waiters.lock().dequeue(entry_id);
        drop(entry);
    }

    /// Records an event, and moves the wakers of those who wanted it to `ready`.
    pub(super) fn deliver(&self, generation: u32, flags: u8, ready: &mut Vec<Waker>) {
        // If the descriptor changes hands between these steps, its new tasks wake once for nothing.
        if self.readiness.set(generation, flags) {
            self.take_wakers(flags, ready);
        }
    }

    pub(super) fn shut_down(&self, ready: &mut Vec<Waker>) {
        self.readiness.shut_down();
        self.take_wakers(flag::SHUTDOWN, ready);
    }

    fn take_wakers(&self, flags: u8, ready: &mut Vec<Waker>) {
        let is_due = |entry: &mut Entry| (entry.wanted | flag::SHUTDOWN) & flags != 0;
        let mut waiters = self.waiters.lock();
        for slot in &mut waiters.slots {
            ready.extend(slot.take_if(is_due).map(|entry| entry.waker));
        }
        ready.extend(waiters.first.take_if(|(_, entry)| is_due(entry)).map(|(_, entry)| entry.waker));
        if waiters.queue.is_empty() {
            return;
        }
        waiters.queue.retain(|_, entry| {
            let due = is_due(entry);
            if due {
                ready.push(mem::replace(&mut entry.waker, Waker::noop().clone()));
            }
            !due
        });
    }

    pub(super) fn has_waiters(&self) -> bool {
        let waiters = self.waiters.lock();
        waiters.slots.iter().any(Option::is_some) || waiters.first.is_some() || !waiters.queue.is_empty()
    }

    /// Forgets the present descriptor and starts `generation`. Returns the wakers that were left behind,
    /// for the caller to drop.
    pub(super) fn reset(&self, generation: u32) -> impl Sized + use<> {
        self.readiness.reset(generation);
        mem::take(&mut *self.waiters.lock())
    }
}
