//! One lane: its queue, the Ms that serve it, and its record.

use super::governor::{Governor, Look, Restraint};
use super::verdict::{Measure, Suspicion};
use super::{Held, Lanes};
use crate::g::{Origin, Runnable, Site};
use crate::os::probe::{Need, Probe};
use crate::rand::fastrand;
use crate::shim::{Mutex, lock};
use crate::units::MILLISECOND;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicI8, Ordering::Relaxed};

/// How many of a lane's threads sysmon asks about in one look.
const SAMPLE: usize = 8;

pub(crate) struct Lane {
    pub(super) origin: Origin,
    site: Site,
    pub(crate) jobs: bool,
    /// Of first runs, and of later ones.
    suspicion: [AtomicI8; 2],
    /// A copy of the governor's opinion.
    convoy: AtomicBool,
    state: Mutex<State>,
}

struct State {
    queue: VecDeque<Runnable>,
    /// By the ids of their Ms.
    runners: BTreeMap<u64, Runner>,
    /// Ms that are on their way here.
    summoned: usize,
    tally: Tally,
    governor: Governor,
    /// Whether sysmon has it on its list.
    watched: bool,
}

/// An M that runs one of the lane's Gs.
#[derive(Clone, Copy)]
pub(crate) struct Runner {
    pub(crate) m: u64,
    pub(crate) probe: Option<Probe>,
    pub(crate) since: u64,
}

/// The runs that have finished since sysmon last looked.
#[derive(Default)]
struct Tally {
    finished: usize,
    blocked: usize,
    wall: u64,
    cpu: u64,
}

/// What is left to do, outside the lock, for whoever has changed a lane.
#[must_use]
#[derive(Default)]
pub(crate) struct Calls {
    /// Send this many Ms here.
    pub(crate) ms: usize,
    /// Have sysmon look at it.
    pub(crate) sysmon: bool,
}

impl Lane {
    pub(super) fn new(origin: Origin, site: Site, jobs: bool) -> Lane {
        let first = if jobs { Suspicion::PRESUMED } else { Suspicion::default() };
        let state = State {
            queue: VecDeque::new(),
            runners: BTreeMap::new(),
            summoned: 0,
            tally: Tally::default(),
            governor: Governor::new(jobs),
            watched: false,
        };
        let suspicion = [first.0.into(), Suspicion::default().0.into()];
        Lane { origin, site, jobs, suspicion, convoy: false.into(), state: Mutex::new(state) }
    }

    #[inline]
    fn suspicion(&self, first_run: bool) -> Suspicion {
        Suspicion(self.suspicion[usize::from(!first_run)].load(Relaxed))
    }

    #[inline]
    fn revise(&self, first_run: bool, change: impl FnOnce(Suspicion) -> Suspicion) {
        let old = self.suspicion(first_run);
        let new = change(old);
        // Once it has settled, every P only reads it.
        if new != old {
            self.suspicion[usize::from(!first_run)].store(new.0, Relaxed);
        }
    }

    /// Whether a G of this origin, of which nothing else is known, is likely to be slow.
    #[inline]
    pub(crate) fn predicts_slow(&self, first_run: bool) -> bool {
        self.suspicion(first_run).predicts_slow()
    }

    /// Whether a first run that is short would teach it nothing.
    pub(crate) fn is_above_suspicion(&self) -> bool {
        !self.jobs && self.suspicion(true) == Suspicion::NONE
    }

    /// Learns from the run of a task that was not known to be slow.
    pub(crate) fn learn(&self, first_run: bool, slow: bool) {
        self.revise(first_run, |suspicion| suspicion.after(slow));
    }

    #[inline]
    pub(crate) fn learn_from_job(&self, wall: u64) {
        self.revise(true, |suspicion| suspicion.after_job(wall));
    }

    /// Its jobs change their thread's settings, so they must not run where tasks do.
    pub(crate) fn distrust(&self) {
        self.revise(true, |_| Suspicion::UTMOST);
    }

    pub(crate) fn is_convoy(&self) -> bool {
        self.convoy.load(Relaxed)
    }

    /// Gives `g` back if the lanes have closed, or this one has no M and may have none.
    pub(crate) fn push(&self, lanes: &Lanes, g: Runnable) -> Result<Calls, Runnable> {
        let state = &mut *lock(&self.state);
        if !self.jobs && (lanes.is_closed() || state.threads() == 0 && !lanes.has_room(0)) {
            return Err(g);
        }
        state.enqueue(g);
        Ok(self.calls(lanes, state))
    }

    /// Counts an M whose G has lost its P.
    pub(crate) fn adopt(&self, lanes: &Lanes, runner: Runner) -> Calls {
        let state = &mut *lock(&self.state);
        state.runners.insert(runner.m, runner);
        self.count(lanes, 1);
        self.calls(lanes, state)
    }

    /// The next G for an M that has been summoned, or has `ended` a run. `again` is the G of that run, if it is
    /// to go on. With None, the M is no longer the lane's.
    pub(crate) fn next(
        &self,
        lanes: &Lanes,
        runner: Runner,
        ended: Option<Measure>,
        again: Option<Runnable>,
    ) -> (Option<Runnable>, Calls) {
        let state = &mut *lock(&self.state);
        match ended {
            Some(run) => state.tally.add(run),
            None => state.summoned -= 1,
        }
        again.into_iter().for_each(|g| state.enqueue(g));
        state.runners.remove(&runner.m);
        let others = state.runners.len();
        let stays = others < state.governor.width(lanes.size(self.jobs))
            && (self.jobs || others == 0 || !lanes.is_overdrawn());
        let g = if stays { state.queue.pop_front() } else { None };
        match g {
            Some(_) => drop(state.runners.insert(runner.m, runner)),
            None => self.count(lanes, -1),
        }
        if state.queue.is_empty() && state.queue.capacity() > 1024 {
            state.queue = VecDeque::new();
        }
        (g, self.calls(lanes, state))
    }

    /// For an M that will run no more of the lane's Gs, or none for a long time.
    pub(crate) fn leave(&self, lanes: &Lanes, m: u64) -> Calls {
        let state = &mut *lock(&self.state);
        state.runners.remove(&m).expect("it was the lane's");
        self.count(lanes, -1);
        self.calls(lanes, state)
    }

    /// For an M that was summoned and cannot come. Returns the Gs that would wait for ever.
    pub(crate) fn give_up(&self, lanes: &Lanes) -> Vec<Runnable> {
        let state = &mut *lock(&self.state);
        state.summoned -= 1;
        self.count(lanes, -1);
        if state.threads() == 0 { state.queue.drain(..).collect() } else { Vec::new() }
    }

    pub(super) fn ungovern(&self, lanes: &Lanes) -> Calls {
        let state = &mut *lock(&self.state);
        state.governor.rest();
        self.calls(lanes, state)
    }

    pub(super) fn take_queue(&self) -> VecDeque<Runnable> {
        std::mem::take(&mut lock(&self.state).queue)
    }

    pub(super) fn queued(&self) -> usize {
        lock(&self.state).queue.len()
    }

    fn count(&self, lanes: &Lanes, change: isize) {
        if !self.jobs {
            lanes.count_threads(change);
        }
    }

    /// Only a few Ms are on their way at a time, and each that arrives calls the next. So no P spends long on
    /// starting threads, and none is woken for a G that an M which is here gets to first.
    fn calls(&self, lanes: &Lanes, state: &mut State) -> Calls {
        let size = lanes.size(self.jobs);
        let (width, mut ms) = (state.governor.width(size), 0);
        while state.summoned < state.queue.len().min(size.cpus.max(2))
            && state.threads() < width
            && (self.jobs || lanes.has_room(state.threads()))
        {
            state.summoned += 1;
            self.count(lanes, 1);
            ms += 1;
        }
        let sysmon =
            !state.watched && (state.runners.len() > size.base || state.queue.len() > state.summoned);
        if sysmon {
            (state.watched, state.tally) = (true, Tally::default());
        }
        Calls { ms, sysmon }
    }

    /// A few of the threads that run its Gs, at random.
    pub(crate) fn sample(&self) -> Vec<Runner> {
        let runners = &lock(&self.state).runners;
        let stride = runners.len().div_ceil(SAMPLE).max(1);
        runners.values().skip(fastrand(stride as u32) as usize).step_by(stride).copied().collect()
    }

    /// Whether Gs wait, and none has finished since the last look.
    pub(crate) fn is_stalled(&self) -> bool {
        let state = lock(&self.state);
        state.tally.finished == 0 && !state.queue.is_empty()
    }

    /// Sysmon's look, `elapsed` after its last. Returns how soon the next is due, if one is.
    pub(crate) fn govern(
        &self,
        lanes: &Lanes,
        (now, elapsed): (u64, u64),
        needs: &[Need],
        yielding: bool,
    ) -> (Option<u64>, Calls) {
        let (state, size) = (&mut *lock(&self.state), lanes.size(self.jobs));
        let Tally { finished, blocked, wall, cpu } = std::mem::take(&mut state.tally);
        let (queued, running) = (state.queue.len(), state.runners.len());
        if queued == 0 && (running <= size.base || finished == 0 && elapsed >= 10 * MILLISECOND) {
            state.governor.rest();
            state.watched = false;
            return (None, Calls::default());
        }
        let usual = (4 * wall / finished.max(1) as u64).max(20 * MILLISECOND);
        let stuck = state.runners.values().filter(|runner| runner.since + usual < now).count();
        let look = Look { elapsed, queued, running, stuck, finished, blocked, cpu, needs, yielding };
        let interval = state.governor.look(&look, size);
        self.convoy.store(state.governor.is_convoy(), Relaxed);
        (Some(interval), self.calls(lanes, state))
    }

    /// None unless Gs wait for a thread that is not to come.
    pub(crate) fn held(&self, lanes: &Lanes) -> Option<Held> {
        let state = lock(&self.state);
        let restraint = if state.threads() >= state.governor.width(lanes.size(self.jobs)) {
            state.governor.restraint()
        } else if !self.jobs && !lanes.has_room(state.threads()) {
            Restraint::Cap
        } else {
            return None;
        };
        let (waiting, threads) = (state.queue.len().saturating_sub(state.summoned), state.runners.len());
        (waiting > 0).then_some(Held { site: self.site, restraint, waiting, threads })
    }
}

impl State {
    fn threads(&self) -> usize {
        self.runners.len() + self.summoned
    }

    /// A G whose last run was short goes first. That starves nobody, since each such run uses up some of
    /// what keeps it here.
    fn enqueue(&mut self, g: Runnable) {
        if g.header().habit().is_mending() { self.queue.push_front(g) } else { self.queue.push_back(g) }
    }
}

impl Tally {
    fn add(&mut self, run: Measure) {
        self.finished += 1;
        self.blocked += usize::from(run.blocked);
        self.wall += run.wall;
        self.cpu += run.cpu;
    }
}
