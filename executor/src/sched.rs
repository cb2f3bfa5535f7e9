//! A runtime's shared state: its Ps, its queues, and the ways to get an M working.

use crate::caps::Caps;
use crate::config::{Config, Flavor, MAX_PROCS};
use crate::current_thread::Seat;
use crate::g::habit::Habit;
use crate::g::slab::{Home, Slab};
use crate::g::{Kind, Runnable};
use crate::global::Global;
use crate::idle::{Idle, Numbered, Recruit};
use crate::inspect::trace::{Happening, Recorder};
use crate::jobs::Jobs;
use crate::lanes::{Calls, Lane, Lanes};
use crate::local::Local;
use crate::m::{Errand, M, Order};
use crate::os::thread::ThreadState;
use crate::p::{Owner, P, PMetrics};
use crate::sysmon::Sysmon;
use crate::threads::{Pool, Refusal, Threads};
use gmp_reactor::{Clock, Netpoller, TimerHeap, nanotime};
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;
use std::time::Instant;

/// The unit of `Sched::coarse_now`, in nanoseconds. 32 bits of these last 497 days.
pub(crate) const COARSE_TICK: u64 = 10_000_000;

/// Events that are too rare to be worth counting for each P.
#[derive(Default)]
pub(crate) struct Events {
    pub(crate) handoffs: AtomicU64,
    pub(crate) preemptions: AtomicU64,
    pub(crate) cap_hits: AtomicU64,
    pub(crate) holdbacks: AtomicU64,
}

/// One runtime.
pub struct Sched {
    pub(crate) config: Config,
    /// Gs that a busy P runs before it looks up from its queue.
    pub(crate) interval: u32,
    pub(crate) has_light_fence: bool,
    me: Weak<Sched>,
    /// Ps are never freed or moved, so any thread may look at any of them without a lock.
    ps: Box<[OnceLock<Arc<P>>]>,
    p_count: AtomicUsize,
    coarse_now: AtomicU32,
    pub(crate) global: Global,
    pub(crate) idle: Idle<Owner, Arc<M>, Errand>,
    /// The Ms of `Pool::Jobs`. It has no Ps.
    pub(crate) idle_for_jobs: Idle<Owner, Arc<M>, Errand>,
    pub(crate) lanes: Lanes,
    pub(crate) caps: Caps,
    /// That of the thread that built the runtime, with which every M is to start.
    pub(crate) thread_state: ThreadState,
    pub(crate) slab: Arc<Slab>,
    pub(crate) poller: Arc<Netpoller>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) threads: Threads,
    pub(crate) jobs: Jobs,
    /// None on a current-thread runtime, which has a `seat` instead.
    pub(crate) sysmon: Option<Sysmon>,
    pub(crate) seat: Seat,
    pub(crate) events: Events,
    pub(crate) recorder: Recorder,
    has_goroutines: AtomicBool,
    doing_chores: AtomicBool,
}

impl Numbered for Owner {
    fn number(&self) -> usize {
        self.id
    }
}

impl Home for Sched {
    fn inject(&self, g: Runnable) {
        Sched::inject(self, g);
    }

    fn ms(&self) -> Vec<Arc<M>> {
        self.all_ms()
    }
}

impl Sched {
    /// Builds a runtime and starts its threads. It lives until [`Sched::shutdown`].
    pub fn start(config: Config) -> io::Result<Arc<Sched>> {
        let threaded = config.flavor == Flavor::MultiThread;
        let poller = Netpoller::new(config.max_events, config.portable)?;
        let sysmon = threaded.then(|| Sysmon::new(config.portable)).transpose()?;
        let caps = Caps::new(config.max_threads, config.max_jobs, threaded.then_some(config.procs));
        let sched = Arc::new_cyclic(|me: &Weak<Sched>| Sched {
            interval: config.global_queue_interval.min(config.event_interval).saturating_sub(1),
            has_light_fence: threaded && !config.portable && crate::os::fence::is_available(),
            me: me.clone(),
            ps: (0..if threaded { MAX_PROCS } else { 1 }).map(|_| OnceLock::new()).collect(),
            p_count: 0.into(),
            coarse_now: 0.into(),
            global: Global::default(),
            idle: Idle::new(),
            idle_for_jobs: Idle::new(),
            lanes: Lanes::new(config.procs, config.cpus, caps.tasks),
            caps,
            thread_state: ThreadState::of_this_thread(),
            slab: Slab::new(me.clone()),
            poller,
            clock: Clock::new(!threaded, config.start_paused),
            threads: Threads::default(),
            jobs: Jobs::default(),
            sysmon,
            seat: Seat::default(),
            events: Events::default(),
            recorder: Recorder::default(),
            has_goroutines: false.into(),
            doing_chores: false.into(),
            config,
        });
        sched.set_coarse_now(nanotime());
        if !threaded {
            drop(sched.create_p(0));
            sched.seat.furnish(&sched);
        } else if let Err(error) = sched.start_threads() {
            sched.shutdown(crate::Patience::Forever);
            return Err(error);
        }
        Ok(sched)
    }

    fn start_threads(self: &Arc<Self>) -> io::Result<()> {
        self.idle.resize(self.config.procs, |id| self.create_p(id));
        self.start_sysmon()?;
        let mut ps: Vec<_> = std::iter::from_fn(|| self.idle.acquire()).collect();
        let mut result = Ok(());
        while let Some(p) = ps.pop() {
            let order = Order::Schedule { p, spinning: false };
            let started = if result.is_ok() {
                self.start_thread(Pool::Tasks, order)
            } else {
                Err((order, Refusal::Cap))
            };
            if let Err((Order::Schedule { p, .. }, refusal)) = started {
                // Where the cap is below the number of Ps, the rest wait their turn.
                self.release(p, false);
                if let Refusal::System(error) = refusal {
                    result = Err(error);
                }
            }
        }
        result
    }

    fn create_p(&self, id: usize) -> Option<Owner> {
        self.ps[id].get().is_none().then(|| {
            let p = P::create(id, TimerHeap::new(self.clock.clone(), self.poller.clone()));
            self.ps[id].get_or_init(|| Arc::clone(&p));
            self.p_count.store(id + 1, Release);
            p
        })
    }

    pub(crate) fn arc(&self) -> Arc<Sched> {
        self.me.upgrade().expect("a runtime that is borrowed is alive")
    }

    /// The settings that it was built with.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Tells it from other runtimes and sets.
    pub fn id(&self) -> std::num::NonZeroU64 {
        self.slab.id
    }

    /// Its clock.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// The number of Ps.
    pub fn procs(&self) -> usize {
        self.idle.procs().max(1)
    }

    /// Changes the number of Ps of a multi-thread runtime, and returns the old number.
    ///
    /// # Panics
    /// On another kind of runtime, or unless `procs` is from 1 to [`MAX_PROCS`].
    pub fn set_procs(&self, procs: usize) -> usize {
        assert!(self.sysmon.is_some() && (1..=MAX_PROCS).contains(&procs));
        let old =
            self.idle.resize(procs, |id| self.create_p(id).inspect(|p| p.metrics.set_idle(true, nanotime())));
        self.lanes.set_procs(procs);
        self.ps().skip(procs).filter_map(|p| p.m()).for_each(|m| m.requests().nudge());
        self.wakep();
        old
    }

    /// Whether `p` should go on running Gs.
    pub(crate) fn is_active(&self, p: &P) -> bool {
        p.id < self.idle.procs() && !self.idle.closed()
    }

    /// Counts removed Ps too.
    pub(crate) fn p_count(&self) -> usize {
        self.p_count.load(Acquire)
    }

    pub(crate) fn p(&self, id: usize) -> Option<&Arc<P>> {
        self.ps.get(id)?.get()
    }

    /// Every P that the runtime has ever had.
    pub(crate) fn ps(&self) -> impl Iterator<Item = &Arc<P>> {
        self.ps[..self.p_count()].iter().map(|p| p.get().expect("counted after it was set"))
    }

    /// Its threads' Ms, and the one that callers of `block_on` take turns to be.
    pub(crate) fn all_ms(&self) -> Vec<Arc<M>> {
        self.seat.m.get().cloned().into_iter().chain(self.threads.ms()).collect()
    }

    /// What P number `id` has done so far.
    pub fn p_metrics(&self, id: usize) -> Option<&PMetrics> {
        self.p(id).map(|p| &p.metrics)
    }

    /// How many Gs are in the global queue, or wait in lanes.
    pub fn global_len(&self) -> usize {
        self.global.len() + self.lanes.queued() + self.ps().map(|p| p.backlog_len()).sum::<usize>()
    }

    /// How many futures and goroutines have not ended.
    pub fn alive_tasks(&self) -> usize {
        (self.threads.tasks(&self.slab) + self.seat.tasks()).max(0) as usize
    }

    /// The time, without the cost of reading a clock. It is kept fresh while any P is busy.
    #[inline]
    pub(crate) fn coarse_now(&self) -> u32 {
        self.coarse_now.load(Relaxed)
    }

    pub(crate) fn set_coarse_now(&self, now: u64) {
        let now = (now / COARSE_TICK) as u32;
        if self.coarse_now() != now {
            self.coarse_now.store(now, Relaxed);
        }
    }

    /// A point where the order of threads matters.
    #[inline]
    pub(crate) fn jitter(&self) {
        if self.config.jitter {
            crate::rand::dawdle();
        }
    }

    /// Queues `g` from a thread that has no P, and gets it run.
    pub(crate) fn inject(&self, g: Runnable) {
        if g.header().kind == Kind::Job {
            return self.send_job(g);
        }
        let g = match self.lane_for(&g, false) {
            Some(lane) => match self.send_to_lane(lane, g) {
                Ok(()) => return,
                Err(g) => g,
            },
            None => g,
        };
        self.global.push(g);
        if self.global.is_closed() {
            self.dispose_of_queued();
        }
        if self.sysmon.is_some() { self.wakep() } else { self.poller.wake_by(0) }
    }

    /// Whether tasks that turn out to be slow are taken off the Ps.
    #[inline]
    pub(crate) fn has_handoff(&self) -> bool {
        self.config.handoff && self.sysmon.is_some()
    }

    /// The lane for `g`, if its next run is likely to be slow. A G that has been quick so far is judged by
    /// others of its origin only `in_doubt`.
    #[inline]
    pub(crate) fn lane_for(&self, g: &Runnable, in_doubt: bool) -> Option<&Arc<Lane>> {
        let (header, habit) = (g.header(), g.header().habit());
        let (job, first_run) = (header.kind == Kind::Job, habit == Habit::NEW);
        if job || habit.is_slow() {
            let lane = self.lanes.of(header.origin(), header.site, job);
            (!job || lane.predicts_slow(true)).then_some(lane)
        } else if (first_run || in_doubt) && self.has_handoff() {
            self.lanes.find(header.origin(), false).filter(|lane| lane.predicts_slow(first_run))
        } else {
            None
        }
    }

    /// Gives `g` back if it must make do with a P.
    pub(crate) fn send_to_lane(&self, lane: &Arc<Lane>, g: Runnable) -> Result<(), Runnable> {
        lane.push(&self.lanes, g).map(|calls| self.answer(lane, calls))
    }

    pub(crate) fn answer(&self, lane: &Arc<Lane>, calls: Calls) {
        if let (true, Some(sysmon)) = (calls.sysmon, &self.sysmon) {
            sysmon.watch(lane.clone());
        }
        (0..calls.ms).for_each(|_| self.send_errand(Errand::Lane(lane.clone())));
    }

    /// `p` has come to the end of a round, or of its work.
    pub(crate) fn end_round(&self, p: &mut Owner, now: u64) {
        let runs = p.runs();
        if self.has_handoff() {
            p.audit().end_round(now, runs);
        }
    }

    /// Whether any G is queued where an idle P could get at it.
    pub(crate) fn has_work(&self) -> bool {
        !self.global.is_empty() || self.ps().any(|p| p.has_loot())
    }

    /// Starts a spinning M on an idle P, unless one spins already.
    #[inline]
    pub(crate) fn wakep(&self) {
        if self.idle.wants_spinner() {
            self.start_spinner();
        }
    }

    pub(crate) fn wakep_if_work(&self) {
        if self.idle.wants_spinner() && self.has_work() {
            self.start_spinner();
        }
    }

    #[cold]
    fn start_spinner(&self) {
        self.jitter();
        if let Some((p, recruit)) = self.idle.recruit_spinner(None) {
            self.start_m(p, recruit, true);
        }
    }

    /// Gives `p` to `recruit`. If no thread is to be had, its Gs wait in the global queue.
    pub(crate) fn start_m(&self, p: Owner, recruit: Recruit<Arc<M>>, spinning: bool) {
        let order = Order::Schedule { p, spinning };
        self.jitter();
        match recruit {
            Recruit::Sleeper(m) => m.post(order),
            Recruit::Poller(m) => {
                m.post(order);
                self.poller.interrupt();
            }
            Recruit::New => {
                if let Err((Order::Schedule { mut p, .. }, _)) = self.start_thread(Pool::Tasks, order) {
                    // The G that has blocked may be waiting for one of these.
                    p.take_jobs().into_iter().for_each(|g| self.send_job(g));
                    self.release(p, spinning);
                    self.starve();
                }
            }
        }
    }

    /// Makes `p` idle without an M.
    pub(crate) fn release(&self, mut p: Owner, was_spinning: bool) {
        p.drain(&self.global);
        p.metrics.set_idle(true, nanotime());
        self.idle.release(p, was_spinning);
    }

    /// Go's handoffp: finds a use for a P whose M is held up.
    pub(crate) fn hand_off(&self, mut p: Owner) {
        self.events.handoffs.fetch_add(1, Relaxed);
        self.trace(p.id, || Happening::HandOff {
            from: p.m().and_then(|m| m.curg()).map(|g| (g.id, g.site)),
        });
        p.set_m(None);
        p.audit().interrupt_round();
        if self.is_active(&p) && p.has_work() {
            return self.start_m(p, self.idle.recruit(), false);
        }
        self.release(p, false);
        if self.has_work() || !self.idle.polling() {
            self.wakep();
        }
    }

    /// When to wake for the timers of any P, on the runtime's clock.
    pub(crate) fn next_timer(&self) -> u64 {
        self.ps().map(|p| p.timers.wake_at()).min().unwrap_or(u64::MAX)
    }

    /// Collects the due timers of `ps`. Reads the clock only if they have any timer.
    pub(crate) fn expire_timers<'a>(&self, ps: impl Iterator<Item = &'a Arc<P>>, ready: &mut Vec<Waker>) {
        let mut time = None;
        for p in ps.filter(|p| p.timers.earliest() != u64::MAX) {
            let now = *time.get_or_insert_with(|| self.clock.now());
            if p.timers.earliest() <= now {
                p.timers.expire(now, ready);
            }
        }
    }

    #[inline]
    pub(crate) fn note_goroutines(&self) {
        if !self.has_goroutines.load(Relaxed) {
            self.has_goroutines.store(true, Relaxed);
        }
    }

    /// When spare stacks or Gs will have lain unused for long enough to be given back.
    pub(crate) fn chores_due(&self) -> u64 {
        if self.doing_chores.load(Relaxed) {
            return u64::MAX;
        }
        let keep_alive = self.config.keep_alive;
        let stacks =
            self.has_goroutines.load(Relaxed).then(|| gmp_stackful::next_retirement(keep_alive)).flatten();
        let stacks =
            stacks.map(|due| nanotime() + due.saturating_duration_since(Instant::now()).as_nanos() as u64);
        self.slab.surplus_since().saturating_add(keep_alive.as_nanos() as u64).min(stacks.unwrap_or(u64::MAX))
    }

    pub(crate) fn start_chores_if_due(&self) {
        if self.chores_due() <= nanotime() && !self.doing_chores.swap(true, Relaxed) {
            self.send_errand(Errand::Chores);
        }
    }

    pub(crate) fn do_chores(&self) {
        let keep_alive = self.config.keep_alive;
        if self.slab.surplus_since().saturating_add(keep_alive.as_nanos() as u64) <= nanotime() {
            self.slab.trim();
        }
        gmp_stackful::retire_idle(keep_alive);
        self.doing_chores.store(false, Relaxed);
        self.remind_of_chores();
    }

    /// For an M without a P that may have left spare memory: nobody else would think of it.
    pub(crate) fn remind_of_chores(&self) {
        match &self.sysmon {
            Some(sysmon) => sysmon.wake_by(self.chores_due()),
            None => self.poller.wake_by(self.chores_due()),
        }
    }
}

/// Why the current runtime cannot provide something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// There is no current runtime.
    NoRuntime,
    /// It was built without that driver.
    Disabled,
}

/// The netpoller of the current runtime.
pub fn current_netpoller() -> Result<Arc<Netpoller>, Unavailable> {
    let sched = Local::get().sched().ok_or(Unavailable::NoRuntime)?;
    sched.config.io.then(|| sched.poller.clone()).ok_or(Unavailable::Disabled)
}

/// The timer heap of the current P, or of the first if the caller has none.
pub fn current_timer_heap() -> Result<Arc<TimerHeap>, Unavailable> {
    let local = Local::get();
    let sched = local.sched().ok_or(Unavailable::NoRuntime)?;
    let own = local.worker().and_then(|worker| sched.p(worker.p_id.get()?));
    let p = own.or_else(|| sched.p(0)).expect("a runtime has a P");
    sched.config.time.then(|| p.timers.clone()).ok_or(Unavailable::Disabled)
}
