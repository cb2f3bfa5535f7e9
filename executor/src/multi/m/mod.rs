//! An M of the multi-thread scheduler: the state that only its own thread touches, and how it lends its P.

mod audit;
mod find;
mod lane;
mod life;
mod neighbour;
mod share;
mod stand_in;
mod steal;

pub(super) use life::main;

use super::p::{Loan, MHandle, Owner};
use super::sched::Multi;
use crate::context::{Count, M, MBase, MStatus, Runtime, jitter};
use crate::goroutine::{self, Carrier, G0};
use crate::lanes::Measure;
use crate::task::{Home, Kind, RunQueue, Runnable, UNSTABLE, contain};
use crate::threads::Client;
use audit::Timed;
use gmp_sys::thread::ThreadState;
use neighbour::Glance;
use share::Share;
use stand_in::Term;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::Waker;
use steal::Thefts;

struct MultiM {
    base: MBase,
    sched: Arc<Multi>,
    handle: Arc<MHandle>,
    g0: G0,
    /// The P while user code runs. In between, the scheduler passes an `Owner` around instead.
    loan: Cell<Option<Loan>>,
    /// Whether it has been busy for long enough to lend with the free fence.
    lends_lightly: Cell<bool>,
    /// Gs left to run before the M looks up from its run queue.
    ticks: Cell<u32>,
    /// Gs that have come from runnext in a row.
    chain: Cell<u8>,
    share: RefCell<Share>,
    glance: Cell<Glance>,
    thefts: Cell<Thefts>,
    term: Cell<Term>,
    /// Whether runs are traced or delayed at random.
    instrumented: bool,
    /// Whether this run is instrumented or timed. It keeps both off the quick path with one test.
    watchful: Cell<bool>,
    /// None unless the next run is to be timed.
    next_is_thorough: Cell<Option<bool>>,
    timed: Cell<Option<Timed>>,
    /// When the run that is timed first woke another G.
    first_wake: Cell<Option<u64>>,
    /// Whether the G of that run is known to go on for long after its wakes.
    lingers: Cell<bool>,
    /// Whether it is expected to compute, in a lane, and has woken nothing yet.
    hogs_cpu: Cell<bool>,
    last_run: Cell<Measure>,
    /// The G of a run that has ended without a P, if it is to run again.
    again: Cell<Option<Runnable>>,
    /// The thread's settings as the start hook left them.
    started_as: ThreadState,
    /// A job has changed those, so the thread must end.
    spoiled: Cell<bool>,
    /// What the netpoller and timers have made ready.
    wakers: Cell<Vec<Waker>>,
    /// How many of its last sleeps in the netpoller have readied no G.
    vain_polls: Cell<u8>,
}

impl MultiM {
    fn new(sched: Arc<Multi>, status: Arc<MStatus>, started_as: ThreadState) -> MultiM {
        let instrumented = sched.core().config().trace || sched.core().config().jitter;
        MultiM {
            handle: MHandle::new(status.clone()),
            base: MBase::new(sched.clone(), status, goroutine::gopark::<MultiM>),
            sched,
            g0: G0::new(),
            loan: None.into(),
            lends_lightly: false.into(),
            ticks: 0.into(),
            chain: 0.into(),
            share: RefCell::default(),
            glance: Cell::default(),
            thefts: Cell::default(),
            term: Cell::default(),
            instrumented,
            watchful: instrumented.into(),
            next_is_thorough: None.into(),
            timed: None.into(),
            first_wake: None.into(),
            lingers: false.into(),
            hogs_cpu: false.into(),
            last_run: Cell::default(),
            again: None.into(),
            started_as,
            spoiled: false.into(),
            wakers: Vec::new().into(),
            vain_polls: 0.into(),
        }
    }

    #[inline]
    fn lend(&self, mut p: Owner, announced: bool) -> Loan {
        let terms = p.next_terms(self.lends_lightly.get()).announced(announced);
        p.lend(self.handle.lease(), terms)
    }

    /// There is no loan already, so this spares each run the test for one to drop.
    #[inline(always)]
    fn keep(&self, loan: Loan) {
        let earlier = ManuallyDrop::new(self.loan.replace(Some(loan)));
        debug_assert!(earlier.is_none(), "an M has one P at most");
    }

    /// None if there was no P, or sysmon has taken it.
    #[inline(always)]
    fn reclaim(&self) -> Option<Owner> {
        self.loan.take().and_then(|loan| loan.reclaim(self.handle.lease()))
    }

    /// Runs user code that is not a G's, which may block like any other.
    fn lend_for(&self, p: Owner, f: impl FnOnce()) -> Option<Owner> {
        self.stop_spinning();
        self.base.status().clear_curg();
        self.keep(self.lend(p, false));
        contain(f);
        self.reclaim()
    }

    /// Queues `g` for user code, in runnext or else where thieves look. An idle P hears of what it could steal.
    #[inline(always)]
    fn put(&self, g: Runnable, next: bool) {
        let Some(loan) = self.loan.take() else { return self.sched.inject(g) };
        let next = next && !(UNSTABLE && self.base.core().config().unstable.no_runnext);
        self.base.count(&g, Count::LocalReadies);
        match loan.put(self.handle.lease(), g, next) {
            Ok((loan, stealable)) => {
                self.keep(loan);
                if stealable {
                    self.sched.wakep();
                }
            }
            Err(g) => self.sched.inject(g),
        }
    }

    #[cold]
    fn ready_watchfully(&self, g: Runnable) {
        let next = !self.lingers.get() || g.header().kind() == Kind::Job;
        let gives_way = self.hogs_cpu.take() && self.sched.idle().idle_ps() > 0;
        self.put(g, next);
        self.note_wake();
        if gives_way {
            // The M that this has woken may be queued on this very CPU, for a whole time slice.
            std::thread::yield_now();
        }
    }

    #[cold]
    fn start_run_watchfully(&self, g: &Runnable) {
        if self.instrumented {
            goroutine::start_trace(&self.base, g);
            jitter(self.base.core());
        }
        self.start_timing(g);
    }

    #[cold]
    fn end_run_watchfully(&self, mut p: Option<Owner>, yielded: bool) -> Option<Owner> {
        self.watchful.set(self.instrumented);
        self.conclude(p.as_mut(), yielded);
        if self.instrumented {
            self.base.end_trace(p.is_some());
            jitter(self.base.core());
        }
        p
    }

    /// Has the M look up from its run queue before the next G.
    fn end_round(&self) {
        self.ticks.set(0);
    }
}

impl RunQueue for MultiM {
    fn ready(&self, g: Runnable) {
        if self.watchful.get() { self.ready_watchfully(g) } else { self.put(g, true) }
    }
}

impl M for MultiM {
    #[inline]
    fn base(&self) -> &MBase {
        &self.base
    }

    fn announce(&self, announced: bool) {
        if let Some(loan) = self.loan.take() {
            self.loan.set(loan.announce(self.handle.lease(), announced));
        }
    }

    /// Hands its P, or its place in a lane, to another M.
    fn step_aside(&self) {
        match self.reclaim() {
            Some(p) => self.sched.hand_off(p),
            None => self.leave_lane(),
        }
        self.base.status().clear_nudge();
    }
}

// SAFETY: see `new`. Only Ms of this kind take Gs from the scheduler's queues and lanes.
unsafe impl Carrier for MultiM {
    type P = Option<Owner>;

    #[inline]
    fn g0(&self) -> &G0 {
        &self.g0
    }

    #[inline(always)]
    fn start_run(&self, p: Option<Owner>, g: &Runnable, kind: Kind) {
        self.base.set_curg(g, kind);
        if let Some(p) = p {
            self.keep(self.lend(p, kind == Kind::Job));
        }
        if self.watchful.get() {
            self.start_run_watchfully(g);
        }
    }

    /// If sysmon has taken the P, this is the last chance to get hold of the G and mark it.
    #[inline(always)]
    fn before_park(&self, g: &Runnable) {
        if self.base.status().is_nudged() {
            self.hold(g);
        }
    }

    #[inline(always)]
    fn end_run(&self, yielded: bool) -> Option<Owner> {
        let p = self.reclaim();
        if self.watchful.get() { self.end_run_watchfully(p, yielded) } else { p }
    }

    #[inline(always)]
    fn next(&self, p: &mut Option<Owner>) -> Option<Runnable> {
        self.next_local(p.as_mut()?)
    }

    /// Wakes nobody: this M is about to look for work itself.
    #[inline(always)]
    fn requeue(&self, p: &mut Option<Owner>, g: Runnable) {
        let Some(p) = p else { return self.again.set(Some(g)) };
        if p.ring_len() == 0 {
            self.refill(p);
            if !p.has_work() && self.base.core().poller().has_sources() {
                // With nobody else to yield to, it is probably waiting for I/O.
                self.end_round();
            }
        }
        self.base.count(&g, Count::LocalReadies);
        p.push_step(g);
    }

    fn job_ended(&self) {
        if self.base.status().is_nudged() {
            self.check_thread_after_job();
        }
        self.sched.threads().job_ended();
    }
}
