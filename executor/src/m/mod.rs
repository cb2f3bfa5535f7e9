//! An M: a thread that runs Gs. [`M`] is what other threads see of it, and [`Worker`] is its own.

mod audit;
mod find;
mod lane;
mod life;
mod requests;
pub(crate) mod switch;

use crate::g::habit::Habit;
use crate::g::slab::Cache;
use crate::g::{Kind, Origin, Runnable, Site};
use crate::inspect::Happening;
use crate::lanes::Lane;
use crate::lanes::verdict::Measure;
use crate::lease::Lease;
use crate::local::{Local, Mode};
use crate::os::probe::Probe;
use crate::os::thread::ThreadState;
use crate::p::{Counter, Loan, Owner};
use crate::sched::Sched;
use crate::shim::{Condvar, Mutex, lock, wait_on};
use crate::threads::Pool;
use audit::Timed;
use crossbeam_utils::CachePadded;
use gmp_stackful::{Context, Stack};
pub(crate) use lane::Post;
pub(crate) use requests::Requests;
use std::cell::{Cell, OnceCell, RefCell, UnsafeCell};
use std::collections::VecDeque;
use std::panic::Location;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use std::task::Waker;
use std::time::{Duration, Instant};

/// What an idle M is told to do.
pub(crate) enum Order {
    Schedule {
        p: Owner,
        spinning: bool,
    },
    Errand(Errand),
    /// Run this goroutine, and nothing else until it ends.
    Locked(Runnable),
    Exit,
}

/// Work for an M without a P.
pub(crate) enum Errand {
    /// Run the Gs that wait here.
    Lane(Arc<Lane>),
    /// Give back the memory of a past burst.
    Chores,
}

/// The G that an M runs.
#[derive(Clone, Copy)]
pub(crate) struct Current {
    pub(crate) id: u64,
    pub(crate) kind: Kind,
    pub(crate) site: Site,
    pub(crate) origin: Origin,
    pub(crate) first_run: bool,
}

/// A flag that only its M sets.
#[derive(Default)]
pub(crate) struct Flag(AtomicBool);

impl Flag {
    #[inline]
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline]
    fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }

    #[inline]
    fn take(&self) -> bool {
        let value = self.get();
        self.set(false);
        value
    }
}

/// Written by the M for every G.
#[derive(Default)]
struct Hot {
    lease: Lease,
    requests: Requests,
    /// Go's curg: the G's id, and below it a bit for its first run and two for its kind. Zero for none.
    curg: AtomicU64,
    site: AtomicPtr<Location<'static>>,
    origin: AtomicU64,
    runs: Counter,
    /// When the latest run began, on `Sched::coarse_now`.
    run_began: AtomicU32,
    /// The G has announced that it may block.
    in_syscall: Flag,
    /// Tasks started less tasks ended, wrapping.
    tasks: Counter,
}

#[derive(Default)]
pub(crate) struct M {
    pub(crate) id: u64,
    hot: CachePadded<Hot>,
    mailbox: Mutex<Option<Order>>,
    mail: Condvar,
    probe: Mutex<Option<Probe>>,
    pub(crate) spinning: Flag,
    /// It is tied to a goroutine.
    pub(crate) locked: AtomicBool,
    /// How often it has run out of work or lost its P.
    pub(crate) stops: Counter,
    /// Above zero while its locked goroutine is not parked.
    pub(crate) locked_awake: AtomicUsize,
    /// Whether it is in the pool for jobs.
    for_jobs: AtomicBool,
    post: Mutex<Option<Post>>,
}

impl PartialEq for M {
    fn eq(&self, other: &M) -> bool {
        ptr::eq(self, other)
    }
}

impl M {
    pub(crate) fn new(id: u64, pool: Pool) -> Arc<M> {
        Arc::new(M { id, for_jobs: (pool == Pool::Jobs).into(), ..M::default() })
    }

    pub(crate) fn pool(&self) -> Pool {
        if self.for_jobs.load(Relaxed) { Pool::Jobs } else { Pool::Tasks }
    }

    /// Only under the roll of threads, and while the M waits for an order.
    pub(crate) fn set_pool(&self, pool: Pool) {
        self.for_jobs.store(pool == Pool::Jobs, Relaxed);
    }

    /// Only whoever took the M off the idle lists, or woke its locked goroutine, may post. So the mailbox is
    /// empty.
    pub(crate) fn post(&self, order: Order) {
        if matches!(order, Order::Locked(_)) {
            self.locked_awake.fetch_add(1, SeqCst);
        }
        *lock(&self.mailbox) = Some(order);
        self.mail.notify_one();
    }

    pub(crate) fn receive_within(&self, timeout: Option<Duration>) -> Option<Order> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let mut mailbox = lock(&self.mailbox);
        while mailbox.is_none() {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                break;
            }
            mailbox = wait_on(&self.mail, mailbox, left);
        }
        mailbox.take()
    }

    fn receive(&self) -> Order {
        self.receive_within(None).expect("there is no timeout")
    }

    #[inline]
    pub(crate) fn lease(&self) -> &Lease {
        &self.hot.lease
    }

    #[inline]
    pub(crate) fn requests(&self) -> &Requests {
        &self.hot.requests
    }

    #[inline]
    pub(crate) fn count_tasks(&self, change: i64) {
        self.hot.tasks.add(change as u64);
    }

    pub(crate) fn tasks(&self) -> i64 {
        self.hot.tasks.get() as i64
    }

    #[inline]
    fn set_curg(&self, g: &Runnable, now: u32) {
        let header = g.header();
        self.hot.runs.add(1);
        self.hot.run_began.store(now, Relaxed);
        self.hot.in_syscall.set(header.kind == Kind::Job);
        self.hot.site.store(ptr::from_ref(header.site).cast_mut(), Relaxed);
        self.hot.origin.store(header.origin().0, Relaxed);
        let first_run = u64::from(header.habit() == Habit::NEW);
        self.hot.curg.store(header.id.get() * 8 + first_run * 4 + header.kind as u64, Release);
    }

    /// Must come before the G parks: shutdown leaves a G that is some M's curg to that M.
    #[inline]
    pub(crate) fn clear_curg(&self) {
        self.hot.curg.store(0, Release);
    }

    /// The G that it runs, or has just run. Id and site may disagree if it is changing Gs.
    pub(crate) fn curg(&self) -> Option<Current> {
        let curg = Some(self.hot.curg.load(Acquire)).filter(|&curg| curg != 0)?;
        // SAFETY: `set_curg` stored a `&'static` before it stored `curg`.
        let site = unsafe { &*self.hot.site.load(Relaxed) };
        let (kind, origin) = (Kind::ALL[curg as usize % 4], Origin(self.hot.origin.load(Relaxed)));
        Some(Current { id: curg / 8, kind, site, origin, first_run: curg & 4 != 0 })
    }

    pub(crate) fn run_count(&self) -> u64 {
        self.hot.runs.get()
    }

    pub(crate) fn run_began(&self) -> u32 {
        self.hot.run_began.load(Relaxed)
    }

    pub(crate) fn is_in_syscall(&self) -> bool {
        self.hot.in_syscall.get()
    }

    /// Makes the calling thread the one that `probe` asks about.
    pub(crate) fn claim_thread(&self) {
        *lock(&self.probe) = Some(Probe::of_this_thread());
    }

    pub(crate) fn probe(&self) -> Option<Probe> {
        *lock(&self.probe)
    }
}

/// The run queue of a current-thread runtime, whose users count on first in, first out.
#[derive(Default)]
pub(crate) struct Fifo {
    pub(crate) ready: VecDeque<Runnable>,
    /// Gs that have yielded. They wait for timers and I/O to have their turn.
    pub(crate) yielded: VecDeque<Runnable>,
}

/// The state that only the M's own thread touches.
pub(crate) struct Worker {
    pub(crate) sched: Arc<Sched>,
    pub(crate) m: Arc<M>,
    /// The P while user code runs. In between, the scheduler passes an `Owner` around instead.
    loan: Cell<Option<Loan>>,
    pub(crate) p_id: Cell<Option<usize>>,
    /// Whether it has been busy for long enough to lend with the free fence.
    lends_lightly: Cell<bool>,
    /// Gs left to run before the M looks up from its run queue.
    ticks: Cell<u32>,
    /// Gs that may still come from runnext in a row.
    chain: Cell<u8>,
    /// Whether runs are traced or delayed at random.
    instrumented: bool,
    /// Whether this run is instrumented or timed. It keeps both off the quick path with one test.
    watchful: Cell<bool>,
    timed: Cell<Option<Timed>>,
    /// When the run that is timed first woke another G.
    first_wake: Cell<Option<u64>>,
    /// Whether the G of that run is known to go on for long after its wakes.
    lingers: Cell<bool>,
    last_run: Cell<Measure>,
    /// The G of a run that has ended without a P, if it is to run again.
    again: Cell<Option<Runnable>>,
    /// The thread's settings as the start hook left them.
    started_as: OnceCell<ThreadState>,
    /// A job has changed those, so the thread must end.
    spoiled: Cell<bool>,
    /// The start of the run that is being traced.
    pub(crate) traced: Cell<Option<(u64, Happening)>>,
    /// In place of a P, on a current-thread runtime.
    pub(crate) fifo: Option<RefCell<Fifo>>,
    /// Where the M's own stack was left, while it runs a goroutine.
    g0: UnsafeCell<Context>,
    /// Whether it does so now. Until the goroutine leaves, `g0` is taken and no other G can run here.
    pub(crate) on_goroutine: Cell<bool>,
    stacks: RefCell<Vec<Stack>>,
    /// What the netpoller and timers have made ready.
    pub(crate) wakers: Cell<Vec<Waker>>,
    pub(crate) cache: Cache,
}

/// Makes a worker the current one until it is dropped.
pub(crate) struct Installed<'a> {
    outer: Option<NonNull<Worker>>,
    _worker: &'a Worker,
}

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        // SAFETY: guards nest, so the outer worker's guard is still alive.
        unsafe { Local::get().set_worker(self.outer) };
    }
}

impl Worker {
    pub(crate) fn new(sched: Arc<Sched>, m: Arc<M>, fifo: Option<Fifo>) -> Worker {
        let instrumented = sched.config.trace || sched.config.jitter;
        Worker {
            cache: Cache::new(sched.slab.clone()),
            instrumented,
            watchful: instrumented.into(),
            timed: None.into(),
            first_wake: None.into(),
            lingers: false.into(),
            last_run: Cell::default(),
            again: None.into(),
            started_as: OnceCell::new(),
            spoiled: false.into(),
            sched,
            m,
            loan: None.into(),
            p_id: None.into(),
            lends_lightly: false.into(),
            ticks: 0.into(),
            chain: 0.into(),
            traced: None.into(),
            fifo: fifo.map(RefCell::new),
            g0: Context::EMPTY.into(),
            on_goroutine: false.into(),
            stacks: Vec::new().into(),
            wakers: Vec::new().into(),
        }
    }

    /// Runs `f` with this as the current worker. `f` must not park a goroutine.
    pub(crate) fn install<R>(&self, f: impl FnOnce() -> R) -> R {
        // SAFETY: the guard takes it out again, on this thread.
        let outer = unsafe { Local::get().set_worker(Some(self.into())) };
        let _installed = Installed { outer, _worker: self };
        f()
    }

    #[inline]
    pub(crate) fn can_queue(&self, g: &Runnable) -> bool {
        self.cache.is_home_of(g) && g.header().kind != Kind::Locked
    }

    /// Queues a G of this runtime, for user code.
    #[inline]
    pub(crate) fn ready(&self, g: Runnable) {
        if self.watchful.get() { self.ready_watchfully(g) } else { self.ready_next(g) }
    }

    #[inline(never)]
    fn ready_watchfully(&self, g: Runnable) {
        let loan = if self.lingers.get() && g.header().kind != Kind::Job { self.loan.take() } else { None };
        match loan {
            None => self.ready_next(g),
            Some(loan) => match loan.put(self.m.lease(), g) {
                Ok(loan) => {
                    self.loan.set(Some(loan));
                    self.sched.wakep();
                }
                Err(g) => self.ready_without_p(g),
            },
        }
        self.note_wake();
    }

    #[inline(always)]
    fn ready_next(&self, g: Runnable) {
        let Some(loan) = self.loan.take() else { return self.ready_without_p(g) };
        let (loan, displaced) = match loan.put_next(self.m.lease(), g) {
            Ok(queued) => queued,
            Err(g) => return self.ready_without_p(g),
        };
        self.loan.set(Some(loan));
        if displaced {
            self.sched.wakep();
        }
    }

    #[inline(never)]
    fn ready_without_p(&self, g: Runnable) {
        match &self.fifo {
            Some(fifo) => fifo.borrow_mut().ready.push_back(g),
            None => self.sched.inject(g),
        }
    }

    /// Puts back a G that has yielded, or was woken before it could park. Wakes nobody: this M is
    /// about to look for work itself.
    #[inline(always)]
    fn requeue(&self, p: Option<&mut Owner>, g: Runnable) {
        match (p, &self.fifo) {
            (Some(p), _) => {
                if p.ring_len() == 0 {
                    self.refill(p);
                    if !p.has_work() && self.sched.poller.has_sources() {
                        // With nobody else to yield to, it is probably waiting for I/O.
                        self.end_round();
                    }
                }
                p.push(g);
            }
            (None, Some(fifo)) => fifo.borrow_mut().yielded.push_back(g),
            (None, None) => self.again.set(Some(g)),
        }
    }

    #[inline]
    fn lend(&self, mut p: Owner, announced: bool) -> Loan {
        let ticket = p.next_ticket(self.lends_lightly.get()).announced(announced);
        p.lend(self.m.lease(), ticket)
    }

    /// Lends the P, if there is one, for a run of `g`.
    #[inline]
    fn start_run(&self, p: Option<Owner>, g: &Runnable) {
        self.m.set_curg(g, self.sched.coarse_now());
        self.loan.set(p.map(|p| self.lend(p, g.header().kind == Kind::Job)));
        if self.instrumented {
            self.instrument_start(g);
        }
    }

    /// Ends a run. None if there was no P, or sysmon has taken it.
    #[inline(always)]
    fn reclaim(&self, yielded: bool) -> Option<Owner> {
        let p = self.loan.take().and_then(|loan| loan.reclaim(self.m.lease()));
        if self.watchful.get() { self.end_watchfully(p, yielded) } else { p }
    }

    #[inline(never)]
    fn end_watchfully(&self, mut p: Option<Owner>, yielded: bool) -> Option<Owner> {
        self.watchful.set(self.instrumented);
        self.conclude(p.as_mut(), yielded);
        if self.instrumented {
            self.instrument_end(p.is_some());
        }
        p
    }

    /// Has the M look up from its run queue before the next G.
    fn end_round(&self) {
        self.ticks.set(0);
    }

    fn is_as_started(&self) -> bool {
        self.started_as.get().is_none_or(|state| *state == ThreadState::of_this_thread())
    }

    /// Runs user code that is not a G's, which may block like any other.
    fn lend_for(&self, p: Owner, f: impl FnOnce()) -> Option<Owner> {
        self.stop_spinning();
        self.m.clear_curg();
        self.loan.set(Some(self.lend(p, false)));
        crate::g::contain(f);
        self.reclaim(false)
    }

    /// Tells sysmon whether the running G is in a call that may block. Returns what it was told
    /// before.
    #[inline]
    pub(crate) fn announce(&self, announced: bool) -> bool {
        let before = self.m.is_in_syscall();
        self.m.hot.in_syscall.set(announced);
        if let Some(loan) = self.loan.take() {
            let ticket = loan.ticket;
            self.loan.set(loan.reclaim(self.m.lease()).map(|p| {
                p.metrics.syscalls.add(announced.into());
                p.lend(self.m.lease(), ticket.announced(announced))
            }));
        }
        before
    }

    /// Hands its P, or its place in a lane, to another M. This one is about to wait for other Gs.
    pub(crate) fn give_up_p(&self) {
        match self.loan.take().and_then(|loan| loan.reclaim(self.m.lease())) {
            Some(p) => self.sched.hand_off(p),
            None => self.leave_lane(),
        }
        self.m.requests().clear();
    }

    /// Runs `g`, and any goroutines that it switches to. Returns the P, unless that was lost, and a
    /// G that the last of those took from the queue but could not switch to.
    #[inline]
    pub(crate) fn execute(
        &self,
        local: &Local,
        p: Option<Owner>,
        g: Runnable,
    ) -> (Option<Owner>, Option<Runnable>) {
        let again = match g.header().kind {
            Kind::Future => {
                self.start_run(p, &g);
                g.run(local, self.sched.coarse_now(), |g| {
                    self.before_park(g);
                    self.m.clear_curg();
                })
            }
            Kind::Job => {
                self.start_run(p, &g);
                self.run_job(local, g);
                None
            }
            Kind::Goroutine | Kind::Locked => return self.resume(local, p, g),
        };
        let mut p = self.reclaim(again.is_some());
        if let Some(g) = again {
            self.requeue(p.as_mut(), g);
        }
        (p, None)
    }

    fn run_job(&self, local: &Local, g: Runnable) {
        let _mode = local.set_mode(Mode::Thread, false);
        let again = g.run(local, 0, |_| {});
        debug_assert!(again.is_none(), "a job ends in one run");
        self.sched.job_ended();
    }
}
