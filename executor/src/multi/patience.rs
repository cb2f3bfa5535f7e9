//! How long after a quiet spell sysmon first looks. A pure function of what earlier first looks came to.
//!
//! Most work is over before the look, which is then called off. One that is not, and finds nothing, can double the CPU
//! that a light load takes. So looks come later on a busy server, and on a machine that is slow to wake.

use crate::units::{MICROSECOND, MILLISECOND};

const FIRST_LOOK: u64 = 80 * MICROSECOND;
/// False alarms can put the look off by this much, or by more if a long calm has earned it.
const MOST: u64 = MILLISECOND / 2;
/// For this long after a hand-off another is likely, and false alarms are put up with.
const WARY_FOR: u64 = 100 * MILLISECOND;

#[derive(Default)]
pub(super) struct Patience {
    extra: u64,
    wary_until: u64,
}

impl Patience {
    /// What is added to the least delay.
    pub(super) fn extra(&self) -> u64 {
        self.extra
    }

    pub(super) fn delay(&self) -> u64 {
        FIRST_LOOK + self.extra
    }

    pub(super) fn after_hand_off(&mut self, now: u64) {
        *self = Patience { extra: 0, wary_until: now + WARY_FOR };
    }

    /// Sysmon has woken for nothing.
    pub(super) fn after_false_alarm(&mut self, now: u64, earned: u64) {
        if now >= self.wary_until {
            self.extra = (self.extra + self.delay() / 2).min(earned.max(MOST));
        }
    }

    /// The work is over. Unless that was `in_time`, sysmon is waking already.
    pub(super) fn after_calling_off(&mut self, now: u64, in_time: bool) {
        if in_time { self.extra -= self.extra / 128 } else { self.after_false_alarm(now, self.extra) }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    #[test]
    fn few_looks_are_made_on_a_machine_that_is_slow_to_wake() {
        let mut patience = Patience::default();
        let is_late = |_: &u32| {
            let in_time = patience.delay() > 250 * MICROSECOND;
            patience.after_calling_off(0, in_time);
            !in_time
        };
        assert!((4..25).contains(&(0..1_000).filter(is_late).count()));
    }

    #[test]
    fn only_a_calm_lets_false_alarms_put_the_look_far_off() {
        let mut patience = Patience::default();
        patience.after_hand_off(0);
        let after_many = |(now, earned)| {
            (0..20).for_each(|_| patience.after_false_alarm(now, earned));
            patience.extra()
        };
        let alarms = [(WARY_FOR - 1, 0), (WARY_FOR, 0), (WARY_FOR, 4 * MILLISECOND), (WARY_FOR, 0)];
        assert_eq!(alarms.map(after_many), [0, MOST, 4 * MILLISECOND, MOST]);
    }
}
