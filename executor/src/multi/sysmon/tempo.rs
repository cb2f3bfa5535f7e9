//! How long sysmon sleeps between two rounds of the Ps. A pure function of what the rounds have found.
//!
//! Where every CPU is busy, each round preempts an M, and a thousand a second cost a small server a few percent. So
//! the longer it is since a P had to be taken, the rarer they get. The first G to block after that is found later,
//! but such waits are a small and bounded share of the time.

use crate::multi::pace::{FASTEST_TICK, USUAL_TICK};
use crate::units::MILLISECOND;

const SLOWEST_TICK: u64 = 4 * MILLISECOND;
/// Beyond the usual tick, a calm must have lasted for this many ticks of the new length.
const CALM_TICKS: u64 = 250;

/// The worst that a round has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    Nothing,
    /// A P has not looked up from its queue for a usual tick, but was left to its M, and the next round may matter:
    /// to tell whether its G blocks, or to give an idle P the G in runnext or an M that watches its I/O.
    Overdue,
    SeizedFromComputing,
    SeizedFromBlocked,
}

impl Finding {
    pub(super) fn is_hand_off(self) -> bool {
        self >= Finding::SeizedFromComputing
    }
}

pub(super) struct Tempo {
    tick: u64,
    calm_since: u64,
}

impl Tempo {
    pub(super) fn new(now: u64) -> Tempo {
        Tempo { tick: FASTEST_TICK, calm_since: now }
    }

    /// A quiet spell has ended. The calm goes on, or a server that is often idle for a moment would never have one.
    pub(super) fn alert(&mut self) {
        self.tick = FASTEST_TICK;
    }

    /// The longest wait for a round that the calm has earned.
    pub(super) fn earned(&self, now: u64) -> u64 {
        ((now - self.calm_since) / CALM_TICKS).min(SLOWEST_TICK)
    }

    pub(super) fn tick(&self) -> u64 {
        self.tick
    }

    /// Unless the round has found a G blocked, the next is to follow no sooner than `at_least`.
    pub(super) fn after_round(&mut self, now: u64, finding: Finding, at_least: u64) {
        if finding.is_hand_off() {
            self.calm_since = now;
        }
        self.tick = match finding {
            Finding::SeizedFromBlocked => FASTEST_TICK,
            Finding::Nothing if self.tick.max(at_least) >= USUAL_TICK => self.earned(now).max(USUAL_TICK),
            _ => (self.tick * 3 / 2).max(at_least).min(USUAL_TICK),
        };
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    /// Has rounds find nothing from `now` until `end`. Returns the tick then.
    fn calm(tempo: &mut Tempo, mut now: u64, end: u64) -> u64 {
        while now < end {
            now = end.min(now + tempo.tick());
            tempo.after_round(now, Finding::Nothing, 0);
        }
        tempo.tick()
    }

    #[test]
    fn rounds_get_rarer_with_the_length_of_the_calm() {
        let after = |millis| calm(&mut Tempo::new(0), 0, millis * MILLISECOND) / MILLISECOND;
        assert_eq!([5, 250, 500, 1_000, 60_000].map(after), [1, 1, 2, 4, 4]);
    }

    #[test]
    fn an_overdue_p_hastens_one_round_and_a_hand_off_ends_the_calm() {
        let (second, later) = (1_000 * MILLISECOND, 1_100 * MILLISECOND);
        let ticks_after = |finding| {
            let mut tempo = Tempo::new(0);
            calm(&mut tempo, 0, second);
            tempo.after_round(second, finding, 0);
            [tempo.tick(), calm(&mut tempo, second, later)]
        };
        assert_eq!(ticks_after(Finding::Overdue), [USUAL_TICK, SLOWEST_TICK]);
        assert_eq!(ticks_after(Finding::SeizedFromComputing), [USUAL_TICK, USUAL_TICK]);
        assert_eq!(ticks_after(Finding::SeizedFromBlocked), [FASTEST_TICK, USUAL_TICK]);
    }

    #[test]
    fn a_quiet_spell_hastens_the_rounds_but_does_not_end_the_calm() {
        let second = 1_000 * MILLISECOND;
        let ticks_after_first_look = |patience| {
            let mut tempo = Tempo::new(0);
            calm(&mut tempo, 0, second);
            tempo.alert();
            tempo.after_round(second, Finding::Nothing, patience);
            [tempo.tick(), calm(&mut tempo, second, second + 10 * MILLISECOND)]
        };
        assert_eq!(ticks_after_first_look(0), [FASTEST_TICK * 3 / 2, SLOWEST_TICK]);
        assert_eq!(ticks_after_first_look(USUAL_TICK), [SLOWEST_TICK, SLOWEST_TICK]);
    }
}
