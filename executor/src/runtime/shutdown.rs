//! Ending a runtime.
//!
//! 1. New Gs are refused, no P is given out again, and idle threads exit.
//! 2. Every P comes home, by its M's hand or by seizure, and leaves its Gs in the global queue.
//! 3. Every future is dropped, and every parked goroutine abandoned. A G that is still running meets
//!    that end on its own M when it next stops. Blocking jobs run to their end.
//! 4. Timers and sockets that outlive the runtime are made to fail, once no task is in the middle of a
//!    run. Such a task would panic at its next `sleep`, where it should just end. After [`GRACE`] they fail
//!    whatever else is going on.
//! 5. The caller waits for the threads.
//!
//! Sysmon does steps 2 to 4 where there is one, so that no destructor can outlast the caller's timeout. It has
//! the stack of an M, and runs the hooks of one around step 3.

use crate::context::{self, Closing, Locals, MStatus, call};
use crate::goroutine::blocking;
use crate::scheduler::Scheduler;
use crate::shim::{Condvar, Mutex, lock, wait_on};
use crate::task::{Site, contain};
use gmp_reactor::nanotime;
use gmp_sys::critical::Critical;
use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// How long a task, hook or destructor that is still running may put off step 4. It could be waiting for a
/// timer itself, in an executor of its own or through another thread.
const GRACE: Duration = Duration::from_secs(1);

/// How long shutdown waits for Gs that are still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until they all have stopped.
    Forever,
    /// Until all but the goroutines have stopped, as when Go's `main` returns.
    NotForGoroutines,
    /// For this long.
    For(Duration),
}

/// A G that was still running when shutdown stopped waiting.
#[derive(Clone, Copy, Debug)]
pub struct Straggler {
    /// Its id.
    pub id: u64,
    /// Where it was spawned.
    pub site: Site,
}

/// How far shutdown has come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    #[default]
    BeforeDropping,
    /// Step 3, on the caller's thread if `true`.
    Dropping(bool),
    /// Step 4 waits only for the tasks that are running.
    DueToFail,
    /// Step 4 is done.
    Failed,
}

#[derive(Default)]
struct Progress {
    stage: Stage,
    /// Step 3 is over, which it need not be for step 4.
    dropped: bool,
    /// Counts every change that a waiter may care about, those to the list of threads too.
    changes: u64,
}

struct Shutdown {
    scheduler: Arc<dyn Scheduler>,
    caller: ThreadId,
    progress: Mutex<Progress>,
    changed: Condvar,
}

pub(super) fn shut_down(scheduler: Arc<dyn Scheduler>, patience: Patience) -> Vec<Straggler> {
    let critical = Critical::enter();
    let deadline = if let Patience::For(timeout) = patience { after(timeout) } else { u64::MAX };
    let (caller, progress, changed) = (thread::current().id(), Mutex::default(), Condvar::new());
    let shutdown = Arc::new(Shutdown { scheduler: scheduler.clone(), caller, progress, changed });
    let first = scheduler.core().close(Arc::downgrade(&shutdown) as Weak<Shutdown>);
    assert!(first, "a runtime shuts down once");
    scheduler.threads().close();
    let dropper = shutdown.clone();
    let sysmon = scheduler.close(Box::new(move || dropper.drop_tasks()));
    drop(critical);

    let grace_end = after(GRACE);
    let stragglers = blocking(|| {
        shutdown.wait_for_threads(patience, deadline, grace_end).map(|()| {
            scheduler.threads().join_ended();
            sysmon.into_iter().for_each(|sysmon| drop(sysmon.join()));
        })
    });
    shutdown.fail_waits_later(grace_end);
    stragglers.err().unwrap_or_default()
}

fn after(wait: Duration) -> u64 {
    nanotime().saturating_add(wait.as_nanos().try_into().unwrap_or(u64::MAX))
}

fn until(time: u64) -> Duration {
    Duration::from_nanos(time.saturating_sub(nanotime()))
}

impl Shutdown {
    fn stage(&self) -> Stage {
        lock(&self.progress).stage
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        let progress = &mut *lock(&self.progress);
        change(progress);
        progress.changes += 1;
        self.changed.notify_all();
    }

    fn advance(&self, stage: Stage) {
        self.update(|progress| progress.stage = progress.stage.max(stage));
    }

    /// Step 3.
    fn drop_tasks(&self) {
        let (scheduler, _entered) = (&*self.scheduler, context::enter(self.scheduler.clone().into_runtime()));
        let (core, threads, on_caller) =
            (scheduler.core(), scheduler.threads(), thread::current().id() == self.caller);
        // Nobody is parked on a P any more.
        core.ps().iter().for_each(|p| p.metrics().set_idle(false, gmp_reactor::nanotime()));
        self.advance(Stage::Dropping(on_caller));
        let hooked = !on_caller && core.slab().tasks() > 0;
        if hooked {
            call(&core.config().on_thread_start);
        }
        let dispose_of_queued =
            |last| scheduler.take_queued(last).into_iter().for_each(|g| threads.dispose(g));
        let running = RefCell::new(HashSet::new());
        let drain = || {
            dispose_of_queued(false);
            running.replace(threads.ms().iter().filter_map(|m| m.curg()).map(|g| g.id).collect());
        };
        core.slab().cancel_all(|g| threads.dispose(g), drain, |g| running.borrow().contains(&g.id().get()));
        dispose_of_queued(true);
        self.advance(Stage::DueToFail);
        self.fail_waits_if_due();
        if hooked {
            call(&core.config().on_thread_stop);
        }
        self.update(|progress| progress.dropped = true);
    }

    /// Step 4, if it is due and no task is running, but in an announced call. Whoever makes either true
    /// calls this.
    fn fail_waits_if_due(&self) {
        let runs_task = |m: &Arc<MStatus>| m.curg().is_some_and(|g| !g.in_syscall);
        if self.stage() == Stage::DueToFail && !self.scheduler.threads().ms().iter().any(runs_task) {
            self.fail_waits();
        }
    }

    fn fail_waits(&self) {
        let (core, mut ready) = (self.scheduler.core(), Vec::new());
        core.ps().iter().for_each(|p| p.timers().shutdown(&mut ready));
        core.poller().shutdown(&mut ready);
        self.advance(Stage::Failed);
        ready.into_iter().for_each(|waker| contain(|| waker.wake()));
    }

    /// If the caller leaves before step 4, a thread keeps the time in its place.
    fn fail_waits_later(self: &Arc<Self>, grace_end: u64) {
        if self.stage() == Stage::Failed {
            return;
        }
        let shutdown = self.clone();
        let keep_time = move || {
            let mut progress = lock(&shutdown.progress);
            while progress.stage != Stage::Failed {
                let left = until(grace_end);
                if left.is_zero() {
                    drop(progress);
                    return shutdown.fail_waits();
                }
                progress = wait_on(&shutdown.changed, progress, Some(left));
            }
        };
        if self.scheduler.threads().start_helper("gmp-shutdown", keep_time).is_err() {
            self.fail_waits();
        }
    }

    /// Step 5.
    fn wait_for_threads(
        &self,
        patience: Patience,
        deadline: u64,
        grace_end: u64,
    ) -> Result<(), Vec<Straggler>> {
        let own = Locals::get().base().map(|base| base.status().clone());
        loop {
            if self.stage() != Stage::Failed && grace_end <= nanotime() {
                self.fail_waits();
            }
            let Progress { stage, dropped, changes } = *lock(&self.progress);
            let mut others = self.scheduler.threads().ms();
            others.retain(|m| !own.as_ref().is_some_and(|own| Arc::ptr_eq(own, m)));
            let excused = |m: &Arc<MStatus>| {
                patience == Patience::NotForGoroutines && m.curg().is_some_and(|g| g.kind.is_goroutine())
            };
            if dropped && others.iter().all(excused) {
                return Ok(());
            }
            let timeout = match patience {
                Patience::Forever => None,
                // Nothing signals that an M has started on a goroutine.
                Patience::NotForGoroutines => Some(Duration::from_millis(10)),
                Patience::For(_) => Some(until(deadline)),
            };
            if timeout == Some(Duration::ZERO) {
                return Err(others
                    .iter()
                    .filter_map(|m| m.curg())
                    .map(|g| Straggler { id: g.id, site: g.site })
                    .collect());
            }
            let grace = (stage != Stage::Failed).then(|| until(grace_end));
            let progress = lock(&self.progress);
            if progress.changes == changes {
                drop(wait_on(&self.changed, progress, timeout.into_iter().chain(grace).min()));
            }
        }
    }
}

impl Closing for Shutdown {
    /// In step 3 it may be the very thread that drops the futures, so step 4 cannot wait for that. If that is the
    /// caller's, it is the one that should keep the time too, so step 4 waits for nothing.
    fn thread_blocks(&self) {
        match self.stage() {
            Stage::Dropping(true) => return self.fail_waits(),
            Stage::Dropping(false) => self.advance(Stage::DueToFail),
            _ => {}
        }
        self.fail_waits_if_due();
    }

    fn thread_stops(&self) {
        self.fail_waits_if_due();
    }

    fn thread_ended(&self) {
        self.update(|_| {});
    }
}
