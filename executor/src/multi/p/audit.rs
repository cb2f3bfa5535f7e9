//! A P's record of how long its runs take, which says when they are worth timing one by one, and how many may
//! jump the queue.

use crate::units::MICROSECOND;

/// A P whose runs take this long on average is audited. Timing them then adds under a hundredth.
const LONG_MEAN: u64 = 15 * MICROSECOND;
/// How many runs an audit lasts beyond its cause.
const RUNS: usize = 16;

/// How many Gs in a row may come from runnext while the ring waits. Each G in the ring may start such a chain, so it
/// is long only while runs are so brief that a warm cache is most of their cost.
const CHAIN: (u8, u8) = (3, 16);
const BRIEF_MEAN: u64 = MICROSECOND / 2;

#[derive(Default)]
pub(in crate::multi) struct Audit {
    /// Gs that are still to be screened and timed.
    left: usize,
    /// How many of them follow a long run, so that it pays to ask the kernel about them.
    thorough: usize,
    /// The time and the P's count of runs when this round began.
    round: (u64, u64),
    /// The P has changed hands in the middle of it.
    interrupted: bool,
    /// The runs of the last round were brief.
    brisk: bool,
}

impl Audit {
    #[inline]
    pub(in crate::multi) fn is_on(&self) -> bool {
        self.left > 0
    }

    #[inline]
    pub(in crate::multi) fn chain(&self) -> u8 {
        if self.brisk { CHAIN.1 } else { CHAIN.0 }
    }

    /// Returns whether the run is part of an audit.
    #[inline]
    pub(in crate::multi) fn count_run(&mut self) -> bool {
        let on = self.is_on();
        self.left -= usize::from(on);
        self.thorough = self.thorough.saturating_sub(1);
        on
    }

    pub(in crate::multi) fn is_thorough(&self) -> bool {
        self.thorough > 0
    }

    /// The `queued` Gs behind that run may be of its kind.
    pub(in crate::multi) fn saw_long_run(&mut self, queued: usize) {
        self.thorough = self.thorough.max(queued + RUNS);
        self.left = self.left.max(self.thorough);
    }

    pub(in crate::multi) fn round_began(&self) -> u64 {
        self.round.0
    }

    pub(in crate::multi) fn interrupt_round(&mut self) {
        self.interrupted = true;
    }

    /// For an M that has just got the P. Returns whether the last round was interrupted.
    pub(in crate::multi) fn begin_round(&mut self, now: u64, runs: u64) -> bool {
        self.round = (now, runs);
        std::mem::take(&mut self.interrupted)
    }

    /// Starts an audit if the round's runs were long.
    pub(in crate::multi) fn end_round(&mut self, now: u64, runs: u64) {
        let (began, runs_before) = std::mem::replace(&mut self.round, (now, runs));
        let (time, runs) = (now.saturating_sub(began), runs - runs_before);
        self.brisk = time < BRIEF_MEAN * runs;
        if runs > 0 && time >= LONG_MEAN * runs {
            self.left = self.left.max(RUNS);
        }
    }
}

#[cfg(all(test, not(gmp_loom)))]
#[test]
fn longer_runs_shorten_the_chain_and_then_start_an_audit() {
    let after_runs_of = |mean: u64| {
        let mut audit = Audit::default();
        audit.end_round(61 * mean, 61);
        (audit.chain(), audit.is_on())
    };
    assert_eq!([100, 2_000, 20_000].map(after_runs_of), [(16, false), (3, false), (3, true)]);
}
