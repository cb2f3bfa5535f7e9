//! An eye on one other P at a time, for Gs and timers that wait behind a thread which the kernel is not running.
//!
//! Sysmon leaves such a thread its P. And an M does not steal while its timers and the netpoller keep it in work, so
//! those would wait for a whole time slice of the kernel's, often the very M's.

use super::MultiM;
use crate::context::{Happening, fastrand};
use crate::lanes::SHORT;
use crate::multi::p::{Owner, P};

/// What an M last saw of another P.
#[derive(Clone, Copy, Default)]
pub(super) struct Glance {
    p: usize,
    progress: u64,
    at: u64,
}

fn progress(p: &P) -> u64 {
    p.runs() + p.metrics().transitions()
}

impl MultiM {
    /// Takes the Gs and due timers of the P that it last glanced at, if that has started no G since. It glances at
    /// another for next time. None if a waker has lost it its own P.
    #[inline]
    pub(super) fn rescue_neighbour(&self, mut p: Owner, now: impl FnOnce() -> u64) -> Option<Owner> {
        let (sched, last) = (&*self.sched, self.glance.get());
        // Each glance costs the other P a line of its cache.
        let now = (sched.idle().busy_ps() > 1).then(now);
        let Some(now) = now.filter(|&now| now >= last.at + SHORT) else { return Some(p) };
        let count = sched.ps().len();
        let next = sched
            .ps()
            .get((p.id() + 1 + fastrand(count as u32 - 1) as usize) % count)
            .expect("it has been made");
        let stalled =
            sched.ps().get(last.p).filter(|other| other.id() != p.id() && progress(other) == last.progress);
        self.glance.set(Glance { p: next.id(), progress: progress(next), at: now });

        let Some(victim) = stalled else { return Some(p) };
        if let count @ 1.. = p.rescue(victim) {
            self.base.core().trace(p.id(), || Happening::Steal { from: victim.id(), count });
            sched.wakep();
        }
        self.collect_timers(p, victim.id())
    }
}
