//! Which runs are slow, and what those of some Gs say of others like them. Pure functions.

use crate::units::MICROSECOND;

/// About what it costs to send a G to another thread and hear back. A shorter run is never slow.
pub(crate) const SHORT: u64 = 50 * MICROSECOND;
/// A G that computes for this long in one run is slow.
pub(crate) const LONG: u64 = 500 * MICROSECOND;

/// One run, as its M measured it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Measure {
    pub(crate) wall: u64,
    /// Zero if it was not read.
    pub(crate) cpu: u64,
    /// The thread slept in the kernel, and not just for a moment.
    pub(crate) blocked: bool,
    /// It ended by yielding, and woke nobody: it is a slice of a longer computation.
    pub(crate) slice: bool,
}

impl Measure {
    /// `strict` is for a job, and for a G in a convoy, where one that computes is holding the lock.
    pub(crate) fn is_slow(self, strict: bool) -> bool {
        let computed = self.cpu >= if self.slice { 2 * SHORT } else { LONG };
        self.wall >= SHORT && (strict || self.blocked || computed)
    }
}

/// How likely it is that the next run of a G of some origin is slow. It rises while more than a fifth are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Suspicion(pub(super) i8);

impl Suspicion {
    /// For jobs, until some have been seen to be quick.
    pub(super) const PRESUMED: Suspicion = Suspicion(10);
    /// For jobs that change their thread's settings.
    pub(super) const UTMOST: Suspicion = Suspicion(i8::MAX);
    /// Short runs can take it no lower, so they need not be timed.
    pub(super) const NONE: Suspicion = Suspicion(-16);

    pub(super) fn predicts_slow(self) -> bool {
        self.0 >= 8
    }

    pub(super) fn after(self, slow: bool) -> Suspicion {
        Suspicion(if slow {
            self.0.saturating_add(4).min(12).max(self.0)
        } else {
            (self.0 - 1).max(Self::NONE.0)
        })
    }

    /// A job on a P holds up tasks for as long as it takes, so a long one counts for more.
    pub(super) fn after_job(self, wall: u64) -> Suspicion {
        match wall / SHORT {
            0 => self.after(false),
            times => Suspicion(self.0.saturating_add(times.min(10) as i8 * 4).min(32).max(self.0)),
        }
    }
}

/// How many short runs a lane has lately had for each long one. In a convoy that is how lucky its Gs get: a pipe that
/// has just been drained takes dozens of lines.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Luck {
    mean: u32,
    /// The short runs since the last long one.
    streak: u32,
}

impl Luck {
    /// A greater mean counts as this, so a G that never blocks again is back on a P after some 256 runs at most.
    const MOST: u32 = 32;

    pub(super) fn after(self, run: Measure) -> Luck {
        if run.wall < SHORT {
            return Luck { streak: self.streak.saturating_add(1), ..self };
        }
        Luck { mean: (3 * self.mean + self.streak.min(2 * Luck::MOST) + 2) / 4, streak: 0 }
    }

    /// How many short runs count as one towards a G's way back, so that luck alone seldom takes it there. A streak
    /// that luck cannot explain means that the convoy is over.
    pub(super) fn runs_per_credit(self) -> u8 {
        if self.streak > 8 * self.mean { 1 } else { (self.mean.min(Luck::MOST) / 2).max(1) as u8 }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_was_only_descheduled_was_not_slow() {
        let waited = Measure { wall: 100 * LONG, cpu: SHORT, ..Measure::default() };
        assert!(!waited.is_slow(false));
        assert!(Measure { blocked: true, ..waited }.is_slow(false));
        assert!(Measure { cpu: LONG, ..waited }.is_slow(false));
        assert!(Measure { cpu: 2 * SHORT, slice: true, ..waited }.is_slow(false));
        assert!(!Measure { wall: SHORT - 1, blocked: true, ..waited }.is_slow(true));
    }

    /// After how many of `runs`, where `#` is a slow one, it first predicts that the next is slow.
    fn first_prediction(start: Suspicion, runs: &str) -> Option<usize> {
        let mut suspicion = start;
        let position = runs.chars().position(|run| {
            suspicion = suspicion.after(run == '#');
            suspicion.predicts_slow()
        });
        position.map(|index| index + 1)
    }

    #[test]
    fn an_origin_is_suspected_only_if_many_of_its_runs_are_slow() {
        assert_eq!(first_prediction(Suspicion::default(), "####"), Some(2));
        assert_eq!(first_prediction(Suspicion::NONE, "########"), Some(6));
        assert_eq!(first_prediction(Suspicion::default(), &"#...".repeat(10)), Some(17));
        assert_eq!(first_prediction(Suspicion::default(), &"#....".repeat(1000)), None);
    }

    #[test]
    fn short_runs_count_for_less_the_more_of_them_come_between_long_ones() {
        let credit_with = |between: u64| {
            let walls = (1..=20 * (between + 1)).map(|run| if run % (between + 1) == 0 { LONG } else { 0 });
            walls.map(|wall| Measure { wall, ..Measure::default() }).fold(Luck::default(), Luck::after)
        };
        assert_eq!([0, 3, 21, 500].map(|between| credit_with(between).runs_per_credit()), [1, 1, 10, 16]);
        let after_streak = |runs| (0..runs).fold(credit_with(21), |luck, _| luck.after(Measure::default()));
        assert_eq!([100, 200].map(|runs| after_streak(runs).runs_per_credit()), [10, 1]);
    }

    #[test]
    fn one_long_job_outweighs_many_quick_ones() {
        let after_quick = |start: Suspicion, jobs| (0..jobs).fold(start, |s, _| s.after_job(SHORT - 1));
        assert_eq!([2, 3].map(|jobs| after_quick(Suspicion::PRESUMED, jobs).predicts_slow()), [true, false]);
        assert!(after_quick(Suspicion::NONE.after_job(LONG), 16).predicts_slow());
        assert!(!Suspicion::NONE.after_job(SHORT).predicts_slow());
    }
}
