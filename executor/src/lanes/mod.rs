//! Lanes: where slow Gs run, so that the Ps are left to the quick ones.
//!
//! A G is *slow* if it blocks or computes for long in one run ([`verdict`]). Finding that out on a P costs
//! everything queued there a wait, so it is remembered, in the G's [habit](crate::g::habit) and for its
//! [`Origin`]. A G that is expected to be slow waits in its origin's lane instead, first come, first served,
//! for an M without a P. The [`governor`] says how many of those a lane may have.
//!
//! Nothing here starts or wakes a thread: each change returns the [`Calls`] that it makes necessary.

mod climb;
mod governor;
mod lane;
pub(crate) mod verdict;

pub use governor::Restraint;
pub(crate) use lane::{Calls, Lane, Runner};

use crate::g::{Origin, Runnable, Site};
use crossbeam_utils::CachePadded;
use governor::Size;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Places for the lanes of tasks, and as many for those of jobs.
const PLACES: usize = 512;
/// An origin that finds this many places taken shares the lane in the last of them.
const PROBES: usize = 8;

/// A lane whose Gs are being kept waiting.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// Where they were spawned.
    pub site: Site,
    /// Why they get no more threads.
    pub restraint: Restraint,
    /// How many wait.
    pub waiting: usize,
    /// How many run.
    pub threads: usize,
}

/// The lanes of one runtime. Each is made when it is first needed, and stays.
pub(crate) struct Lanes {
    places: Box<[OnceLock<Arc<Lane>>; 2 * PLACES]>,
    /// The Ms in the lanes of tasks, and on their way there.
    threads: CachePadded<AtomicUsize>,
    /// The Ms that tasks may have, with a P or without.
    task_cap: usize,
    procs: AtomicUsize,
    cpus: usize,
    closed: AtomicBool,
}

impl Lanes {
    pub(crate) fn new(procs: usize, cpus: usize, task_cap: usize) -> Lanes {
        Lanes {
            places: Box::new([const { OnceLock::new() }; 2 * PLACES]),
            threads: CachePadded::default(),
            task_cap,
            procs: procs.into(),
            cpus,
            closed: false.into(),
        }
    }

    pub(crate) fn set_procs(&self, procs: usize) {
        self.procs.store(procs, Relaxed);
    }

    #[inline]
    fn place(&self, origin: Origin, jobs: bool, probe: usize) -> &OnceLock<Arc<Lane>> {
        &self.places[usize::from(jobs) * PLACES + (origin.hash() + probe) % PLACES]
    }

    /// False for nearly every origin whose tasks have never been slow.
    #[inline]
    pub(crate) fn may_have(&self, origin: Origin) -> bool {
        self.place(origin, false, 0).get().is_some()
    }

    #[inline]
    pub(crate) fn find(&self, origin: Origin, jobs: bool) -> Option<&Arc<Lane>> {
        let mut lanes = (0..PROBES).map_while(|probe| self.place(origin, jobs, probe).get()).enumerate();
        lanes.find(|(probe, lane)| lane.origin == origin || probe + 1 == PROBES).map(|(_, lane)| lane)
    }

    #[inline]
    pub(crate) fn of(&self, origin: Origin, site: Site, jobs: bool) -> &Arc<Lane> {
        let at =
            |probe| self.place(origin, jobs, probe).get_or_init(|| Arc::new(Lane::new(origin, site, jobs)));
        (0..PROBES - 1).map(at).find(|lane| lane.origin == origin).unwrap_or_else(|| at(PROBES - 1))
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.places.iter().filter_map(OnceLock::get)
    }

    /// How many Gs wait in them.
    pub(crate) fn queued(&self) -> usize {
        self.all().map(|lane| lane.queued()).sum()
    }

    pub(crate) fn held(&self) -> Vec<Held> {
        self.all().filter_map(|lane| lane.held(self)).collect()
    }

    /// Takes every task that waits, and refuses more. Jobs go on.
    pub(crate) fn close(&self) -> Vec<Runnable> {
        // `Lane::push` reads this under the lock that `take_queue` takes.
        self.closed.store(true, Relaxed);
        self.all().filter(|lane| !lane.jobs).flat_map(|lane| lane.take_queue()).collect()
    }

    /// For when sysmon has gone: no job may be kept waiting any more.
    pub(crate) fn ungovern_jobs(&self) -> Vec<(&Arc<Lane>, Calls)> {
        self.all().filter(|lane| lane.jobs).map(|lane| (lane, lane.ungovern(self))).collect()
    }

    fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    fn size(&self, jobs: bool) -> Size {
        Size { base: if jobs { self.cpus } else { self.procs.load(Relaxed) }, cpus: self.cpus }
    }

    fn count_threads(&self, change: isize) {
        self.threads.fetch_add(change as usize, Relaxed);
    }

    /// The Ms that the lanes of tasks may have between them: each P keeps one. Some are kept for lanes that
    /// have none, and for Gs that are yet to be found slow.
    fn limit(&self, first_of_its_lane: bool) -> usize {
        let all = self.task_cap.saturating_sub(self.procs.load(Relaxed));
        if first_of_its_lane { all } else { all - (all / 16).min(16) }
    }

    /// Whether a lane of tasks that has `own` Ms may have another.
    fn has_room(&self, own: usize) -> bool {
        self.threads.load(Relaxed) < self.limit(own == 0)
    }

    fn is_overdrawn(&self) -> bool {
        self.threads.load(Relaxed) > self.limit(false)
    }
}
