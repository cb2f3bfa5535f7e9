//! Lanes: where slow Gs run, so that the Ps are left to the quick ones.
//!
//! A G is *slow* if it blocks or computes for long in one run ([`verdict`]). Finding that out on a P costs
//! everything queued there a wait, so it is remembered, in the G's [habit](crate::task::Habit) and for its
//! [`Origin`]. A G that is expected to be slow waits in its origin's lane instead, first come, first served,
//! for an M without a P. The [`governor`] says how many of those a lane may have.
//!
//! Nothing here starts or wakes a thread: each change returns the [`Calls`] that it makes necessary.

mod climb;
mod governor;
mod lane;
mod limits;
mod look;
mod stopwatch;
mod verdict;

pub use governor::Restraint;
pub use lane::Held;
pub(crate) use lane::{Calls, Lane, Runner};
pub(crate) use stopwatch::Stopwatch;
pub(crate) use verdict::{LONG, Measure, SHORT};

use crate::task::{Origin, Runnable, Site};
use governor::Size;
use limits::Limits;
use std::sync::{Arc, OnceLock};

const PLACES: usize = 512;
/// An origin that finds this many places taken shares the lane in the last of them.
const PROBES: usize = 8;

/// A runtime's lanes for tasks, or those for jobs. Each is made when it is first needed, and stays.
pub(crate) struct Lanes {
    places: Box<[OnceLock<Arc<Lane>>; PLACES]>,
    limits: Arc<Limits>,
}

impl Lanes {
    fn new(limits: Limits) -> Lanes {
        Lanes { places: Box::new([const { OnceLock::new() }; PLACES]), limits: Arc::new(limits) }
    }

    /// `cap` is the number of Ms that tasks may have, with a P or without.
    pub(crate) fn for_tasks(procs: usize, cpus: usize, cap: usize) -> Lanes {
        Lanes::new(Limits::new(Some(cap), Size { base: procs, cpus }))
    }

    pub(crate) fn for_jobs(cpus: usize) -> Lanes {
        Lanes::new(Limits::new(None, Size { base: cpus, cpus }))
    }

    pub(crate) fn set_procs(&self, procs: usize) {
        self.limits.set_base(procs);
    }

    #[inline]
    fn place(&self, origin: Origin, probe: usize) -> &OnceLock<Arc<Lane>> {
        &self.places[(origin.hash() + probe) % PLACES]
    }

    /// False for nearly every origin that has never had a slow G.
    #[inline]
    pub(crate) fn may_have(&self, origin: Origin) -> bool {
        self.place(origin, 0).get().is_some()
    }

    #[inline]
    pub(crate) fn find(&self, origin: Origin) -> Option<&Arc<Lane>> {
        let mut lanes = (0..PROBES).map_while(|probe| self.place(origin, probe).get()).enumerate();
        lanes.find(|(probe, lane)| lane.origin() == origin || probe + 1 == PROBES).map(|(_, lane)| lane)
    }

    /// Whether `origin` has a lane, which a first run that is short would teach nothing.
    pub(crate) fn is_above_suspicion(&self, origin: Origin) -> bool {
        self.find(origin).is_some_and(|lane| lane.is_above_suspicion())
    }

    #[inline]
    pub(crate) fn of(&self, origin: Origin, site: Site) -> &Arc<Lane> {
        let at =
            |probe| self.place(origin, probe).get_or_init(|| Lane::new(origin, site, self.limits.clone()));
        (0..PROBES - 1).map(at).find(|lane| lane.origin() == origin).unwrap_or_else(|| at(PROBES - 1))
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Lane>> {
        self.places.iter().filter_map(OnceLock::get)
    }

    /// Whether they have a thread for every CPU.
    pub(crate) fn fill_cpus(&self) -> bool {
        self.limits.fill_cpus()
    }

    /// How many Gs wait in them.
    pub(crate) fn queued(&self) -> usize {
        self.all().map(|lane| lane.queued()).sum()
    }

    pub(crate) fn held(&self) -> Vec<Held> {
        self.all().filter_map(|lane| lane.held()).collect()
    }

    /// For tasks, at shutdown: takes every one that waits, and refuses more.
    pub(crate) fn close(&self) -> Vec<Runnable> {
        self.limits.close();
        self.all().flat_map(|lane| lane.take_queue()).collect()
    }

    /// For jobs, at shutdown: none is kept waiting any more, since sysmon is about to go.
    pub(crate) fn ungovern(&self) -> Vec<(&Arc<Lane>, Calls)> {
        self.limits.close();
        self.all().map(|lane| (lane, lane.reconsider())).collect()
    }
}
