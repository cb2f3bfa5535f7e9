//! What a P has done so far.

use crate::task::Counter;
use gmp_reactor::nanotime;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// What a P has done so far. But for `add_busy`, only the P's holder writes it.
pub struct PMetrics {
    /// Odd while the P is idle.
    transitions: Counter,
    busy: Counter,
    busy_since: AtomicU64,
    /// The CPU time of tasks that ran in its name, but without it.
    busy_elsewhere: AtomicU64,
}

impl PMetrics {
    pub(super) fn new() -> PMetrics {
        let (transitions, busy, busy_elsewhere) = Default::default();
        PMetrics { transitions, busy, busy_since: nanotime().into(), busy_elsewhere }
    }

    /// How often the P has gone idle or left idle. Odd while it is idle.
    pub fn transitions(&self) -> u64 {
        self.transitions.get()
    }

    /// The time that the P has not been idle, up to its last round, and its share of what slow tasks computed.
    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.busy.get() + self.busy_elsewhere.load(Relaxed))
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.transitions() % 2 == 1
    }

    pub(crate) fn account(&self, now: u64) {
        self.busy.add(now.saturating_sub(self.busy_since.load(Relaxed)));
        self.start_busy(now);
    }

    pub(crate) fn add_busy(&self, time: u64) {
        self.busy_elsewhere.fetch_add(time, Relaxed);
    }

    pub(crate) fn start_busy(&self, now: u64) {
        self.busy_since.store(now, Relaxed);
    }

    pub(crate) fn set_idle(&self, idle: bool, now: u64) {
        if idle == self.is_idle() {
            return;
        }
        if idle {
            self.account(now)
        } else {
            self.start_busy(now)
        }
        self.transitions.add(1);
    }
}
