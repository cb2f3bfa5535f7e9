//! A P's record of how long its runs take, which says when they are worth timing one by one, and how many may
//! jump the queue.

use crate::lanes::SHORT;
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
/// A slow run has the kernel asked about this many more at most. Among thousands of connections some run is slow by
/// accident in each turn of the queue, and Gs that are slow by nature renew this if they are no further apart. Rarer
/// ones are left to sysmon, and to the sample of long runs.
const FOLLOW_UP: usize = 128;

/// How many Gs in a row may come from runnext while the ring waits: always the first number, and never more than the
/// second. A long *chain* finishes a piece of work while it is warm, but each G in the ring may start one.
const CHAIN: (u8, u8) = (3, 16);
/// Chains are long if runs are so brief that a warm cache is most of their cost.
const BRIEF_MEAN: u64 = MICROSECOND / 2;
/// Otherwise their extra runs may add this many to a *lap* of the queue, and this much CPU time. tokio counts a chain as
/// one of the 61 Gs between its looks at timers and I/O, so there an event waits that much longer to be seen.
const SLACK: (u64, u64) = (3 * 61, 2 * MILLISECOND);

/// About what it takes to wake an M, and for that to steal.
const WAKE_UP: u64 = 40 * MICROSECOND;

/// A round under `SHORT` cannot hold a slow run, so it is never long: a lone G may just have cold memory.
fn is_long(time: u64, runs: u64) -> bool {
    time >= SHORT.max(LONG_MEAN * runs)
}

#[derive(Default)]
pub(in crate::multi) struct Audit {
    /// Gs that are still to be screened and timed.
    left: usize,
    /// How many of them were queued behind a slow run.
    suspects: usize,
    /// How many of them closely follow a long run, so that it pays to ask the kernel about them.
    thorough: usize,
    /// When the inquiries so far will have been paid for.
    in_debt_until: u64,
    /// The time and the P's count of runs when this round began.
    round: (u64, u64),
    /// The P has changed hands in the middle of it.
    interrupted: bool,
    /// What the runs of the last round add to the chain, for having been brief.
    extra_chain: u8,
    /// How many runs like those fit in the slack.
    slack: usize,
    /// How many Gs will have left the ring once those that were queued as this lap began have.
    lap_end: u64,
    /// The runs that this lap has taken from the slack.
    spent: usize,
    /// The time and the runs of the last round that had any.
    pace: (u64, u64),
}

impl Audit {
    #[inline]
    pub(in crate::multi) fn is_on(&self) -> bool {
        self.left > 0
    }

    /// How long a chain may be, however many Gs wait.
    #[inline]
    pub(in crate::multi) fn least_chain(&self) -> u8 {
        CHAIN.0 + self.extra_chain
    }

    /// Takes a run from the slack for a chain that has the least `length` or more, if it may. So far `taken` Gs have
    /// left the ring, and `queued` wait. Most of a long queue may start no chain, so the slack goes to those that do.
    #[inline]
    pub(in crate::multi) fn extend_chain(&mut self, length: u8, taken: u64, queued: usize) -> bool {
        if taken >= self.lap_end {
            (self.lap_end, self.spent) = (taken + queued as u64, 0);
        }
        let may = length < CHAIN.1 && self.spent < self.slack;
        self.spent += usize::from(may);
        may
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
        self.suspects = self.suspects.saturating_sub(1);
        self.thorough = self.thorough.saturating_sub(1);
        on
    }

    pub(in crate::multi) fn is_thorough(&self) -> bool {
        self.thorough > 0
    }

    /// The `queued` Gs behind that run may be of its kind.
    pub(in crate::multi) fn saw_slow_run(&mut self, queued: usize) {
        self.suspects = self.suspects.max(queued + RUNS);
        self.thorough = self.suspects.min(FOLLOW_UP);
        self.left = self.left.max(self.suspects);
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

    /// Starts an audit if the round's runs were long. `own` says how much of a time the M has had a CPU for.
    pub(in crate::multi) fn end_round(&mut self, now: u64, runs: u64, own: impl FnOnce(u64) -> u64) {
        let (began, runs_before) = std::mem::replace(&mut self.round, (now, runs));
        let (time, runs) = (now.saturating_sub(began), runs - runs_before);
        self.extra_chain = if time < BRIEF_MEAN * runs { CHAIN.1 - CHAIN.0 } else { 0 };
        if runs > 0 {
            let own = own(time);
            self.pace = (time, runs);
            self.slack = SLACK.0.min(SLACK.1 * runs / own.max(1)) as usize;
            if is_long(own, runs) {
                self.left = self.left.max(RUNS);
            } else if self.seemed_slow() {
                // The long runs that have kept the audit going were other threads'.
                self.left = self.suspects.max(self.thorough);
            }
        }
    }

    /// Whether the runs of the last round were long by the clock.
    pub(in crate::multi) fn seemed_slow(&self) -> bool {
        let (time, runs) = self.pace;
        is_long(time, runs)
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    fn after_runs_of(mean: u64) -> Audit {
        let mut audit = Audit::default();
        audit.end_round(61 * mean, 61, |time| time);
        audit
    }

    /// The chains of the Gs at `turns` in a queue that stays 100 long, if each would go on for ever.
    fn chains(mean: u64, turns: impl IntoIterator<Item = u64>) -> Vec<u8> {
        let mut audit = after_runs_of(mean);
        let chain = |turn| (audit.least_chain()..).find(|&length| !audit.extend_chain(length, turn, 100));
        turns.into_iter().map(chain).collect::<Option<_>>().unwrap()
    }

    #[test]
    fn the_chains_of_a_lap_share_its_slack() {
        let extra = |mean| chains(mean, 0..300).iter().map(|&length| u64::from(length - 3)).sum::<u64>();
        assert_eq!([2_000, 20_000, 400_000].map(extra), [3 * 183, 3 * 100, 3 * 5]);
        assert_eq!(chains(400_000, [0, 99, 100]), [8, 3, 8]);
    }

    #[test]
    fn the_slack_shrinks_in_the_middle_of_a_lap_whose_runs_get_longer() {
        let mut audit = after_runs_of(1_000);
        assert!(audit.extend_chain(3, 0, 1_000));
        audit.end_round(61 * (1_000 + 400_000), 122, |time| time);
        assert_eq!((1..100).filter(|&turn| audit.extend_chain(3, turn, 1_000)).count(), 4);
    }

    #[test]
    fn chains_are_long_if_they_are_few_or_their_runs_are_brief() {
        assert_eq!(chains(10_000, (0..300).step_by(10)), [16; 30]);
        assert_eq!(chains(100, 0..300), [16; 300]);
    }

    #[test]
    fn long_runs_are_audited_unless_the_time_was_other_threads() {
        assert_eq!([2_000, 20_000].map(|mean| after_runs_of(mean).is_on()), [false, true]);
        let mut lone = Audit::default();
        lone.end_round(SHORT - 1, 1, |time| time);
        assert!(!lone.is_on());
        let mut audit = after_runs_of(20_000);
        audit.end_round(122 * 20_000, 122, |time| time / 2);
        assert!(audit.seemed_slow() && !audit.is_on());
        // That is no excuse for a run that was found slow.
        audit.saw_slow_run(0);
        audit.end_round(183 * 20_000, 183, |time| time / 2);
        assert!(audit.is_on());
    }

    #[test]
    fn only_a_few_runs_like_brief_ones_before_are_a_trifle() {
        let mut audit = Audit::default();
        assert!(!audit.is_trifle(2));
        audit.end_round(10 * MICROSECOND, 10, |time| time);
        // A round without runs says nothing.
        audit.end_round(MILLISECOND, 10, |time| time);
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

    #[test]
    fn all_of_a_long_queue_is_screened_but_the_kernel_is_asked_about_its_front() {
        let mut audit = Audit::default();
        audit.saw_slow_run(2_000);
        audit.end_round(MILLISECOND, 61, |time| time / 2);
        let mut run = || (audit.is_thorough(), audit.count_run());
        let runs: Vec<_> = (0..3_000).map(|_| run()).collect();
        let count = |kind| runs.iter().filter(|&&run| run == kind).count();
        assert_eq!([(true, true), (false, true)].map(count), [FOLLOW_UP, 2_000 + RUNS - FOLLOW_UP]);
    }
}
