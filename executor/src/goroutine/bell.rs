//! Where a plain thread waits for a future.
//!
//! A thread that talks with a task would sleep for each answer, and so would the task's M for each question. If
//! the thread spins instead, its next question comes before that M has gone to sleep. So it spins while
//! answers come sooner than a sleep would pay for, and otherwise tries only now and then.

use crate::units::MICROSECOND;
use crossbeam_utils::sync::{Parker, Unparker};
use gmp_reactor::nanotime;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

/// About the CPU time that a sleep and its wake-up take.
const SLEEP_COST: u64 = 6 * MICROSECOND;
/// Long enough for an M that was asleep to answer.
const LONGEST_SPIN: u64 = 60 * MICROSECOND;

pub(super) struct Bell {
    parker: Parker,
    rope: Arc<Rope>,
}

struct Rope {
    unparker: Unparker,
    /// Only a hint: the parker orders the wake.
    pulled: AtomicBool,
}

impl Wake for Rope {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.unparker.unpark();
        self.pulled.store(true, Relaxed);
    }
}

impl Bell {
    pub(super) fn new() -> Bell {
        let parker = Parker::new();
        Bell { rope: Arc::new(Rope { unparker: parker.unparker().clone(), pulled: false.into() }), parker }
    }

    pub(super) fn waker(&self) -> Waker {
        self.rope.clone().into()
    }

    /// Returns once the waker has been woken. Spinning is of use only if there is `another_cpu` to answer on.
    pub(super) fn wait(&self, another_cpu: bool) {
        thread_local!(static LUCK: Cell<Luck> = const { Cell::new(Luck::NEW) });
        if another_cpu {
            LUCK.set(LUCK.get().after(|| self.spin()));
        }
        self.parker.park();
        self.rope.pulled.store(false, Relaxed);
    }

    /// Returns how long it took.
    fn spin(&self) -> u64 {
        let began = nanotime();
        loop {
            let spun = nanotime() - began;
            if spun >= LONGEST_SPIN || self.rope.pulled.load(Relaxed) {
                return spun;
            }
            std::hint::spin_loop();
        }
    }
}

/// How a thread's spins have gone.
#[derive(Clone, Copy)]
struct Luck {
    /// Waits to go until the next.
    skips: u16,
    /// How many in a row have not paid.
    misses: u8,
}

impl Luck {
    const NEW: Luck = Luck { skips: 16, misses: 0 };

    /// One wait, which calls `spin` or not. Spins come in pairs, since the first may find the other side asleep.
    fn after(self, spin: impl FnOnce() -> u64) -> Luck {
        if self.skips > 0 {
            return Luck { skips: self.skips - 1, ..self };
        }
        if spin() <= SLEEP_COST {
            return Luck { skips: 0, misses: self.misses.saturating_sub(2) & !1 };
        }
        let misses = if self.misses == 16 { 15 } else { self.misses + 1 };
        Luck { skips: if misses % 2 == 0 { 2 << (misses / 2) } else { 0 }, misses }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    /// The time spent spinning in 100,000 waits, and how many of them spun.
    fn spins(mut answer_after: impl FnMut(bool) -> u64) -> (u64, usize) {
        let (mut luck, mut total, mut count, mut spun) = (Luck::NEW, 0, 0, false);
        for _ in 0..100_000 {
            let time = answer_after(std::mem::take(&mut spun)).min(LONGEST_SPIN);
            luck = luck.after(|| {
                (total, count, spun) = (total + time, count + 1, true);
                time
            });
        }
        (total, count)
    }

    #[test]
    fn a_thread_spins_only_while_that_is_cheaper_than_sleeping() {
        for slow in [2 * SLEEP_COST, LONGEST_SPIN] {
            assert!(spins(|_| slow).0 < 100_000 * SLEEP_COST / 20);
        }
        let wakes_slowly = |was_kept_awake| if was_kept_awake { MICROSECOND } else { 40 * MICROSECOND };
        assert_eq!(spins(wakes_slowly).1, 100_000 - 16);
    }
}
