//! One lane: its queue, the Ms that serve it, and its record.

use super::governor::{Governor, Restraint};
use super::limits::Limits;
use super::look::Look;
use super::verdict::{LONG, Luck, Measure, Suspicion};
use crate::context::{MStatus, fastrand};
use crate::shim::{Mutex, lock};
use crate::task::{Origin, Runnable, Site};
use crate::units::{MICROSECOND, MILLISECOND};
use gmp_sys::probe::{Need, Probe};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI8, AtomicU8, Ordering::Relaxed};

/// How many of a lane's threads sysmon asks about in one look.
const SAMPLE: usize = 8;
/// After this many runs in a row have blocked, the next is taken to do so too.
const STREAK: u8 = 16;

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

pub(crate) struct Lane {
    origin: Origin,
    site: Site,
    limits: Arc<Limits>,
    /// Of first runs, and of later ones.
    suspicion: [AtomicI8; 2],
    /// A copy of the governor's opinion.
    convoy: AtomicBool,
    last_computed: AtomicBool,
    /// How many runs in a row have blocked, up to `STREAK`.
    streak: AtomicU8,
    /// A copy of what its luck says.
    runs_per_credit: AtomicU8,
    state: Mutex<State>,
}

struct State {
    queue: VecDeque<Runnable>,
    /// By the ids of their Ms.
    runners: BTreeMap<u64, Runner>,
    /// Ms that are on their way here.
    summoned: usize,
    tally: Tally,
    luck: Luck,
    governor: Governor,
    /// Whether sysmon has it on its list.
    watched: bool,
}

/// An M that runs one of the lane's Gs.
#[derive(Clone, Copy)]
pub(crate) struct Runner {
    m: u64,
    probe: Option<Probe>,
    since: u64,
}

impl Runner {
    pub(crate) fn new(m: &MStatus, since: u64) -> Runner {
        Runner { m: m.id(), probe: m.probe(), since }
    }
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
    pub(super) fn new(origin: Origin, site: Site, limits: Arc<Limits>) -> Arc<Lane> {
        let jobs = limits.are_for_jobs();
        let first = if jobs { Suspicion::PRESUMED } else { Suspicion::default() };
        let state = State {
            queue: VecDeque::new(),
            runners: BTreeMap::new(),
            summoned: 0,
            tally: Tally::default(),
            luck: Luck::default(),
            governor: Governor::new(jobs),
            watched: false,
        };
        let suspicion = [first.0.into(), Suspicion::default().0.into()];
        Arc::new(Lane {
            origin,
            site,
            limits,
            suspicion,
            convoy: false.into(),
            last_computed: false.into(),
            streak: 0.into(),
            runs_per_credit: 1.into(),
            state: Mutex::new(state),
        })
    }

    #[inline]
    pub(super) fn origin(&self) -> Origin {
        self.origin
    }

    pub(crate) fn is_for_jobs(&self) -> bool {
        self.limits.are_for_jobs()
    }

    /// From when it asks for sysmon to when that should look. Its threads need a moment to get to where they
    /// block. Jobs are not kept waiting before that look, so for them it need not hurry.
    pub(crate) fn first_look(&self) -> u64 {
        if self.is_for_jobs() { 4 * MILLISECOND } else { 50 * MICROSECOND }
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
        self.suspicion(true) == Suspicion::NONE
    }

    /// Whether its first runs have lately been slow more often than chance would explain.
    pub(crate) fn is_suspect(&self) -> bool {
        self.suspicion(true).0 > 0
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

    /// Whether a short run in its convoy is to count for its G. Decided by lot, since a G has no room to count in.
    pub(crate) fn credits_short_run(&self) -> bool {
        fastrand(self.runs_per_credit.load(Relaxed).into()) == 0
    }

    /// Whether the last run to end here computed for long, and did not block.
    pub(crate) fn last_computed(&self) -> bool {
        self.last_computed.load(Relaxed)
    }

    /// Whether its last runs have all blocked.
    pub(crate) fn always_blocks(&self) -> bool {
        self.streak.load(Relaxed) == STREAK
    }

    /// Gives `g` back if the lanes have closed, or this one has no M and may have none.
    pub(crate) fn push(&self, g: Runnable) -> Result<Calls, Runnable> {
        let state = &mut *lock(&self.state);
        if !self.is_for_jobs()
            && (self.limits.is_closed() || state.threads() == 0 && !self.limits.have_room(0))
        {
            return Err(g);
        }
        state.enqueue(g);
        Ok(self.calls(state))
    }

    /// Counts an M whose G has lost its P.
    pub(crate) fn adopt(&self, runner: Runner) -> Calls {
        let state = &mut *lock(&self.state);
        state.runners.insert(runner.m, runner);
        self.limits.count_threads(1);
        self.calls(state)
    }

    /// The next G for an M that has been summoned, or has `ended` a run. `again` is the G of that run, if it is
    /// to go on. With None, the M is no longer the lane's.
    pub(crate) fn next(
        &self,
        runner: Runner,
        ended: Option<Measure>,
        again: Option<Runnable>,
    ) -> (Option<Runnable>, Calls) {
        let state = &mut *lock(&self.state);
        match ended {
            Some(run) => {
                state.tally.add(run);
                state.luck = state.luck.after(run);
                // Unwatched, it has no queue, and nobody would notice that its convoy is over.
                self.runs_per_credit
                    .store(if state.watched { state.luck.runs_per_credit() } else { 1 }, Relaxed);
                self.last_computed.store(run.cpu >= 4 * LONG && !run.blocked, Relaxed);
                self.streak
                    .store(if run.blocked { STREAK.min(self.streak.load(Relaxed) + 1) } else { 0 }, Relaxed);
            }
            None => state.summoned -= 1,
        }
        again.into_iter().for_each(|g| state.enqueue(g));
        state.runners.remove(&runner.m);
        let others = state.runners.len();
        let stays = others < self.width(state) && (others == 0 || !self.limits.are_overdrawn());
        let g = if stays { state.queue.pop_front() } else { None };
        match g {
            Some(_) => drop(state.runners.insert(runner.m, runner)),
            None => self.limits.count_threads(-1),
        }
        if state.queue.is_empty() && state.queue.capacity() > 1024 {
            state.queue = VecDeque::new();
        }
        (g, self.calls(state))
    }

    /// For an M that will run no more of the lane's Gs, or none for a long time.
    pub(crate) fn leave(&self, m: u64) -> Calls {
        let state = &mut *lock(&self.state);
        state.runners.remove(&m).expect("it was the lane's");
        self.limits.count_threads(-1);
        self.calls(state)
    }

    /// For an M that was summoned and cannot come. Returns whether sysmon is to be told, so that it tries again.
    #[must_use]
    pub(crate) fn cancel_summons(&self) -> bool {
        let state = &mut *lock(&self.state);
        state.summoned -= 1;
        self.limits.count_threads(-1);
        !std::mem::replace(&mut state.watched, true)
    }

    /// Takes its Gs if no M is there or on its way for them.
    pub(crate) fn take_stranded(&self) -> VecDeque<Runnable> {
        let state = &mut *lock(&self.state);
        if state.threads() == 0 { std::mem::take(&mut state.queue) } else { VecDeque::new() }
    }

    pub(crate) fn has_runners(&self) -> bool {
        !lock(&self.state).runners.is_empty()
    }

    pub(super) fn reconsider(&self) -> Calls {
        self.calls(&mut lock(&self.state))
    }

    pub(super) fn take_queue(&self) -> VecDeque<Runnable> {
        std::mem::take(&mut lock(&self.state).queue)
    }

    pub(super) fn queued(&self) -> usize {
        lock(&self.state).queue.len()
    }

    fn width(&self, state: &State) -> usize {
        if self.limits.is_closed() { usize::MAX } else { state.governor.width(self.limits.size()) }
    }

    /// Only a few Ms are on their way at a time, and each that arrives calls the next. So no P spends long on
    /// starting threads, and none is woken for a G that an M which is here gets to first.
    fn calls(&self, state: &mut State) -> Calls {
        let size = self.limits.size();
        let (width, mut ms) = (self.width(state), 0);
        while state.summoned < state.queue.len().min(size.cpus.max(2))
            && state.threads() < width
            && self.limits.have_room(state.threads())
        {
            state.summoned += 1;
            self.limits.count_threads(1);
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
    pub(crate) fn sample(&self) -> Vec<Option<Probe>> {
        let runners = &lock(&self.state).runners;
        let stride = runners.len().div_ceil(SAMPLE).max(1);
        runners
            .values()
            .skip(fastrand(stride as u32) as usize)
            .step_by(stride)
            .map(|runner| runner.probe)
            .collect()
    }

    /// Whether Gs wait, and none has finished since the last look.
    pub(crate) fn is_stalled(&self) -> bool {
        let state = lock(&self.state);
        state.tally.finished == 0 && !state.queue.is_empty()
    }

    /// Sysmon's look, `elapsed` after its last. Returns how soon the next is due, if one is.
    pub(crate) fn govern(
        &self,
        (now, elapsed): (u64, u64),
        needs: &[Need],
        yielding: bool,
    ) -> (Option<u64>, Calls) {
        let (state, size) = (&mut *lock(&self.state), self.limits.size());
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
        (Some(interval), self.calls(state))
    }

    /// None unless Gs wait for a thread that is not to come.
    pub(crate) fn held(&self) -> Option<Held> {
        let state = &*lock(&self.state);
        let restraint = if state.threads() >= self.width(state) {
            state.governor.restraint()
        } else if !self.limits.have_room(state.threads()) {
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

    /// A G whose last run was short goes first. That starves nobody, since such runs use up what keeps it here.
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
