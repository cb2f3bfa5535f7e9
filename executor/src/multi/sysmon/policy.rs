//! Whether a G that holds a P should lose it. Pure functions of what sysmon has seen.

use crate::multi::pace::USUAL_TICK;
use crate::units::MILLISECOND;
use gmp_sys::probe::{Activity, Need};

/// A blocked G keeps a P that nobody wants for this long. After that, sysmon would rather sleep.
const BLOCKED_GRACE: u64 = 10 * MILLISECOND;

/// What sysmon knows of one run of a G.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sighting {
    /// Since sysmon first saw this run. Zero the first time.
    pub(super) age: u64,
    pub(super) announced: bool,
    /// The CPU time that it has used since then, or None if it is asleep in the kernel.
    pub(super) computed: Option<u64>,
    /// It is asleep only for want of memory, as any G that computes is now and then.
    pub(super) paging: bool,
    /// Whether Gs are queued on this P, or no other P is free for what may arrive.
    pub(super) wanted: bool,
    /// Whether the same G as last time is in runnext, where no thief looks, while a P is idle.
    pub(super) strands_runnext: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Leave,
    SeizeFromBlocked,
    SeizeFromComputing,
}

/// The CPU time that a G may use before it loses its P. It grows with the Ms that already compute
/// without one, so that every G starts in the end, but a batch does not become a thread each.
pub(super) fn slice(computing: usize, procs: usize) -> u64 {
    MILLISECOND + MILLISECOND * computing as u64 / (3 * procs as u64)
}

pub(super) fn judge(seen: Sighting, slice: u64) -> Verdict {
    match seen.computed.filter(|_| !(seen.announced && seen.age > 0)) {
        None if seen.paging => {
            if seen.wanted && seen.age >= 2 * slice {
                Verdict::SeizeFromComputing
            } else {
                Verdict::Leave
            }
        }
        None if seen.wanted || seen.age >= BLOCKED_GRACE => Verdict::SeizeFromBlocked,
        Some(cpu) if (seen.wanted && cpu >= slice) || (seen.strands_runnext && cpu > 0) => {
            Verdict::SeizeFromComputing
        }
        _ => Verdict::Leave,
    }
}

/// What the threads of a lane need, where none can be asked: from the `cpu` time that the process has used in
/// `elapsed`, beyond what its busy Ps can account for.
pub(super) fn estimate_need(elapsed: u64, cpu: u64, busy_ps: usize) -> Need {
    if cpu >= elapsed * busy_ps as u64 + elapsed / 4 { Need::Cpu } else { Need::Thread }
}

/// Stands in for a probe where there is none, from the whole process's CPU time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    /// At the start of the run: the time, and the process's CPU time.
    start: Option<(u64, u64)>,
}

impl Estimate {
    /// `lateness` is how far sysmon has overslept. If it was held up, the Ms probably were too.
    pub(super) fn activity(&mut self, now: u64, process_cpu: u64, lateness: u64) -> Activity {
        if lateness > 20 * USUAL_TICK {
            self.start = None;
        }
        let (since, cpu_before) = *self.start.get_or_insert((now, process_cpu));
        let (elapsed, cpu) = (now - since, process_cpu.saturating_sub(cpu_before));
        if elapsed >= MILLISECOND / 4 && cpu < elapsed * 3 / 4 && lateness < USUAL_TICK {
            Activity::Blocked
        } else {
            Activity::Runnable { cpu: cpu.min(elapsed) }
        }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    const WANTED: Sighting = Sighting {
        age: MILLISECOND,
        announced: false,
        computed: None,
        paging: false,
        wanted: true,
        strands_runnext: false,
    };

    #[test]
    fn a_blocked_g_loses_a_wanted_p_at_once_and_another_later() {
        assert_eq!(judge(Sighting { age: 0, ..WANTED }, MILLISECOND), Verdict::SeizeFromBlocked);
        assert_eq!(judge(Sighting { wanted: false, ..WANTED }, MILLISECOND), Verdict::Leave);
        assert_eq!(
            judge(Sighting { wanted: false, age: BLOCKED_GRACE, ..WANTED }, MILLISECOND),
            Verdict::SeizeFromBlocked
        );
    }

    #[test]
    fn a_computing_g_has_a_slice() {
        let after = |cpu| judge(Sighting { computed: Some(cpu), ..WANTED }, slice(0, 2));
        assert_eq!(
            [100_000, 600_000, 1_100_000].map(after),
            [Verdict::Leave, Verdict::Leave, Verdict::SeizeFromComputing]
        );
        assert!(slice(24, 2) > 4 * slice(0, 2));
    }

    #[test]
    fn a_page_fault_is_not_blocking() {
        let after = |age| judge(Sighting { paging: true, age, ..WANTED }, MILLISECOND);
        assert_eq!([MILLISECOND, 2 * MILLISECOND].map(after), [Verdict::Leave, Verdict::SeizeFromComputing]);
    }

    #[test]
    fn ms_that_were_descheduled_for_80_ms_keep_their_ps() {
        let gap = 80 * MILLISECOND;
        assert_eq!(judge(Sighting { age: gap, computed: Some(0), ..WANTED }, MILLISECOND), Verdict::Leave);

        let mut estimate = Estimate::default();
        estimate.activity(0, 500, 0);
        assert_eq!(estimate.activity(gap, 500, gap - MILLISECOND), Activity::Runnable { cpu: 0 });
        assert_eq!(estimate.activity(gap + MILLISECOND, 600, 0), Activity::Blocked);
    }
}
