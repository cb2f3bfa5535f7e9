//! Measuring one run.

use super::verdict::{Measure, SHORT};
use gmp_reactor::nanotime;
use gmp_sys::usage::Usage;

#[derive(Clone, Copy)]
pub(crate) struct Stopwatch {
    began: u64,
    usage: Option<Usage>,
}

impl Stopwatch {
    /// If `thorough`, it can tell blocking from computing, for the price of a few system calls.
    #[inline]
    pub(crate) fn start(thorough: bool) -> Stopwatch {
        Stopwatch { usage: thorough.then(Usage::of_this_thread), began: nanotime() }
    }

    pub(crate) fn started_at(began: u64) -> Stopwatch {
        Stopwatch { began, usage: None }
    }

    pub(crate) fn is_thorough(&self) -> bool {
        self.usage.is_some()
    }

    /// Whether it knows, and need not guess, that its thread has slept.
    pub(crate) fn counts_sleeps(&self) -> bool {
        self.usage.is_some_and(|usage| usage.sleeps.is_some())
    }

    /// On the thread that started it.
    #[inline]
    pub(crate) fn stop(self, now: u64) -> Measure {
        let mut run = Measure { wall: now.saturating_sub(self.began), ..Measure::default() };
        if let Some(before) = self.usage.filter(|_| run.wall >= SHORT) {
            let after = Usage::of_this_thread();
            run.cpu = after.cpu.saturating_sub(before.cpu);
            let slept = after.sleeps.map_or(2 * run.cpu < run.wall, |sleeps| Some(sleeps) != before.sleeps);
            run.blocked = slept && run.wall >= run.cpu + SHORT;
        }
        run
    }
}
