//! A P's record of how long its runs take, which says when they are worth timing one by one, and how many may
//! jump the queue.

use crate::units::{MICROSECOND, MILLISECOND};

/// A P whose runs take this long on average is audited. Timing them then adds under a hundredth.
const LONG_MEAN: u64 = 15 * MICROSECOND;
/// How many runs an audit lasts beyond its cause.
const RUNS: usize = 16;
/// A run that is long, but not known to be slow, has the kernel asked about that many more. On average that happens at
/// most this often: in some services every run is long, and the questions would take a twentieth of the CPU.
const INQUIRY_EVERY: u64 = 4 * MILLISECOND;
/// How many such inquiries a P can save up.
const SAVED_INQUIRIES: u64 = 16;

/// How many Gs in a row may come from runnext while the ring waits. Each G in the ring may start such a chain, so it
/// is long only while runs are so brief that a warm cache is most of their cost.
const CHAIN: (u8, u8) = (3, 16);
const BRIEF_MEAN: u64 = MICROSECOND / 2;

/// About what it takes to wake an M, and for that to steal.
const WAKE_UP: u64 = 40 * MICROSECOND;

#[derive(Default)]
pub(in crate::multi) struct Audit {
    /// Gs that are still to be screened and timed.
    left: usize,
    /// How many of them follow a long run, so that it pays to ask the kernel about them.
    thorough: usize,
    /// When the inquiries so far will have been paid for.
    in_debt_until: u64,
    /// The time and the P's count of runs when this round began.
    round: (u64, u64),
    /// The P has changed hands in the middle of it.
    interrupted: bool,
    /// What the runs of the last round add to the chain, for having been brief.
    extra_chain: u8,
    /// The time and the runs of the last round that had any.
    pace: (u64, u64),
}

impl Audit {
    #[inline]
    pub(in crate::multi) fn is_on(&self) -> bool {
        self.left > 0
    }

    #[inline]
    pub(in crate::multi) fn chain(&self) -> u8 {
        CHAIN.0 + self.extra_chain
    }

    /// Whether `count` runs like its last would be over before another M could wake and help.
    pub(in crate::multi) fn is_trifle(&self, count: usize) -> bool {
        let (time, runs) = self.pace;
        !self.is_on() && time.saturating_mul(count as u64) < WAKE_UP * runs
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
    pub(in crate::multi) fn saw_slow_run(&mut self, queued: usize) {
        self.thorough = self.thorough.max(queued + RUNS);
        self.left = self.left.max(self.thorough);
    }

    /// For one that was not found slow.
    pub(in crate::multi) fn saw_long_run(&mut self, now: u64) {
        self.left = self.left.max(RUNS);
        if !self.is_thorough() && self.in_debt_until < now + SAVED_INQUIRIES * INQUIRY_EVERY {
            self.in_debt_until = self.in_debt_until.max(now) + INQUIRY_EVERY;
            self.thorough = RUNS;
        }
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
        self.extra_chain = if time < BRIEF_MEAN * runs { CHAIN.1 - CHAIN.0 } else { 0 };
        if runs > 0 {
            self.pace = (time, runs);
            if time >= LONG_MEAN * runs {
                self.left = self.left.max(RUNS);
            }
        }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    #[test]
    fn longer_runs_shorten_the_chain_and_then_start_an_audit() {
        let after_runs_of = |mean: u64| {
            let mut audit = Audit::default();
            audit.end_round(61 * mean, 61);
            (audit.chain(), audit.is_on())
        };
        assert_eq!([100, 2_000, 20_000].map(after_runs_of), [(16, false), (3, false), (3, true)]);
    }

    #[test]
    fn only_a_few_runs_like_brief_ones_before_are_a_trifle() {
        let mut audit = Audit::default();
        assert!(!audit.is_trifle(2));
        audit.end_round(10 * MICROSECOND, 10);
        // A round without runs says nothing.
        audit.end_round(MILLISECOND, 10);
        assert_eq!([39, 40].map(|count| audit.is_trifle(count)), [true, false]);
        audit.saw_slow_run(0);
        assert!(!audit.is_trifle(2));
    }

    /// How many of `runs` long runs, one after another, the kernel is asked about.
    fn questions(audit: &mut Audit, runs: std::ops::Range<u64>) -> usize {
        let asks = |&run: &u64| {
            audit.count_run();
            let thorough = audit.is_thorough();
            audit.saw_long_run(run * 50 * MICROSECOND);
            thorough
        };
        runs.filter(asks).count()
    }

    #[test]
    fn the_kernel_is_asked_about_the_first_long_runs_and_then_about_a_sample() {
        let mut audit = Audit::default();
        assert_eq!(questions(&mut audit, 0..256), 240);
        questions(&mut audit, 256..1_000);
        assert_eq!(questions(&mut audit, 1_000..9_000), 1_500);
    }

    #[test]
    fn a_slow_run_is_always_followed_up() {
        let mut audit = Audit::default();
        questions(&mut audit, 0..1_000);
        audit.saw_slow_run(100);
        assert_eq!(questions(&mut audit, 1_000..1_100), 100);
    }
}
