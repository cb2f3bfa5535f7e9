//! The state that all the scheduler's threads share: its Ps, its queues, and the ways to get an M working.

use super::idle::{Idle, Numbered, Ranked, Recruit};
use super::p::{MHandle, MOrder as Order, Owner, P};
use super::pace::Pace;
use crate::config::{Config, MAX_PROCS};
use crate::context::{Core, Count, Happening, MStatus, Runtime, Table, jitter};
use crate::goroutine::wait_inside;
use crate::lanes::{Calls, Lane, Lanes};
use crate::scheduler::{MView, PView, SchedView, Scheduler};
use crate::shim::{Mutex, lock};
use crate::task::{Habit, Home, Kind, Runnable, SharedQueue};
use crate::threads::{Afterwards, Client, Refusal, Start, Threads};
use gmp_reactor::{Netpoller, nanotime};
use gmp_sys::thread::ThreadState;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

/// The body of an M, from its first order on.
type Main = fn(Arc<Multi>, Arc<MStatus>, &ThreadState, Order) -> Afterwards;

/// Events that are too rare to be worth counting for each P.
#[derive(Clone, Copy)]
pub(super) enum Rare {
    HandOff,
    Preemption,
    Holdback,
}

pub(crate) struct Multi {
    me: Weak<Multi>,
    main: Main,
    core: Arc<Core>,
    threads: Threads,
    /// Every P that the runtime has ever had.
    ps: Table<Arc<P>>,
    /// What threads without a P have made runnable.
    global: SharedQueue,
    idle: Idle<Owner, Arc<MHandle>>,
    lanes: Lanes,
    pace: Pace,
    sysmon: Mutex<Option<JoinHandle<()>>>,
    /// Its Ms, less those that are leaving.
    m_count: AtomicUsize,
    /// How many of them are regulars.
    regulars: AtomicUsize,
    has_light_fence: bool,
    rare: [AtomicU64; 3],
}

impl Numbered for Owner {
    fn number(&self) -> usize {
        self.id()
    }
}

impl Ranked for Arc<MHandle> {
    fn is_regular(&self) -> bool {
        MHandle::is_regular(self)
    }
}

impl Multi {
    pub(super) fn with_main(config: Config, poller: Arc<Netpoller>, main: Main) -> io::Result<Arc<Multi>> {
        let (pace, procs, cpus) = (Pace::new(config.portable)?, config.procs, config.cpus);
        let has_light_fence = !config.portable && gmp_sys::fence::is_available();
        let sched = Arc::new_cyclic(|me: &Weak<Multi>| {
            let core = Core::new(config, poller, me.clone());
            let threads = Threads::new(core.clone(), me.clone(), procs);
            Multi {
                me: me.clone(),
                main,
                core,
                lanes: Lanes::for_tasks(procs, cpus, threads.caps().tasks),
                threads,
                ps: Table::with_capacity(MAX_PROCS),
                global: SharedQueue::default(),
                idle: Idle::new(),
                pace,
                sysmon: Mutex::default(),
                m_count: 0.into(),
                regulars: 0.into(),
                has_light_fence,
                rare: Default::default(),
            }
        });
        sched.idle.resize(procs, |id| sched.create_p(id));
        Ok(sched)
    }

    pub(super) fn start_sysmon(self: &Arc<Self>, main: fn(&Multi)) -> io::Result<()> {
        let sched = self.clone();
        let thread = self.threads.start_helper("gmp-sysmon", move || main(&sched))?;
        self.pace.sysmon_started(thread.thread().id());
        *lock(&self.sysmon) = Some(thread);
        Ok(())
    }

    /// Starts an M for each P. Where the cap is below their number, the rest wait their turn.
    pub(super) fn start_ms(&self) -> io::Result<()> {
        let mut ps: Vec<_> = std::iter::from_fn(|| self.idle.acquire()).collect();
        while let Some(p) = ps.pop() {
            if let Err((Order::Schedule { p, .. }, refusal)) =
                self.add_m(Order::Schedule { p, spinning: false })
            {
                ps.into_iter().chain([p]).for_each(|p| self.release(p, false));
                return if let Refusal::System(error) = refusal { Err(error) } else { Ok(()) };
            }
        }
        Ok(())
    }

    fn create_p(&self, id: usize) -> Option<Owner> {
        (id == self.ps.len()).then(|| {
            let p = P::create(id, self.core.add_p());
            self.ps.push(Arc::clone(&p));
            p
        })
    }

    #[inline]
    pub(super) fn ps(&self) -> &Table<Arc<P>> {
        &self.ps
    }

    #[inline]
    pub(super) fn global(&self) -> &SharedQueue {
        &self.global
    }

    #[inline]
    pub(super) fn idle(&self) -> &Idle<Owner, Arc<MHandle>> {
        &self.idle
    }

    /// Those for tasks.
    #[inline]
    pub(super) fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    #[inline]
    pub(super) fn lanes_of(&self, kind: Kind) -> &Lanes {
        if kind == Kind::Job { self.threads.job_lanes() } else { &self.lanes }
    }

    pub(super) fn has_light_fence(&self) -> bool {
        self.has_light_fence
    }

    pub(super) fn pace(&self) -> &Pace {
        &self.pace
    }

    pub(super) fn count(&self, event: Rare) {
        self.rare[event as usize].fetch_add(1, Relaxed);
    }

    /// Whether `p` should go on running Gs.
    pub(super) fn is_active(&self, p: &P) -> bool {
        p.id() < self.idle.procs() && !self.idle.closed()
    }

    /// Whether any G is queued where an idle P could get at it.
    pub(super) fn has_work(&self) -> bool {
        !self.global.is_empty() || self.ps.iter().any(|p| p.has_stealable())
    }

    /// Starts a spinning M on an idle P, unless one spins already.
    #[inline]
    pub(super) fn wakep(&self) {
        if self.idle.wants_spinner() {
            self.start_spinner();
        }
    }

    pub(super) fn wakep_if_work(&self) {
        if self.idle.wants_spinner() && self.has_work() {
            self.start_spinner();
        }
    }

    /// The same, but also if nobody watches timers and I/O for the idle Ps.
    pub(super) fn wakep_if_needed(&self) {
        if self.has_work() || !self.idle.polling() {
            self.wakep();
        }
    }

    #[cold]
    fn start_spinner(&self) {
        jitter(&self.core);
        if let Some((p, recruit)) = self.idle.recruit_spinner(None) {
            self.start_m(p, recruit, true);
        }
    }

    /// `Err` gives the order back.
    fn send(&self, recruit: Recruit<Arc<MHandle>>, order: Order) -> Result<(), (Order, Refusal)> {
        jitter(&self.core);
        match recruit {
            Recruit::Sleeper(m) => m.mailbox().post(order),
            Recruit::Poller(m) => {
                m.mailbox().post(order);
                self.core.poller().interrupt();
            }
            Recruit::New => return self.add_m(order),
        }
        Ok(())
    }

    fn add_m(&self, mut order: Order) -> Result<(), (Order, Refusal)> {
        let thread = match self.threads.recruit() {
            Ok(thread) => thread,
            Err(refusal) => return Err((order, refusal)),
        };
        self.m_count.fetch_add(1, Relaxed);
        // Nobody may count on a spinner that is held up in the start hook.
        let hooked = self.core.config().on_thread_start.is_some();
        let unspun = hooked
            && if let Order::Schedule { spinning, .. } = &mut order {
                std::mem::take(spinning)
            } else {
                false
            };
        let (sched, main) = (self.me.upgrade().expect("it is borrowed"), self.main);
        thread.run(Box::new(move |status, state| main(sched, status, state, order)));
        if unspun {
            self.idle.stop_spinning();
            // Not for the G that it is meant for, or that would start a thread for every P.
            if self.idle.wants_spinner() && self.idle.has_resting() && self.has_work() {
                self.start_spinner();
            }
        }
        Ok(())
    }

    /// Gives `p` to `recruit`. If no thread is to be had, its Gs wait in the global queue.
    pub(super) fn start_m(&self, p: Owner, recruit: Recruit<Arc<MHandle>>, spinning: bool) {
        if let Err((Order::Schedule { mut p, .. }, _)) = self.send(recruit, Order::Schedule { p, spinning }) {
            // The G that has blocked may be waiting for one of these.
            p.take_jobs().into_iter().for_each(|g| self.threads.send_job(g));
            self.release(p, spinning);
            self.pace.starve();
        }
    }

    /// Whether a sleeper that has idled for long enough may go. One M for each P stays.
    pub(super) fn retire(&self, m: &Arc<MHandle>) -> bool {
        let spare = |count: usize| (count > self.idle.procs()).then(|| count - 1);
        self.m_count.fetch_update(Relaxed, Relaxed, spare).is_ok()
            && self.idle.withdraw(m).inspect_err(|_| _ = self.m_count.fetch_add(1, Relaxed)).is_ok()
    }

    /// For an M that goes for another reason.
    pub(super) fn m_left(&self) {
        self.m_count.fetch_sub(1, Relaxed);
    }

    /// Counts one more regular M, unless there is one for each P.
    pub(super) fn add_regular(&self) -> bool {
        self.regulars
            .fetch_update(Relaxed, Relaxed, |count| (count < self.idle.procs()).then_some(count + 1))
            .is_ok()
    }

    pub(super) fn regular_left(&self) {
        self.regulars.fetch_sub(1, Relaxed);
    }

    /// Makes `p` idle without an M.
    pub(super) fn release(&self, mut p: Owner, was_spinning: bool) {
        p.drain(&self.global);
        p.metrics().set_idle(true, nanotime());
        self.idle.release(p, was_spinning);
    }

    /// Go's handoffp: finds a use for a P whose M is held up.
    pub(super) fn hand_off(&self, mut p: Owner) {
        self.count(Rare::HandOff);
        let from = || p.m().and_then(|m| m.status().curg()).map(|g| (g.id, g.site));
        self.core.trace(p.id(), || Happening::HandOff { from: from() });
        p.set_m(None);
        p.audit().interrupt_round();
        if self.is_active(&p) && p.has_work() {
            return self.start_m(p, self.idle.recruit(), false);
        }
        self.release(p, false);
        self.wakep_if_needed();
    }

    /// An M has gone idle. If its P was the last, calls off sysmon's next round.
    pub(super) fn p_stopped(&self) {
        if self.idle.busy_ps() == 0 {
            self.pace
                .ps_stopped(self.core.next_timer(), self.threads.trim_due(), || self.idle.busy_ps() == 0);
        }
    }

    /// The lane for `g`, if its next run is likely to be slow. A G that has been quick so far is judged by
    /// others of its origin only `in_doubt`.
    #[inline]
    pub(super) fn lane_for(&self, g: &Runnable, in_doubt: bool) -> Option<&Arc<Lane>> {
        let (header, habit) = (g.header(), g.header().habit());
        let (job, first_run) = (header.kind() == Kind::Job, habit == Habit::NEW);
        if job || habit.is_slow() {
            let lane = self.lanes_of(header.kind()).of(header.origin(), header.site());
            (!job || lane.predicts_slow(true)).then_some(lane)
        } else if first_run || in_doubt {
            self.lanes.find(header.origin()).filter(|lane| lane.predicts_slow(first_run))
        } else {
            None
        }
    }

    /// Sends `g` to its lane if `lane_for` says so. Gives it back if it is for a P.
    #[inline]
    pub(super) fn divert(&self, g: Runnable, in_doubt: bool) -> Option<Runnable> {
        match self.lane_for(&g, in_doubt) {
            Some(lane) => lane.push(g).map(|calls| self.answer(lane, calls)).err(),
            None => Some(g),
        }
    }

    /// Does what a lane of either kind has called for.
    pub(super) fn answer(&self, lane: &Arc<Lane>, calls: Calls) {
        if lane.is_for_jobs() {
            return self.threads.answer(lane, calls);
        }
        let mut watch = calls.sysmon;
        for _ in 0..calls.ms {
            let recruit = self.idle.recruit_sleeper().map_or(Recruit::New, Recruit::Sleeper);
            let mut sent = self.send(recruit, Order::Lane(lane.clone())).is_ok();
            if !sent {
                // The M in the netpoller may be the only one that is free.
                sent = !lane.has_runners() && self.recruit_idle(Order::Lane(lane.clone()));
                self.pace.starve();
            }
            watch |= !sent && lane.cancel_summons();
        }
        if watch {
            self.pace.watch(lane.clone());
        }
    }

    /// Gives `order` to any M that is idle, even the poller. Returns whether there was one.
    fn recruit_idle(&self, order: Order) -> bool {
        match self.idle.recruit() {
            Recruit::New => false,
            idle => self.send(idle, order).is_ok(),
        }
    }
}

impl Home for Multi {
    /// Queues `g` from a thread that has no P, and gets it run.
    fn inject(&self, g: Runnable) {
        self.core.count(None, Count::RemoteReadies);
        let divert = |g| if self.core.is_closed() { Some(g) } else { self.divert(g, false) };
        if let Some(g) = self.threads.intercept(g).and_then(divert) {
            self.global.push_or_dispose(g, |g| self.threads.dispose(g));
            self.wakep();
        }
    }
}

impl Runtime for Multi {
    #[inline]
    fn core(&self) -> &Arc<Core> {
        &self.core
    }

    /// A job whose origin is known to be quick runs on its spawner's P.
    fn submit_job(&self, g: Runnable) {
        let Some(g) = self.threads.admit_job(g) else { return };
        // Without hand-off, a job in the queue of a G that blocks on its result would never start.
        let quick = self.core.config().handoff && self.lane_for(&g, false).is_none();
        if quick { g.ready() } else { self.threads.send_job(g) }
    }
}

impl Client for Multi {
    #[inline]
    fn threads(&self) -> &Threads {
        &self.threads
    }

    fn start_cleanly(&self, start: Start) -> io::Result<JoinHandle<()>> {
        self.pace.call(start)
    }

    fn retry_later(&self) -> bool {
        self.pace.starve();
        !self.core.is_closed()
    }

    fn dismiss_idle_m(&self) -> bool {
        // The poller's post may be left empty only if there is no other way for anything to run.
        match self.idle.recruit_sleeper() {
            Some(m) => self.send(Recruit::Sleeper(m), Order::Leave).is_ok(),
            None => self.threads.caps().all == 1 && self.recruit_idle(Order::Leave),
        }
    }

    fn thread_is_free(&self) {
        self.wakep_if_needed();
    }

    fn watch(&self, lane: &Arc<Lane>) {
        self.pace.watch(lane.clone());
    }

    fn wake_by(&self, deadline: u64) {
        self.pace.wake_by(deadline);
    }
}

impl Scheduler for Multi {
    fn block_on(self: Arc<Self>, future: Pin<&mut dyn Future<Output = ()>>) {
        wait_inside(self, future);
    }

    #[inline]
    fn procs(&self) -> usize {
        self.idle.procs()
    }

    fn set_procs(&self, procs: usize) -> usize {
        assert!((1..=MAX_PROCS).contains(&procs));
        let old = self
            .idle
            .resize(procs, |id| self.create_p(id).inspect(|p| p.metrics().set_idle(true, nanotime())));
        self.lanes.set_procs(procs);
        self.ps.iter().skip(procs).filter_map(|p| p.m()).for_each(|m| m.status().nudge());
        self.wakep();
        old
    }

    fn callers_m(&self) -> Option<&Arc<MStatus>> {
        None
    }

    fn has_queued(&self) -> bool {
        self.has_work() || self.lanes.queued() > 0
    }

    fn global_len(&self) -> usize {
        self.global.len() + self.lanes.queued() + self.ps.iter().map(|p| p.overflow_len()).sum::<usize>()
    }

    fn local_len(&self, p: usize) -> usize {
        self.ps.get(p).map_or(0, |p| p.ring_len() + usize::from(p.runnext_address() != 0))
    }

    fn view(&self) -> SchedView {
        let busy = self.ps.iter().filter(|p| !p.metrics().is_idle()).filter_map(|p| p.m());
        let busy = busy.map(|m| MView { spinning: m.is_spinning(), ..MView::of(m.status()) });
        let resting = self.idle.resting().into_iter().map(|m| MView { idle: true, ..MView::of(m.status()) });
        let [handoffs, preemptions, holdbacks] = self.rare.each_ref().map(|count| count.load(Relaxed));
        SchedView {
            ps: self.ps.iter().map(|p| PView { removed: p.id() >= self.procs(), ..p.view() }).collect(),
            ms: busy.chain(resting).collect(),
            has_sysmon: true,
            held: self.lanes.held(),
            handoffs,
            preemptions,
            holdbacks,
            ..SchedView::default()
        }
    }

    fn close(&self, then: Box<dyn FnOnce() + Send>) -> Option<JoinHandle<()>> {
        self.idle.close().into_iter().for_each(|m| m.mailbox().post(Order::Leave));
        self.core.poller().interrupt();
        self.ps.iter().filter_map(|p| p.m()).for_each(|m| m.status().nudge());
        let sysmon = lock(&self.sysmon).take();
        // If sysmon never started, neither did an M.
        if sysmon.is_some() {
            self.pace.close(then)
        } else {
            then()
        }
        sysmon
    }

    fn take_queued(&self, last: bool) -> Vec<Runnable> {
        self.lanes.close().into_iter().chain(self.global.take_all(last)).collect()
    }
}
