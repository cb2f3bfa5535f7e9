//! How many threads a lane may have. A pure function of what sysmon has seen of it so far.
//!
//! | Its threads | The width | While nothing finishes |
//! |---|---|---|
//! | wait for things outside the process | doubles, until the lane fills the CPUs | the same |
//! | compute | is the base | grows by one, ever more slowly |
//! | wait for other threads, or share a descriptor | follows [trials](Climb) | doubles quickly, unless one computes: it may be a barrier |
//! | wait for one mutex | shrinks on trial | doubles slowly: its holder has a thread already |
//!
//! A job has asked for a thread, so jobs are held back only while they all compute and end soon.

use super::climb::Climb;
use super::look::Look;
use crate::units::{MICROSECOND, MILLISECOND};
use gmp_sys::probe::Need;

/// Why a lane has Gs waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restraint {
    /// Its Gs compute, and have the CPUs that they may use.
    Computing,
    /// Its Gs wait for each other, and more threads have not got more done.
    Convoy,
    /// It may have more threads, but the cap or the system refuses them.
    Cap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mood {
    Outside,
    Computing,
    Convoy { one_mutex: bool },
}

/// How long it takes, while nothing finishes, until threads that wait for other threads are doubled.
const BARRIER_PATIENCE: u64 = 5 * MILLISECOND;
const MUTEX_PATIENCE: u64 = 500 * MILLISECOND;
/// Likewise until threads that compute get one more, for each that they have beyond the base.
const COMPUTING_PATIENCE: u64 = 8 * MILLISECOND;
/// Jobs that compute for longer than this each get a thread, as short ones would wait behind them.
const BRIEF_JOB: u64 = 2 * MILLISECOND;
/// About the time that a thread takes to start.
const THREAD_START: u64 = 25 * MICROSECOND;
/// The range of the time between looks at a lane that is not growing.
const SETTLED: (u64, u64) = (2 * MILLISECOND, 16 * MILLISECOND);

pub(crate) struct Governor {
    jobs: bool,
    width: usize,
    mood: Mood,
    /// A moving share of its threads that were in a convoy.
    convoy: f32,
    /// Since a run last finished, or the lane was widened for lack of one.
    stalled: u64,
    /// A moving mean of the time from one finish to the next.
    gap: u64,
    /// A moving mean of the CPUs that it uses.
    load: f32,
    climb: Climb,
    interval: u64,
}

/// What a lane may assume of its runtime.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    /// The width of a lane that computes.
    pub(crate) base: usize,
    pub(crate) cpus: usize,
}

impl Governor {
    pub(crate) fn new(jobs: bool) -> Governor {
        Governor {
            jobs,
            width: if jobs { usize::MAX } else { 0 },
            mood: Mood::Outside,
            convoy: 0.0,
            stalled: 0,
            gap: 0,
            load: 0.0,
            climb: Climb::default(),
            interval: SETTLED.0,
        }
    }

    pub(crate) fn width(&self, size: Size) -> usize {
        self.width.max(size.base)
    }

    pub(crate) fn is_convoy(&self) -> bool {
        matches!(self.mood, Mood::Convoy { .. })
    }

    pub(crate) fn restraint(&self) -> Restraint {
        if self.is_convoy() { Restraint::Convoy } else { Restraint::Computing }
    }

    /// Sysmon stops looking: nothing waits, and nothing has moved.
    pub(crate) fn rest(&mut self) {
        (self.stalled, self.load, self.interval) = (0, 0.0, SETTLED.0);
        if self.jobs {
            self.width = usize::MAX;
        }
    }

    /// Sets the width, and returns how soon to look again.
    pub(crate) fn look(&mut self, look: &Look<'_>, size: Size) -> u64 {
        self.width = self.width(size);
        if self.jobs {
            return self.govern_jobs(look, size);
        }
        let (before, was) = (self.width, self.mood);
        self.take_stock(look);
        let patience = match self.mood {
            Mood::Outside => self.govern_waiters(look, size),
            Mood::Computing => self.govern_computers(look, size, was != Mood::Computing),
            Mood::Convoy { one_mutex } => self.govern_convoy(look, size, one_mutex),
        };
        if !self.is_convoy() {
            self.climb = Climb::default();
        }
        let settled = self.width == before || look.queued == 0;
        self.interval = if settled { (self.interval * 2).min(SETTLED.1) } else { SETTLED.0 };
        if look.queued == 0 { self.interval } else { self.interval.min(patience) }
    }

    fn take_stock(&mut self, look: &Look<'_>) {
        self.stalled += look.elapsed;
        if look.finished > 0 {
            let gap = std::mem::take(&mut self.stalled) / look.finished as u64;
            self.gap = if self.gap == 0 { gap } else { (3 * self.gap + gap) / 4 };
        }
        if look.queued == 0 {
            self.stalled = 0;
        }
        let weight = (look.elapsed as f32 / SETTLED.1 as f32).min(1.0);
        self.load += weight * (look.cpu as f32 / look.elapsed.max(1) as f32 - self.load);
        if look.needs.is_empty() {
            return;
        }
        if self.is_convoy() && matches!(look.needs, [Need::Descriptor(_)]) {
            // One thread cannot show whether the Gs still share a descriptor. A trial of two will.
            self.mood = Mood::Convoy { one_mutex: false };
            return;
        }
        let share = |test: &dyn Fn(&Need) -> bool| {
            look.needs.iter().filter(|need| test(need)).count() as f32 / look.needs.len() as f32
        };
        let is_common = |need: &Need| look.needs.iter().filter(|&other| other == need).count() > 1;
        let convoy = share(&|need| match need {
            Need::Mutex(_) | Need::Thread => true,
            Need::Descriptor(_) => is_common(need),
            Need::Cpu => look.yielding,
            Need::Memory | Need::Outside => false,
        });
        self.convoy += (convoy - self.convoy) / 4.0;
        self.mood = if convoy >= 0.25 || self.convoy >= 0.125 {
            let one_mutex = share(&|need| matches!(need, Need::Mutex(_)) && is_common(need)) >= 0.5;
            Mood::Convoy { one_mutex }
        } else if share(&|need| matches!(need, Need::Cpu | Need::Memory)) >= 0.75
            && 2 * look.blocked <= look.finished
        {
            Mood::Computing
        } else {
            Mood::Outside
        };
    }

    /// Each `govern` returns the longest time that it can wait for its next look.
    fn govern_waiters(&mut self, look: &Look<'_>, size: Size) -> u64 {
        let on_cpu = look.needs.iter().filter(|&&need| need == Need::Cpu).count();
        let crowded =
            4 * on_cpu >= look.needs.len() && look.running * on_cpu > 2 * size.base * look.needs.len();
        let full = self.load >= 0.75 * size.base.min(size.cpus) as f32;
        if full && crowded {
            self.width = self.width.min(look.running - look.running / 8);
        } else if !full && !crowded && look.queued > 0 && self.width < 2 * look.running {
            self.width = 2 * look.running;
            return THREAD_START * look.running as u64 / 2;
        }
        if look.running < self.width { (THREAD_START * self.width as u64).min(SETTLED.0) } else { SETTLED.0 }
    }

    fn govern_computers(&mut self, look: &Look<'_>, size: Size, newly: bool) -> u64 {
        if look.finished > 0 {
            self.width = self.width.min(size.base + look.stuck);
        } else if newly {
            self.width = self.width.min(look.running.max(size.base));
        }
        let patience = COMPUTING_PATIENCE * (self.width - size.base + 1) as u64;
        self.widen_after(patience.max((2 * self.gap).min(MUTEX_PATIENCE / 2)), look, self.width + 1)
    }

    fn govern_convoy(&mut self, look: &Look<'_>, size: Size, one_mutex: bool) -> u64 {
        if look.queued == 0 && look.finished > 0 {
            // Or a lane that has a thread for each of its Gs would never try fewer.
            self.width = self.width.min(look.running.max(size.base));
        }
        // A mutex with a queue is never free, so only noise could make more threads win a trial.
        self.width = self.climb.step(look, self.width, size.base, !one_mutex);
        let patience =
            if one_mutex { MUTEX_PATIENCE } else { (4 * self.gap).clamp(BARRIER_PATIENCE, MUTEX_PATIENCE) };
        // The others may be waiting for that one, as they do for the first to call a `Once`.
        let one_computes = look.needs.contains(&Need::Cpu) && !look.yielding;
        let extended = if one_computes { patience.max(MUTEX_PATIENCE / 2) } else { patience };
        let soon = self.widen_after(extended, look, 2 * look.running).min(patience);
        if look.finished > look.running { SETTLED.1 } else { soon }
    }

    /// Goes to `width` if Gs have waited for `patience`, with every thread taken and none finishing.
    fn widen_after(&mut self, patience: u64, look: &Look<'_>, width: usize) -> u64 {
        if self.stalled >= patience && look.running >= self.width {
            (self.width, self.stalled, self.climb) = (width, 0, Climb::default());
            // The next is due sooner, whatever the pace was while runs finished.
            self.gap /= 2;
        }
        patience.saturating_sub(self.stalled).max(MILLISECOND)
    }

    fn govern_jobs(&mut self, look: &Look<'_>, size: Size) -> u64 {
        let brief = look.finished > 0 && look.cpu <= BRIEF_JOB * look.finished as u64;
        if brief && 8 * look.blocked <= look.finished && look.finished >= size.base {
            self.width = size.base + look.stuck;
        } else if look.queued > 0 {
            self.width =
                if look.blocked > 0 { usize::MAX } else { self.width.max(look.running).saturating_mul(2) };
        }
        if self.width == usize::MAX { SETTLED.1 } else { 2 * BRIEF_JOB }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests;
