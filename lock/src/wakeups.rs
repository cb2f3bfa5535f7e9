//! Wakers that wait for a lock to be released.

use std::task::Waker;

/// Wakers on their way out of a critical section. Waking or dropping one may run any code, even code
/// that takes the same lock.
#[derive(Default)]
pub struct Wakeups {
    first: Option<Waker>,
    #[expect(clippy::box_collection, reason = "one word to set up and test in every critical section")]
    rest: Option<Box<Vec<Waker>>>,
    stale: Option<Waker>,
}

impl Wakeups {
    /// Wakes `waker` after the lock is released.
    #[inline]
    pub fn wake(&mut self, waker: Waker) {
        match self.first {
            None => self.first = Some(waker),
            Some(_) => self.wake_another(waker),
        }
    }

    #[cold]
    fn wake_another(&mut self, waker: Waker) {
        self.rest.get_or_insert_default().push(waker);
    }

    /// Drops `waker` after the lock is released. From the second on they are woken, which is harmless.
    #[inline]
    pub fn discard(&mut self, waker: Waker) {
        match self.stale {
            None => self.stale = Some(waker),
            Some(_) => self.wake(waker),
        }
    }

    /// Empties `slot`, and wakes what was in it.
    #[inline]
    pub fn wake_slot(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.wake(waker);
        }
    }

    /// Empties `slot`, and discards what was in it.
    #[inline]
    pub fn clear_slot(&mut self, slot: &mut Option<Waker>) {
        if let Some(waker) = slot.take() {
            self.discard(waker);
        }
    }

    /// Makes `slot` wake the same task as `waker`.
    #[inline]
    pub fn register(&mut self, slot: &mut Option<Waker>, waker: &Waker) {
        if !slot.as_ref().is_some_and(|stored| stored.will_wake(waker)) {
            if let Some(stale) = slot.replace(waker.clone()) {
                self.discard(stale);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn run(self) {
        match (self.first, self.rest) {
            (first, Some(rest)) => wake_all(first, *rest),
            (Some(only), None) => only.wake(),
            (None, None) => {}
        }
    }
}

/// One waker that panics does not cost the others their wake-up.
#[cold]
fn wake_all(first: Option<Waker>, rest: Vec<Waker>) {
    let mut panic = None;
    for waker in first.into_iter().chain(rest) {
        let outcome = std::panic::catch_unwind(|| waker.wake());
        panic = panic.or(outcome.err());
    }
    if let Some(payload) = panic {
        std::panic::resume_unwind(payload);
    }
}
