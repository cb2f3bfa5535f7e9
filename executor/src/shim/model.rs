//! What the models share. They run the scheduler's own code under loom, which tries every order of its atomic operations.
//!
//! A lost wake-up leaves a thread waiting for ever, which loom reports as a deadlock.

use super::{AtomicUsize, Ordering::*, Steal};
use loom::thread;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// Three preemptions unless `LOOM_MAX_PREEMPTIONS` says otherwise.
pub(crate) fn model(f: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(f);
}

pub(crate) fn spawn<T: 'static, R: 'static>(
    shared: &Arc<T>,
    f: impl FnOnce(&T) -> R + 'static,
) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || f(&shared))
}

/// Stands in for crossbeam's queue, which loom cannot see into. It promises only release and acquire.
pub(crate) struct Injector<T> {
    entries: Mutex<VecDeque<T>>,
    len: AtomicUsize,
}

impl<T> Default for Injector<T> {
    fn default() -> Self {
        Injector { entries: Mutex::default(), len: AtomicUsize::new(0) }
    }
}

impl<T> Injector<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.len.load(Acquire) == 0
    }

    pub(crate) fn push(&self, entry: T) {
        self.entries.lock().unwrap().push_back(entry);
        self.len.fetch_add(1, Release);
    }

    pub(crate) fn steal(&self) -> Steal<T> {
        match self.len.fetch_update(Acquire, Acquire, |len| len.checked_sub(1)) {
            Ok(_) => Steal::Success(self.entries.lock().unwrap().pop_front().unwrap()),
            Err(_) => Steal::Empty,
        }
    }
}

/// Loom has no pair of fences with a free side, so a model takes the kernel at its word.
pub(crate) fn light() {
    super::fence(SeqCst);
}

pub(crate) fn heavy() -> bool {
    true
}
