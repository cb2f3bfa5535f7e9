//! What a G's past runs say of its next one. It is a hint: a race may lose an update, and does no harm.

/// One byte of a G's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Habit(u8);

/// The low bits: how much it must make up for, in short runs, before it is a P's to run again.
const DEBT: u8 = 0b1_1111;
/// What one slow run adds to the debt.
const FINE: u8 = 8;
/// It is in debt, but its last run was short.
const MENDING: u8 = 1 << 5;
/// It goes on for long after it wakes another G, so that G is worth a P of its own.
const LINGERS: u8 = 1 << 6;

impl Habit {
    /// That of nearly all Gs, which is tested with one comparison.
    pub(crate) const QUICK: Habit = Habit(0);
    /// It has yet to end its first run.
    pub(crate) const NEW: Habit = Habit(1 << 7);

    #[inline]
    pub(super) fn from_bits(bits: u8) -> Habit {
        Habit(bits)
    }

    #[inline]
    pub(super) fn bits(self) -> u8 {
        self.0
    }

    #[inline]
    pub(crate) fn is_new(self) -> bool {
        self.0 & Habit::NEW.0 != 0
    }

    pub(crate) fn is_slow(self) -> bool {
        self.0 & DEBT != 0
    }

    pub(crate) fn is_mending(self) -> bool {
        self.0 & MENDING != 0
    }

    pub(crate) fn lingers(self) -> bool {
        self.0 & LINGERS != 0
    }

    pub(crate) fn lingering(self, lingers: bool) -> Habit {
        Habit(self.0 & !LINGERS | if lingers { LINGERS } else { 0 })
    }

    pub(crate) fn after_slow_run(self) -> Habit {
        Habit(self.0 & LINGERS | ((self.0 & DEBT) + FINE).min(2 * FINE))
    }

    /// For a G in debt whose short run makes up for nothing.
    pub(crate) fn after_lucky_run(self) -> Habit {
        Habit(self.0 | MENDING)
    }

    /// One short run makes up for a slow one, but not in a `convoy`. There it is mostly luck: the pipe had
    /// room, or the lock was free.
    pub(crate) fn after_short_run(self, convoy: bool) -> Habit {
        let debt = (self.0 & DEBT).saturating_sub(if convoy { 1 } else { FINE });
        Habit(self.0 & LINGERS | debt | if debt > 0 { MENDING } else { 0 })
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    fn short_runs_until_quick(habit: Habit, convoy: bool) -> usize {
        let habits = std::iter::successors(Some(habit), |habit| Some(habit.after_short_run(convoy)));
        habits.take_while(|&habit| habit != Habit::QUICK).count()
    }

    #[test]
    fn short_runs_earn_the_way_back() {
        let (once, always) =
            (Habit::NEW.after_slow_run(), (0..100).fold(Habit::NEW, |h, _| h.after_slow_run()));
        assert_eq!([once, always].map(|habit| short_runs_until_quick(habit, false)), [1, 2]);
        assert_eq!([once, always].map(|habit| short_runs_until_quick(habit, true)), [8, 16]);
    }

    #[test]
    fn a_g_that_blocks_in_every_fourth_run_stays_in_its_convoy() {
        let mut habit = Habit::NEW;
        for run in 0..100 {
            habit = if run % 4 == 0 { habit.after_slow_run() } else { habit.after_short_run(true) };
            assert_eq!((habit.is_slow(), habit.is_mending()), (true, run % 4 != 0));
        }
    }
}
