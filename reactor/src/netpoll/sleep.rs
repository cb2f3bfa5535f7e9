//! How the poller goes to sleep without missing a reason to stay awake.
//!
//! The poller writes `until` and then reads its reasons: the interrupt flag and the earliest timer. Anyone
//! else writes a reason and then reads `until`. With a fence in the middle of each, at least one side sees
//! the other: either the poller allows for the reason, or the other thread knows to shorten its sleep.
//!
//! An interrupt lives in the flag, and the kernel is only told while the poller sleeps. So a non-blocking
//! poll, which cannot run during a sleep, has nothing of the sleeper's to swallow.

use crate::shim::Mutex;
use crate::shim::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use crate::shim::atomic::{AtomicBool, AtomicU64, fence};

pub(super) const NEVER: u64 = u64::MAX;
const AWAKE: u64 = 0;

#[derive(Default)]
pub(super) struct Sleep {
    /// [`AWAKE`], or the time by which the sleeper will return. It only falls during one sleep.
    until: AtomicU64,
    interrupted: AtomicBool,
    /// The time for which the alarm was last set. Holding it from lowering `until` to setting the alarm
    /// keeps a later deadline from overwriting an earlier one.
    alarm: Mutex<u64>,
}

impl Sleep {
    /// Announces a sleep. Returns its deadline, which is zero if there has been an interrupt.
    pub(super) fn begin(&self, deadline: impl FnOnce() -> u64) -> u64 {
        self.until.swap(NEVER, Relaxed);
        // Partner of the fences in `interrupt` and `would_oversleep`.
        fence(SeqCst);
        let deadline = deadline();
        if self.interrupted.load(Relaxed) { 0 } else { deadline }
    }

    /// Ends the sleep, and with it any interrupt so far. The caller sees what the interrupters wrote.
    pub(super) fn end(&self) {
        self.until.swap(AWAKE, Relaxed);
        self.interrupted.swap(false, AcqRel);
    }

    #[inline]
    pub(super) fn is_asleep(&self) -> bool {
        self.until.load(Relaxed) != AWAKE
    }

    /// Ends this sleep or the next. Returns whether the caller must wake the sleeper through the kernel.
    #[must_use]
    pub(super) fn interrupt(&self) -> bool {
        if self.interrupted.swap(true, AcqRel) {
            return false;
        }
        // Partner of the fence in `begin`.
        fence(SeqCst);
        self.is_asleep()
    }

    /// Whether a sleeper may have missed `deadline`, which the caller has already published.
    #[inline]
    pub(super) fn would_oversleep(&self, deadline: u64) -> bool {
        // Partner of the fence in `begin`.
        fence(SeqCst);
        self.until.load(Relaxed) > deadline
    }

    /// Calls `set_alarm` if there is a sleep that would otherwise last beyond `deadline`.
    pub(super) fn shorten(&self, deadline: u64, set_alarm: impl FnOnce(&mut u64)) {
        let deadline = deadline.max(AWAKE + 1);
        let mut alarm = self.alarm.lock();
        if self.until.fetch_min(deadline, Relaxed) > deadline {
            set_alarm(&mut alarm);
        }
    }
}
