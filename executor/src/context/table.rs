//! Something for each P.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::*};

/// A list that only grows. Its entries never move, so any thread may look at any of them without a lock.
pub(crate) struct Table<T> {
    entries: Box<[OnceLock<T>]>,
    len: AtomicUsize,
}

impl<T> Table<T> {
    pub(crate) fn with_capacity(capacity: usize) -> Table<T> {
        Table { entries: (0..capacity).map(|_| OnceLock::new()).collect(), len: 0.into() }
    }

    /// For one thread at a time.
    pub(crate) fn push(&self, entry: T) {
        let index = self.len();
        assert!(self.entries[index].set(entry).is_ok(), "two threads have pushed at once");
        self.len.store(index + 1, Release);
    }

    pub(crate) fn len(&self) -> usize {
        self.len.load(Acquire)
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.entries.get(index)?.get()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries[..self.len()].iter().map(|entry| entry.get().expect("counted after it was set"))
    }
}
