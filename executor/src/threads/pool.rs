//! Finding a thread for each order, within the caps.

use super::caps::Caps;
use super::jobs::Admission;
use super::roll::{Hired, Refusal, Roll};
use super::thread::{Duty, Order, Schedule, Thread};
use crate::context::{Core, Locals, MStatus, Mode, Runtime};
use crate::goroutine::Routine;
use crate::lanes::{Calls, Lane, Lanes};
use crate::shim::{Mutex, lock};
use crate::task::{Failure, Kind, Runnable, contain};
use gmp_reactor::nanotime;
use gmp_sys::thread::ThreadState;
use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Instant;

thread_local!(static HAS_ENDED: Cell<bool> = const { Cell::new(false) });

/// Starts a thread.
pub(crate) type Start = Box<dyn FnOnce() -> io::Result<JoinHandle<()>> + Send>;

/// A scheduler, as its [`Threads`] see it. The defaults are for one that has no threads of its own.
pub(crate) trait Client: Runtime {
    fn threads(&self) -> &Threads;

    /// Calls `start` on a thread that no user code has changed, if it has one.
    fn start_cleanly(&self, start: Start) -> io::Result<JoinHandle<()>> {
        start()
    }

    /// Asks it to call [`Threads::retry`] soon. Returns whether it will.
    fn retry_later(&self) -> bool {
        false
    }

    /// Asks it to give back an idle thread. Returns whether it will.
    fn dismiss_idle_m(&self) -> bool {
        false
    }

    /// A thread that it was refused may be there now.
    fn thread_is_free(&self) {}

    /// Asks it to govern a lane of jobs.
    fn watch(&self, _: &Arc<Lane>) {}

    /// Asks it to call [`Threads::trim_if_due`] by `deadline`.
    fn wake_by(&self, deadline: u64);
}

/// All the threads of one runtime.
pub(crate) struct Threads {
    core: Arc<Core>,
    client: Weak<dyn Client>,
    /// The body of each.
    main: fn(Arc<dyn Client>, Arc<Thread>),
    caps: Caps,
    roll: Mutex<Roll>,
    /// That of the thread that built the runtime, with which every thread is to start.
    state: ThreadState,
    jobs: Admission<Runnable>,
    job_lanes: Lanes,
    /// Goroutines that have a thread of their own, or are waiting for it.
    locked: AtomicUsize,
    /// The scheduler has been refused a thread.
    owed: AtomicBool,
    trimming: AtomicBool,
    cap_hits: AtomicU64,
}

/// A thread that waits to be told what to do for its scheduler.
pub(crate) struct Recruited(Arc<Thread>);

impl Recruited {
    pub(crate) fn run(self, schedule: Schedule) {
        self.0.post(Order::Schedule(schedule));
    }
}

impl Threads {
    pub(super) fn with_main(
        core: Arc<Core>,
        client: Weak<dyn Client>,
        procs: usize,
        main: fn(Arc<dyn Client>, Arc<Thread>),
    ) -> Threads {
        let config = core.config();
        let caps = Caps::new(config.max_threads, config.max_jobs, procs);
        Threads {
            client,
            main,
            caps,
            roll: Mutex::new(Roll::new(caps)),
            state: ThreadState::of_this_thread(),
            jobs: Admission::new(caps.jobs),
            job_lanes: Lanes::for_jobs(config.cpus),
            locked: 0.into(),
            owed: false.into(),
            trimming: false.into(),
            cap_hits: 0.into(),
            core,
        }
    }

    fn client(&self) -> Arc<dyn Client> {
        self.client.upgrade().expect("a runtime that is in use is alive")
    }

    pub(crate) fn caps(&self) -> Caps {
        self.caps
    }

    pub(crate) fn all(&self) -> Vec<Arc<Thread>> {
        lock(&self.roll).threads().cloned().collect()
    }

    pub(crate) fn ms(&self) -> Vec<Arc<MStatus>> {
        lock(&self.roll).threads().map(|thread| thread.status().clone()).collect()
    }

    pub(crate) fn m(&self, id: u64) -> Option<Arc<MStatus>> {
        lock(&self.roll).get(id).map(|thread| thread.status().clone())
    }

    /// The ids of the threads that have no duty.
    pub(crate) fn sleepers(&self) -> Vec<u64> {
        lock(&self.roll).sleepers().iter().map(|thread| thread.status().id()).collect()
    }

    /// How many run jobs, and how many have no duty.
    pub(crate) fn job_threads(&self) -> (usize, usize) {
        let roll = lock(&self.roll);
        (roll.on_duty(Duty::Jobs), roll.sleepers().len())
    }

    pub(crate) fn queued_jobs(&self) -> usize {
        self.jobs.waiting() + self.job_lanes.queued()
    }

    pub(crate) fn cap_hits(&self) -> u64 {
        self.cap_hits.load(Relaxed)
    }

    pub(crate) fn note_cap_hit(&self) {
        self.cap_hits.fetch_add(1, Relaxed);
    }

    /// Whether a job or a locked goroutine is at work, which a paused clock must wait for.
    pub(crate) fn are_busy(&self) -> bool {
        let runs_locked =
            |roll: &Roll| roll.has_pending() || roll.threads().any(|thread| thread.runs_locked());
        self.jobs.any() || runs_locked(&lock(&self.roll))
    }

    /// A thread for the scheduler. After a refusal, the scheduler hears when there may be one.
    pub(crate) fn recruit(&self) -> Result<Recruited, Refusal> {
        self.hire(Duty::Schedule, None).map(Recruited)
    }

    /// Starts a thread that is no M, and is not counted. It may run user code.
    pub(crate) fn start_helper(
        &self,
        name: &str,
        f: impl FnOnce() + Send + 'static,
    ) -> io::Result<JoinHandle<()>> {
        self.builder(None).name(name.into()).spawn(f).map_err(refused)
    }

    fn builder(&self, stack: Option<usize>) -> thread::Builder {
        let stack = stack.or(self.core.config().thread_stack_size);
        stack.into_iter().fold(thread::Builder::new(), thread::Builder::stack_size)
    }

    /// The stack that the thread of locked goroutine `g` needs, if an ordinary thread's will not do.
    pub(super) fn stack_for(&self, g: &Runnable) -> Option<usize> {
        /// For the frames under the goroutine's, and the thread's own data.
        const MARGIN: usize = 64 << 10;
        /// What std gives a thread, unless `RUST_MIN_STACK` says otherwise.
        const STD: usize = 2 << 20;
        let needed = Routine::of(g)?.custom()?.options().stack_size.saturating_add(MARGIN);
        let is_larger = needed > self.core.config().thread_stack_size.unwrap_or(STD);
        (is_larger && !gmp_stackful::can_switch()).then_some(needed)
    }

    /// With a `stack`, it is a new thread that has one of that size.
    fn hire(&self, duty: Duty, stack: Option<usize>) -> Result<Arc<Thread>, Refusal> {
        let mut roll = lock(&self.roll);
        let thread = match roll.hire(duty, stack.is_some()) {
            Ok(Hired::Sleeper(thread)) => return Ok(thread),
            Ok(Hired::New(thread)) => thread,
            // The thread of the last job is about to come free.
            Err(Refusal::Share) if duty == Duty::Jobs => return Err(Refusal::Share),
            Err(refusal) => {
                self.note_cap_hit();
                self.owed.fetch_or(duty == Duty::Schedule, Relaxed);
                return Err(refusal);
            }
        };
        drop(roll);
        let (started, id) = (self.start(&thread, stack), thread.status().id());
        match started {
            Ok(handle) => lock(&self.roll).started(id, handle),
            Err(error) => {
                lock(&self.roll).never_started(id, duty);
                self.core.closing().into_iter().for_each(|closing| closing.thread_ended());
                return Err(Refusal::System(refused(error)));
            }
        }
        Ok(thread)
    }

    /// A thread inherits its priority, CPUs and signal mask. If the caller's are not the ones that the runtime
    /// was built with, another starts the thread in its place, as Go's template thread does.
    fn start(&self, thread: &Arc<Thread>, stack: Option<usize>) -> io::Result<JoinHandle<()>> {
        let mut builder = self.builder(stack);
        contain(|| {
            // The caller may be a goroutine in the middle of a switch, which must not park.
            let _mode = Locals::get().set_mode(Mode::Thread, false);
            builder = self.builder(stack).name((self.core.config().thread_name)().replace('\0', " "));
        });
        let (main, client, thread) = (self.main, self.client(), thread.clone());
        let start = move || builder.spawn(move || main(client, thread));
        if ThreadState::of_this_thread() == self.state {
            start()
        } else {
            self.client().start_cleanly(Box::new(start))
        }
    }

    /// Has `order` carried out as soon as there is a thread for it.
    fn send(&self, order: Order) {
        let duty = order.duty().expect("only `close` orders an exit");
        let refusal = match self.hire(duty, None) {
            Ok(thread) => return thread.post(order),
            Err(refusal) => refusal,
        };
        let waits_its_turn = duty == Duty::Jobs && matches!(refusal, Refusal::Share);
        let will_retry = waits_its_turn || self.client().retry_later();
        let mut roll = lock(&self.roll);
        match (refusal, order) {
            // Nobody would ever try again.
            (Refusal::System(error), Order::Jobs(lane)) if !will_retry && roll.threads().len() == 0 => {
                drop(roll);
                let _nobody_watches = lane.cancel_summons();
                lane.take_stranded().into_iter().for_each(|g| self.refuse_job(g, &error));
            }
            (refusal, order) => {
                roll.put_off(order);
                // A thread may have come free since.
                let free = roll.can_hire(duty).is_ok()
                    && !(matches!(refusal, Refusal::System(_)) && roll.sleepers().is_empty());
                drop(roll);
                if free {
                    self.retry();
                } else if !waits_its_turn {
                    self.client().dismiss_idle_m();
                }
            }
        }
    }

    /// Tries again for the orders that no thread was to be had for.
    pub(crate) fn retry(&self) {
        let pending = lock(&self.roll).take_pending();
        pending.into_iter().for_each(|order| self.send(order));
    }

    /// Ends `duty`, and waits for the next order.
    pub(super) fn rest(&self, thread: &Arc<Thread>, duty: Duty) -> Order {
        let mut roll = lock(&self.roll);
        roll.end_duty(duty);
        if let Some(order) = roll.rest(thread) {
            return order;
        }
        drop(roll);
        self.pay_debt();
        let order = thread.mailbox().receive_within(Some(self.core.config().keep_alive));
        order.unwrap_or_else(|| {
            if lock(&self.roll).withdraw(thread) { Order::Exit } else { thread.mailbox().receive() }
        })
    }

    fn pay_debt(&self) {
        if self.owed.load(Relaxed) && self.owed.swap(false, Relaxed) {
            self.client().thread_is_free();
        }
    }

    /// The last act of a thread, which may have left `duty` unfinished. If not `exits`, it stays on, and is not
    /// joined.
    pub(super) fn end(&self, thread: &Thread, duty: Option<Duty>, exits: bool) {
        HAS_ENDED.set(exits);
        thread.status().clear_curg();
        self.core.closing().into_iter().for_each(|closing| closing.thread_stops());
        let earlier = {
            let mut roll = lock(&self.roll);
            duty.into_iter().for_each(|duty| roll.end_duty(duty));
            roll.ended(thread.status().id(), exits)
        };
        self.retry();
        self.pay_debt();
        self.core.closing().into_iter().for_each(|closing| closing.thread_ended());
        earlier.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// From now on a thread exits when it has nothing to do.
    pub(crate) fn close(&self) {
        let sleepers = lock(&self.roll).close();
        sleepers.into_iter().for_each(|thread| thread.post(Order::Exit));
        self.job_lanes.ungovern().into_iter().for_each(|(lane, calls)| self.answer(lane, calls));
    }

    /// Joins the threads that have ended. One of those, in a thread-local's destructor, joins none: the others may
    /// be itself, or be joining it.
    pub(crate) fn join_ended(&self) {
        if HAS_ENDED.get() {
            return;
        }
        let ended = lock(&self.roll).take_ended();
        ended.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// Takes `g` if it is a job or a locked goroutine, which no scheduler is to queue.
    #[inline]
    pub(crate) fn intercept(&self, g: Runnable) -> Option<Runnable> {
        match g.header().kind() {
            Kind::Future | Kind::Goroutine => return Some(g),
            Kind::Job => self.send_job(g),
            Kind::Locked => Routine::return_to_its_thread(g),
        }
        None
    }

    /// For a G of a runtime that has closed. A job still runs.
    pub(crate) fn dispose(&self, g: Runnable) {
        self.intercept(g).into_iter().for_each(|g| g.fail(Failure::Cancelled));
    }

    /// Ties a thread to a goroutine that has not started. It cannot wait for a busy one: that could deadlock.
    pub(crate) fn lock_thread(&self, g: Runnable, procs: usize) -> Result<(), (Runnable, io::Error)> {
        let at_cap = || {
            let (cap, advice) = (self.caps.all, "raise GMP_MAXTHREADS or `Builder::max_threads`");
            io::Error::other(format!(
                "this goroutine needs a thread of its own, and the cap of {cap} is reached: {advice}"
            ))
        };
        if self
            .locked
            .fetch_update(Relaxed, Relaxed, |n| (n + procs < self.caps.tasks).then_some(n + 1))
            .is_err()
        {
            self.note_cap_hit();
            return Err((g, at_cap()));
        }
        let stack = self.stack_for(&g);
        match self.hire(Duty::Locked, stack) {
            Ok(thread) => thread.post(Order::Locked(g)),
            Err(Refusal::Cap | Refusal::Share) if stack.is_none() && self.client().dismiss_idle_m() => {
                self.send(Order::Locked(g))
            }
            Err(refusal) => {
                self.unlock_thread();
                return Err((g, if let Refusal::System(error) = refusal { error } else { at_cap() }));
            }
        }
        Ok(())
    }

    pub(super) fn unlock_thread(&self) {
        self.locked.fetch_sub(1, Relaxed);
    }

    pub(crate) fn job_lanes(&self) -> &Lanes {
        &self.job_lanes
    }

    /// Returns a new job if it may start now.
    #[inline]
    pub(crate) fn admit_job(&self, g: Runnable) -> Option<Runnable> {
        self.jobs.admit(g)
    }

    /// Sends a job that has been admitted to its lane.
    pub(crate) fn send_job(&self, g: Runnable) {
        let lane = self.job_lanes.of(g.header().origin(), g.header().site());
        self.answer(lane, lane.push(g).unwrap_or_else(|_| unreachable!("a lane of jobs refuses none")));
    }

    /// Does what a lane of jobs has called for.
    pub(crate) fn answer(&self, lane: &Arc<Lane>, calls: Calls) {
        if calls.sysmon {
            self.client().watch(lane);
        }
        (0..calls.ms).for_each(|_| self.send(Order::Jobs(lane.clone())));
    }

    #[inline]
    pub(crate) fn job_ended(&self) {
        match self.jobs.release() {
            Some(next) => self.send_job(next),
            None => self.core.may_advance_clock(),
        }
    }

    fn refuse_job(&self, g: Runnable, error: &io::Error) {
        let failure = Failure::refusal(g.header().site(), error);
        g.fail(failure);
        self.job_ended();
    }

    fn slab_trim_due(&self) -> u64 {
        self.core.slab().surplus_since().saturating_add(self.core.config().keep_alive.as_nanos() as u64)
    }

    /// When spare stacks or Gs will have lain unused for long enough to be given back.
    pub(crate) fn trim_due(&self) -> u64 {
        if self.trimming.load(Relaxed) {
            return u64::MAX;
        }
        let stacks =
            self.core.has_goroutines().then(|| gmp_stackful::next_retirement(self.core.config().keep_alive));
        let from_now =
            |due: Instant| nanotime() + due.saturating_duration_since(Instant::now()).as_nanos() as u64;
        self.slab_trim_due().min(stacks.flatten().map_or(u64::MAX, from_now))
    }

    pub(crate) fn trim_if_due(&self) {
        if self.trim_due() <= nanotime() && !self.trimming.swap(true, Relaxed) {
            self.send(Order::Trim);
        }
    }

    pub(super) fn trim(&self) {
        if self.slab_trim_due() <= nanotime() {
            self.core.slab().trim();
        }
        gmp_stackful::retire_idle(self.core.config().keep_alive);
        self.trimming.store(false, Relaxed);
        self.client().wake_by(self.trim_due());
    }
}

fn refused(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("the system refused a thread: {error}"))
}
