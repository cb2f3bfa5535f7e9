//! A P's record of how long its runs take, which says when they are worth timing one by one.

use crate::units::MICROSECOND;

/// A P whose runs take this long on average is audited. Timing them then adds under a hundredth.
const LONG_MEAN: u64 = 15 * MICROSECOND;
/// How many runs an audit lasts beyond its cause.
const RUNS: usize = 16;

#[derive(Default)]
pub(in crate::multi) struct Audit {
    /// Gs that are still to be screened and timed.
    left: usize,
    /// Whether one of them has been long, so that it pays to ask the kernel why.
    thorough: bool,
    /// The time and the P's count of runs when this round began.
    round: (u64, u64),
    /// The P has changed hands in the middle of it.
    interrupted: bool,
}

impl Audit {
    #[inline]
    pub(in crate::multi) fn is_on(&self) -> bool {
        self.left > 0
    }

    /// Returns whether the run is part of an audit.
    #[inline]
    pub(in crate::multi) fn count_run(&mut self) -> bool {
        let on = self.is_on();
        self.left -= usize::from(on);
        self.thorough &= on;
        on
    }

    pub(in crate::multi) fn is_thorough(&self) -> bool {
        self.thorough
    }

    /// The `queued` Gs behind that run may be of its kind.
    pub(in crate::multi) fn saw_long_run(&mut self, queued: usize) {
        (self.left, self.thorough) = (self.left.max(queued + RUNS), true);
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
        if runs > runs_before && now.saturating_sub(began) >= LONG_MEAN * (runs - runs_before) {
            self.left = self.left.max(RUNS);
        }
    }
}
