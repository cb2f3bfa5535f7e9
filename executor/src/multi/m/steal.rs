//! Taking Gs from other Ps, and holding off where that does harm.
//!
//! Gs that do little but message each other run several times faster on one core than on two. A thief splits them, has
//! run dry again a moment later, and comes back. So one whose thefts are all *petty* leaves its victim alone for a
//! while, as long as that is getting through its Gs.

use super::MultiM;
use crate::context::{Happening, fastrand, jitter};
use crate::multi::p::Owner;
use crate::task::{Habit, Runnable};
use crate::units::MICROSECOND;
use gmp_reactor::nanotime;

/// How often a spinning M visits every other P.
const PASSES: u32 = 4;
/// A theft that gives less work than this is petty.
const PETTY: u64 = 6 * MICROSECOND;
/// A thief holds off for this many steps of this length. A P that starts no G in one of them has need of it.
const STEPS: u32 = 8;
const STEP: u64 = 8 * MICROSECOND;

/// What an M remembers of its thefts.
#[derive(Clone, Copy, Default)]
pub(super) struct Thefts {
    /// The victim and the time, until the M has run dry again.
    last: Option<(usize, u64)>,
    /// How many have been petty, less what the others have made up for.
    petty: u8,
}

impl Thefts {
    /// For an M that has run dry. Returns the P that it should leave alone.
    fn judge(&mut self, now: impl FnOnce() -> u64) -> Option<usize> {
        let (victim, at) = self.last.take()?;
        self.petty = if now() < at + PETTY { (self.petty + 1).min(8) } else { self.petty / 2 };
        (self.petty >= 4).then_some(victim)
    }
}

impl MultiM {
    /// For an M that has run dry: if it is a petty thief, it spins for a while on all else that can give it work.
    /// None if that has lost it the P.
    pub(super) fn hold_off(&self, mut p: Owner) -> Option<Owner> {
        let mut thefts = self.thefts.get();
        let victim = thefts.judge(nanotime).and_then(|victim| self.sched.ps().get(victim));
        self.thefts.set(thefts);
        let Some(victim) = victim.filter(|_| self.start_spinning()) else { return Some(p) };
        for _ in 0..STEPS {
            let (runs, until) = (victim.runs(), nanotime() + STEP);
            while nanotime() < until && self.sched.global().is_empty() {
                std::hint::spin_loop();
            }
            self.refill(&mut p);
            p = self.collect_events(p, true)?;
            if p.has_work() || victim.runs() == runs || victim.metrics().is_idle() {
                break;
            }
        }
        Some(p)
    }

    /// Returns whether it may spin.
    fn start_spinning(&self) -> bool {
        let idle = self.sched.idle();
        let spins = idle.busy_ps() > 1 && (self.handle.is_spinning() || idle.start_spinning());
        if spins {
            self.handle.set_spinning(true);
        }
        spins
    }

    pub(super) fn steal(&self, p: &mut Owner) -> Option<Runnable> {
        let sched = &*self.sched;
        if !self.start_spinning() {
            return None;
        }
        for _ in 0..PASSES {
            for victim in random_order(sched.ps().len()).filter_map(|id| sched.ps().get(id)) {
                jitter(self.base.core());
                let count = if victim.id() == p.id() { 0 } else { p.steal_from(victim) };
                if let Some(g) = (count > 0).then(|| p.pop()).flatten() {
                    self.base.core().trace(p.id(), || Happening::Steal { from: victim.id(), count });
                    // One that has never run shares nothing yet, and its spawner is glad of the help.
                    let last = (g.header().habit() != Habit::NEW).then(|| (victim.id(), nanotime()));
                    self.thefts.set(Thefts { last, ..self.thefts.get() });
                    return Some(g);
                }
            }
            self.refill(p);
            if let Some(g) = p.pop() {
                return Some(g);
            }
        }
        None
    }
}

/// Each number below `count` once, from a random start and with a random stride that is coprime to it.
fn random_order(count: usize) -> impl Iterator<Item = usize> {
    fn gcd(a: usize, b: usize) -> usize {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let pick = || fastrand(count as u32) as usize;
    let (start, stride) = (pick(), (pick() + 1..).find(|&stride| gcd(stride, count) == 1).unwrap_or(1));
    (0..count).map(move |step| (start + step * stride) % count)
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    /// After which of `thefts`, where `.` is a petty one, a thief holds off.
    fn holds_off(thefts: &str) -> String {
        let mut record = Thefts::default();
        let after = |theft| {
            record.last = Some((1, 0));
            record.judge(|| if theft == '.' { PETTY - 1 } else { PETTY }).map_or('-', |_| 'h')
        };
        thefts.chars().map(after).collect()
    }

    #[test]
    fn a_thief_holds_off_only_while_most_thefts_are_petty() {
        assert_eq!(holds_off(&".#".repeat(20)), "-".repeat(40));
        assert_eq!(holds_off("......#."), "---hhh-h");
        assert!(holds_off(&(".".repeat(1000) + "###")).ends_with("hh--"));
    }

    #[test]
    fn a_theft_is_judged_once() {
        let mut record = Thefts { last: Some((1, 0)), petty: 8 };
        assert_eq!([record.judge(|| 0), record.judge(|| 0)], [Some(1), None]);
    }

    #[test]
    fn random_order_visits_everyone_once() {
        for count in (1..=64).flat_map(|count| [count; 20]) {
            let mut order: Vec<_> = random_order(count).collect();
            order.sort();
            assert!(order.into_iter().eq(0..count));
        }
    }
}
