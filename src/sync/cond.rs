//! Go's `sync.Cond`.

use super::MutexGuard;
use super::wait_queue::{Cancelled, Ticket, WaitQueue};
use crate::Wait;
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::Lock;
use std::fmt;
use std::future::poll_fn;
use std::task::Waker;

/// A condition variable for a [`Mutex`](super::Mutex). Waiters wake in the order in which they came, and only when
/// they are notified.
///
/// ```
/// use gmp::sync::{Cond, Mutex};
///
/// # #[gmp::main] fn main() {
/// let (jobs, arrived) = (Mutex::new(Vec::new()), Cond::new());
/// gmp::scope(|s| {
///     s.go(|| {
///         jobs.blocking_lock().push("job");
///         arrived.notify_one();
///     });
///     let mut jobs = arrived.wait_while(jobs.blocking_lock(), |jobs| jobs.is_empty());
///     assert_eq!(jobs.pop(), Some("job"));
/// });
/// # }
/// ```
#[derive(Default)]
pub struct Cond {
    /// Each entry says whether `notify_one` has served it.
    waiters: Lock<WaitQueue<bool>>,
}

impl Cond {
    /// One with no waiters.
    pub const fn new() -> Cond {
        Cond { waiters: Lock::new(WaitQueue::new()) }
    }

    /// Go's `Signal`: wakes the first waiter, if there is one.
    pub fn notify_one(&self) {
        self.waiters.with(|waiters, wakeups| waiters.serve_front(wakeups).map(|alone| *alone = true));
    }

    /// Go's `Broadcast`: wakes every waiter.
    pub fn notify_all(&self) {
        self.waiters.with(WaitQueue::serve_all);
    }

    /// Unlocks the mutex, parks the goroutine or blocks the thread until it is notified, and locks the mutex again.
    pub fn wait<'a, T: ?Sized>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.notified(guard).wait()
    }

    /// Calls [`wait`](Self::wait) for as long as `condition` holds.
    pub fn wait_while<'a, T: ?Sized>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        while condition(&mut guard) {
            guard = self.wait(guard);
        }
        guard
    }

    /// [`wait`](Self::wait) as a future, for async code, a select or a deadline. Cancelling it leaves the mutex
    /// unlocked, and passes on a [`notify_one`](Self::notify_one) that it has had.
    pub async fn notified<'a, T: ?Sized>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        let mutex = MutexGuard::mutex(&guard);
        let ticket = Some(self.waiters.lock().push(Waker::noop(), false));
        let mut place = Place { cond: self, ticket, owes: false };
        drop(guard);
        place.owes = poll_fn(|cx| {
            poll_op(cx, WaitReason::Cond, |cx| {
                self.waiters.with(|waiters, wakeups| waiters.poll(&mut place.ticket, cx.waker(), wakeups))
            })
        })
        .await;
        let guard = mutex.lock().await;
        place.owes = false;
        guard
    }
}

/// A waiter, until it has the mutex again.
struct Place<'a> {
    cond: &'a Cond,
    ticket: Option<Ticket>,
    /// Whether it has taken a notification that was meant for one.
    owes: bool,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let left = self
            .ticket
            .take()
            .map(|ticket| self.cond.waiters.with(|waiters, wakeups| waiters.cancel(ticket, wakeups)));
        if self.owes || matches!(left, Some(Cancelled::Served(true))) {
            self.cond.notify_one();
        }
    }
}

impl fmt::Debug for Cond {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cond").finish_non_exhaustive()
    }
}
