//! Where an idle M sleeps.

use crate::shim::{Condvar, Mutex, lock, wait_on};
use std::time::{Duration, Instant};

/// Holds one order. Only whoever has taken the M off an idle list may post, so there is always room.
pub(crate) struct Mailbox<T> {
    order: Mutex<Option<T>>,
    posted: Condvar,
}

impl<T> Mailbox<T> {
    pub(crate) fn new() -> Mailbox<T> {
        Mailbox { order: Mutex::new(None), posted: Condvar::new() }
    }

    pub(crate) fn post(&self, order: T) {
        *lock(&self.order) = Some(order);
        self.posted.notify_one();
    }

    pub(crate) fn receive_within(&self, timeout: Option<Duration>) -> Option<T> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let mut order = lock(&self.order);
        while order.is_none() {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                break;
            }
            order = wait_on(&self.posted, order, left);
        }
        order.take()
    }

    pub(crate) fn receive(&self) -> T {
        self.receive_within(None).expect("there is no timeout")
    }
}
