//! The one M of a current-thread runtime. It has no P to lose, and there is no sysmon.

use crate::context::{self, Count, Locals, M, MBase, MStatus, Mode, PMetrics};
use crate::goroutine::{self, Carrier, G0};
use crate::task::{Failure, GRef, Kind, RunQueue, Runnable, SharedQueue, UNSTABLE};
use crate::threads::Client;
use gmp_reactor::{Netpoller, nanotime};
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::task::{Context, Wake, Waker};

pub(super) struct CurrentM {
    base: MBase,
    sched: Arc<dyn Client>,
    /// What other threads have made runnable.
    global: Arc<SharedQueue>,
    /// Its users count on first in, first out.
    ready: RefCell<VecDeque<Runnable>>,
    /// Gs that have yielded. They wait for timers and I/O to have their turn.
    yielded: RefCell<VecDeque<Runnable>>,
    g0: G0,
    /// What the netpoller and timers have made ready.
    wakers: Cell<Vec<Waker>>,
    /// Whether runs are traced or delayed at random.
    instrumented: bool,
}

/// The waker of the future in `block_on`.
struct Root {
    woken: AtomicBool,
    poller: Arc<Netpoller>,
}

impl Wake for Root {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.woken.swap(true, AcqRel) {
            self.poller.wake_by(0);
        }
    }
}

/// Counts the time until it is dropped as busy.
struct Busy<'a>(&'a PMetrics);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.account(nanotime());
    }
}

impl CurrentM {
    pub(super) fn new(sched: Arc<dyn Client>, status: Arc<MStatus>, global: Arc<SharedQueue>) -> CurrentM {
        let base = MBase::new(sched.clone().into_runtime(), status, goroutine::gopark::<CurrentM>);
        base.set_p(Some(0));
        let instrumented = base.core().config().trace || base.core().config().jitter;
        let (ready, yielded, wakers) = Default::default();
        CurrentM { base, sched, global, ready, yielded, g0: G0::new(), wakers, instrumented }
    }

    /// Moves its Gs to the global queue.
    pub(super) fn drain(&self) {
        self.ready.take().into_iter().chain(self.yielded.take()).for_each(|g| self.global.push(g));
    }

    fn metrics(&self) -> &PMetrics {
        self.base.core().ps().get(0).expect("a runtime has a P").metrics()
    }

    /// Runs a batch of Gs, then gives timers and I/O their turn.
    fn turn(&self, locals: &Locals, root: &Root) {
        let (core, config) = (self.base.core(), self.base.core().config());
        self.stop_if_panicked();
        for tick in 0..config.event_interval.max(1) {
            let Some(g) = self.next_in_line(tick % config.global_queue_interval == 0) else { break };
            let inside = locals.core().is_some_and(|current| std::ptr::eq(current, core));
            let _entered = (!inside).then(|| context::enter(core.runtime()));
            goroutine::execute(self, locals, (), g);
            self.stop_if_panicked();
        }
        self.base.status().clear_curg();
        if self.has_something(root) {
            self.take_events(None)
        } else {
            self.park(root)
        }
        self.ready.borrow_mut().append(&mut self.yielded.borrow_mut());
    }

    /// Drops every future and panics, if a task has panicked and the runtime is to stop for that. Goroutines cannot
    /// be dropped, and never run again.
    #[inline]
    fn stop_if_panicked(&self) {
        if !self.base.core().is_stopped_by_panic() {
            return;
        }
        self.base.status().clear_curg();
        let is_future = |g: &GRef| g.header().kind() == Kind::Future;
        self.base.core().slab().live().into_iter().filter(is_future).for_each(|g| g.abort());
        self.drain();
        for g in self.global.take_all(false) {
            if g.header().kind() == Kind::Future { g.fail(Failure::Cancelled) } else { self.global.push(g) }
        }
        // The text is tokio's, since programs match on it.
        panic!("a spawned task panicked and the runtime is configured to shut down on unhandled panic");
    }

    #[inline]
    fn publish_queue_len(&self) {
        if UNSTABLE {
            self.metrics().set_queued(self.ready.borrow().len() + self.yielded.borrow().len());
        }
    }

    fn next_in_line(&self, admit_global: bool) -> Option<Runnable> {
        let ready = &mut *self.ready.borrow_mut();
        if admit_global || ready.is_empty() {
            self.global.take(self.global.len(), |g| ready.push_back(g));
        }
        ready.pop_front()
    }

    fn has_something(&self, root: &Root) -> bool {
        root.woken.load(Acquire)
            || !(self.ready.borrow().is_empty() && self.yielded.borrow().is_empty() && self.global.is_empty())
    }

    fn park(&self, root: &Root) {
        let (core, threads) = (self.base.core(), self.sched.threads());
        let may_jump = || core.clock().is_paused() && !threads.are_busy() && core.next_timer() != u64::MAX;
        core.config().on_thread_park.iter().for_each(|hook| hook());
        if goroutine::call::has_started() {
            goroutine::call::flush();
        }
        if self.has_something(root) {
            self.take_events(None);
        } else if may_jump() {
            // Time jumps only when nothing else can happen first.
            self.take_events(None);
            if may_jump() && !self.has_something(root) {
                core.clock().advance_to(core.next_timer());
                self.take_events(None);
            }
        } else {
            self.g0.release_stacks();
            self.take_events(Some(root));
            threads.trim_if_due();
        }
        core.config().on_thread_unpark.iter().for_each(|hook| hook());
    }

    /// Wakes what timers and I/O have made ready. With `sleep`, first waits until there is something.
    fn take_events(&self, sleep: Option<&Root>) {
        let (core, threads, mut ready) = (self.base.core(), self.sched.threads(), self.wakers.take());
        if let Some(root) = sleep {
            let deadline = || match (self.has_something(root), core.clock().is_paused()) {
                (true, _) => 0,
                (false, true) if core.next_timer() <= core.clock().now() => 0,
                (false, true) => threads.trim_due(),
                (false, false) => core.clock().to_real(core.next_timer()).min(threads.trim_due()),
            };
            self.metrics().set_idle(true, nanotime());
            core.poller().poll_blocking(deadline, &mut ready);
            self.metrics().set_idle(false, nanotime());
        } else {
            core.poller().poll_now(0, 1, &mut ready);
        }
        let now = nanotime();
        core.set_coarse_now(now);
        self.metrics().account(now);
        core.expire_timers(0, 1, &mut ready);
        // A waker's panic goes to the caller of `block_on`, but not before the others are woken.
        let panics =
            ready.drain(..).filter_map(|waker| catch_unwind(AssertUnwindSafe(|| waker.wake())).err());
        let first_panic = panics.reduce(|first, _| first);
        self.wakers.set(ready);
        if let Some(payload) = first_panic {
            resume_unwind(payload);
        }
    }
}

impl RunQueue for CurrentM {
    fn ready(&self, g: Runnable) {
        self.base.count(&g, Count::LocalReadies);
        self.ready.borrow_mut().push_back(g);
        self.publish_queue_len();
    }
}

impl M for CurrentM {
    fn base(&self) -> &MBase {
        &self.base
    }

    fn is_alone(&self) -> bool {
        true
    }

    fn run_until(&self, mut future: Pin<&mut dyn Future<Output = ()>>) -> bool {
        if self.g0.runs_goroutine() {
            return false;
        }
        let root = Arc::new(Root { woken: true.into(), poller: self.base.core().poller().clone() });
        let (locals, waker) = (Locals::get(), Waker::from(root.clone()));
        self.metrics().claim_thread();
        self.metrics().start_busy(nanotime());
        let _restore = (locals.set_mode(Mode::Confined, true), locals.save_budget(), Busy(self.metrics()));
        loop {
            if root.woken.swap(false, AcqRel) {
                locals.renew_budget();
                if future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
                    return true;
                }
            }
            self.turn(locals, &root);
        }
    }
}

// SAFETY: see `new`. A runtime's goroutines have no other M, unless they are locked, and then not this one.
unsafe impl Carrier for CurrentM {
    type P = ();

    fn g0(&self) -> &G0 {
        &self.g0
    }

    #[inline]
    fn start_run(&self, (): (), g: &Runnable, kind: Kind) {
        self.base.set_curg(g, kind);
        self.publish_queue_len();
        if self.instrumented {
            goroutine::start_trace(&self.base, g);
            context::jitter(self.base.core());
        }
    }

    #[inline]
    fn end_run(&self, _: bool) {
        if self.instrumented {
            self.base.end_trace(true);
        }
    }

    #[inline]
    fn requeue(&self, (): &mut (), g: Runnable) {
        self.base.count(&g, Count::LocalReadies);
        self.yielded.borrow_mut().push_back(g);
        self.publish_queue_len();
    }

    fn job_ended(&self) {
        unreachable!("its jobs all go to spare threads")
    }
}
