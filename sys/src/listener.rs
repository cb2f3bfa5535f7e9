//! From an event of the system's to the tasks that wait. A listener is ready when the count of events is not
//! the one it last saw.
#![cfg_attr(not(any(unix, windows)), allow(dead_code, reason = "nothing is counted there"))]

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use crate::lock;

/// The events of one kind, and who waits for the next.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    count: AtomicU64,
    /// By listener: the count that it saw, and its waker.
    waiting: Mutex<BTreeMap<u64, (u64, Waker)>>,
}

impl Tally {
    /// Safe in a signal handler.
    pub(crate) fn count(&self) {
        self.count.fetch_add(1, SeqCst);
    }

    /// Wakes those who have not seen all that has been counted.
    pub(crate) fn wake(&self) {
        let mut waiting = lock(&self.waiting);
        let count = self.count.load(SeqCst);
        let (due, rest) =
            std::mem::take(&mut *waiting).into_iter().partition(|(_, (seen, _))| *seen != count);
        *waiting = rest;
        drop(waiting);
        for (_, waker) in BTreeMap::into_values(due) {
            drop(catch_unwind(AssertUnwindSafe(|| waker.wake())));
        }
    }

    pub(crate) fn listen(self: Arc<Self>) -> Listener {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Listener { seen: self.count.load(SeqCst), id: NEXT_ID.fetch_add(1, Relaxed), tally: self }
    }
}

/// Hears of each event of one kind from its creation on.
#[derive(Debug)]
pub struct Listener {
    tally: Arc<Tally>,
    id: u64,
    seen: u64,
}

impl Listener {
    /// Ready if there has been an event since this was last ready.
    pub fn poll(&mut self, waker: &Waker) -> Poll<()> {
        // Wakers are cloned and dropped outside the lock: either may run any code.
        let waker = waker.clone();
        let mut waiting = lock(&self.tally.waiting);
        let count = self.tally.count.load(SeqCst);
        if std::mem::replace(&mut self.seen, count) != count {
            return Poll::Ready(());
        }
        let _displaced = waiting.insert(self.id, (count, waker));
        drop(waiting);
        Poll::Pending
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _waker = lock(&self.tally.waiting).remove(&self.id);
    }
}
