//! A handle to a runtime.

use super::shutdown::{Patience, Straggler, shut_down};
use crate::config::{Config, Flavor};
use crate::context::{self, Core, Count, Entered, Event, Locals, MStatus, PMetrics};
use crate::current::Current;
use crate::goroutine::wait_inside;
use crate::multi::Multi;
use crate::scheduler::{MView, SchedView, Scheduler};
use gmp_reactor::{Clock, Netpoller};
use gmp_sys::critical::Critical;
use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;

/// One runtime. It lives until [`Sched::shutdown`], and after that for as long as a clone does.
#[derive(Clone)]
pub struct Sched(Arc<dyn Scheduler>);

impl Sched {
    /// Builds a runtime and starts its threads.
    pub fn start(config: Config) -> io::Result<Sched> {
        let _critical = Critical::enter();
        let poller = if config.io {
            Netpoller::new(config.procs, config.max_events, config.portable)?
        } else {
            Netpoller::without_io()
        };
        if config.flavor != Flavor::MultiThread {
            return Ok(Sched(Current::new(config, poller)));
        }
        let multi = Multi::new(config, poller)?;
        let sched = Sched(multi.clone());
        multi.start().inspect_err(|_| drop(sched.shutdown(Patience::Forever)))?;
        Ok(sched)
    }

    /// None for what is no runtime, as the home of a `LocalSet`'s Gs is not.
    #[inline]
    pub(super) fn downcast(any: Arc<dyn Any + Send + Sync>) -> Option<Sched> {
        match any.downcast::<Multi>() {
            Ok(multi) => Some(Sched(multi)),
            Err(other) => other.downcast::<Current>().ok().map(|current| Sched(current)),
        }
    }

    /// The current runtime.
    #[inline]
    pub fn current() -> Option<Sched> {
        Sched::downcast(Locals::get().share_runtime()?.into_any())
    }

    #[inline]
    pub(super) fn scheduler(&self) -> &dyn Scheduler {
        &*self.0
    }

    #[inline]
    pub(super) fn core(&self) -> &Core {
        self.0.core()
    }

    /// Makes this the current runtime.
    pub fn enter(&self) -> Entered {
        context::enter(self.0.clone().into_runtime())
    }

    /// The settings that it was built with.
    pub fn config(&self) -> &Config {
        self.core().config()
    }

    /// Tells it from other runtimes and sets.
    pub fn id(&self) -> std::num::NonZeroU64 {
        self.core().slab().id()
    }

    /// Its clock.
    pub fn clock(&self) -> &Clock {
        self.core().clock()
    }

    /// The number of Ps.
    pub fn procs(&self) -> usize {
        self.0.procs()
    }

    /// Changes the number of Ps, and returns the old number.
    ///
    /// # Panics
    /// Unless `procs` is from 1 to [`MAX_PROCS`](crate::MAX_PROCS), or to 1 on a current-thread runtime.
    pub fn set_procs(&self, procs: usize) -> usize {
        let _critical = Critical::enter();
        self.0.set_procs(procs)
    }

    /// Waits for `future` inside this runtime, without running the runtime's tasks.
    pub fn wait_inside<F: Future + ?Sized>(&self, future: Pin<&mut F>) -> F::Output {
        wait_inside(self.0.clone().into_runtime(), future)
    }

    /// Like `wait_inside`, but on a current-thread runtime this is what runs the tasks.
    ///
    /// # Panics
    /// On a local runtime that belongs to another thread.
    pub fn block_on<F: Future + ?Sized>(&self, mut future: Pin<&mut F>) -> F::Output {
        self.assert_own_thread();
        let mut output = None;
        self.0.clone().block_on(pin!(poll_fn(|cx| future.as_mut().poll(cx).map(|done| output = Some(done)))));
        output.expect("the future has ended")
    }

    fn assert_own_thread(&self) {
        if let Flavor::Local(owner) = self.config().flavor {
            assert!(owner == std::thread::current().id(), "a local runtime was used on another thread");
        }
    }

    /// Whether shutdown has begun, so that new Gs are refused.
    pub fn is_closed(&self) -> bool {
        self.core().is_closed()
    }

    /// Ends the runtime. Returns the Gs that were still running when `patience` ran out.
    ///
    /// # Panics
    /// On a local runtime that belongs to another thread, or if it has been called before.
    pub fn shutdown(&self, patience: Patience) -> Vec<Straggler> {
        self.assert_own_thread();
        shut_down(self.0.clone(), patience)
    }

    /// What P number `id` has done so far.
    pub fn p_metrics(&self, id: usize) -> Option<&PMetrics> {
        self.core().ps().get(id).map(|p| p.metrics())
    }

    /// How many Gs are in the global queue, or wait in lanes.
    pub fn global_len(&self) -> usize {
        self.0.global_len()
    }

    /// How many are in the ring and the runnext of P number `p`.
    pub fn local_len(&self, p: usize) -> usize {
        self.0.local_len(p)
    }

    /// How often `what` has happened. Zero without `--cfg tokio_unstable`.
    pub fn counted(&self, what: Count) -> u64 {
        self.core().counted(what)
    }

    /// Its netpoller.
    pub fn poller(&self) -> &Netpoller {
        self.core().poller()
    }

    /// How many threads run jobs, and how many have no duty.
    pub fn job_threads(&self) -> (usize, usize) {
        self.0.threads().job_threads()
    }

    /// How many jobs wait for a thread.
    pub fn queued_jobs(&self) -> usize {
        self.0.threads().queued_jobs()
    }

    /// How many futures and goroutines have not ended.
    pub fn alive_tasks(&self) -> usize {
        self.core().slab().tasks()
    }

    /// Takes the events so far, and the number that there was no room for.
    pub fn take_trace(&self) -> (Vec<Event>, u64) {
        self.core().take_trace()
    }

    pub(super) fn ms(&self) -> Vec<Arc<MStatus>> {
        self.0.callers_m().cloned().into_iter().chain(self.0.threads().ms()).collect()
    }

    /// Its counters, Ps and Ms.
    pub fn view(&self) -> SchedView {
        let (threads, mut view) = (self.0.threads(), self.0.view());
        let mut listed: HashMap<_, _> = view.ms.drain(..).map(|m| (m.id, m)).collect();
        let sleepers: HashSet<_> = threads.sleepers().into_iter().collect();
        view.ms.extend(listed.remove(&0));
        view.ms.extend(threads.all().iter().map(|thread| {
            let (status, idle_locked) = (thread.status(), thread.waits_for_locked());
            let spare = || MView { idle: sleepers.contains(&status.id()), idle_locked, ..MView::of(status) };
            listed.remove(&status.id()).unwrap_or_else(spare)
        }));
        view.held.extend(threads.job_lanes().held());
        let global_len = self.global_len() + threads.job_lanes().queued();
        SchedView { global_len, cap_hits: threads.cap_hits(), ..view }
    }

    /// If nothing runs, and no timer, descriptor or job could wake a G, a number that stays the same
    /// for as long as that lasts.
    pub fn standstill(&self) -> Option<u64> {
        let (core, ms) = (self.core(), self.ms());
        let still = core.ps().iter().all(|p| p.metrics().is_idle() && p.timers().is_empty())
            && ms.iter().all(|m| m.curg().is_none())
            && !(self.0.has_queued() || self.0.threads().are_busy() || core.poller().has_waiters());
        let runs = || ms.iter().map(|m| m.runs()).sum::<u64>();
        still.then(|| core.ps().iter().map(|p| p.metrics().transitions()).sum::<u64>() + runs())
    }
}
