//! Ending a runtime.
//!
//! 1. The idle lists close, so no P is given out again, and idle Ms exit.
//! 2. Every P comes home, by its M's hand or by seizure, and leaves its Gs in the global queue.
//! 3. Every future is dropped, and every parked goroutine abandoned. A G that is still running meets
//!    that end on its own M when it next stops. Blocking jobs run to their end.
//! 4. Timers and sockets that outlive the runtime are made to fail, once no task is in the middle of a
//!    run. Such a task would panic at its next `sleep`, where it should just end. After [`GRACE`] they fail
//!    whatever else is going on.
//! 5. The caller waits for the threads.
//!
//! Sysmon does steps 2 to 4 where there is one, so that no destructor can outlast the caller's timeout.

use crate::config::call;
use crate::g::slab::Slab;
use crate::g::{Failure, GRef, Kind, Runnable, Site, contain};
use crate::local::Local;
use crate::m::{M, Order};
use crate::sched::Sched;
use crate::shim::{lock, wait_on};
use crossbeam_utils::Backoff;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a task, hook or destructor that is still running may put off step 4. It could be waiting for a
/// timer itself, in an executor of its own or through another thread.
const GRACE: Duration = Duration::from_secs(1);

/// How far shutdown has come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    #[default]
    BeforeDropping,
    /// Step 3.
    Dropping,
    /// Step 4 waits only for the tasks that are running.
    DueToFail,
    /// Step 4 is done.
    Failed,
}

/// How long shutdown waits for Gs that are still running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until they all have stopped.
    Forever,
    /// Until all but the goroutines have stopped, as when Go's `main` returns.
    NotForGoroutines,
    /// Until then.
    Until(Instant),
}

/// A G that was still running when shutdown stopped waiting.
#[derive(Clone, Copy, Debug)]
pub struct Straggler {
    /// Its id.
    pub id: u64,
    /// Where it was spawned.
    pub site: Site,
}

/// Waits a little for another thread to finish a short step.
fn pause(backoff: &Backoff) {
    if backoff.is_completed() { std::thread::sleep(Duration::from_micros(100)) } else { backoff.snooze() }
}

/// Ends every G of `slab` but its jobs, and closes it. `dispose` ends one G, and `drain` those in the
/// home's queue. This waits for Gs that a waker is just carrying there, unless they are `exempt`.
pub(crate) fn cancel_all(
    slab: &Arc<Slab>,
    dispose: impl Fn(Runnable),
    drain: impl Fn(),
    exempt: impl Fn(&GRef) -> bool,
) {
    let mut gs = slab.live();
    gs.retain(|g| g.header().kind != Kind::Job);
    // All are claimed before any is dropped, so the wakes that destructors make find nothing to queue.
    let claimed: Vec<_> = gs.iter().filter_map(GRef::cancel).collect();
    claimed.into_iter().for_each(dispose);
    let backoff = Backoff::new();
    loop {
        drain();
        gs.retain(|g| !g.is_finished() && !exempt(g));
        if gs.is_empty() {
            return slab.close();
        }
        pause(&backoff);
    }
}

impl Sched {
    /// Ends the runtime. Returns the Gs that were still running when `patience` ran out.
    ///
    /// # Panics
    /// On a local runtime that belongs to another thread.
    pub fn shutdown(self: &Arc<Self>, patience: Patience) -> Vec<Straggler> {
        self.assert_own_thread();
        if !self.idle.closed() {
            self.idle.close().into_iter().chain(self.idle_for_jobs.close()).for_each(|m| m.post(Order::Exit));
            self.poller.interrupt();
            self.ps().filter_map(|p| p.m()).for_each(|m| m.requests().nudge());
            let watched = lock(&self.threads.roll).sysmon_alive;
            match &self.sysmon {
                Some(sysmon) if watched => sysmon.wake_by(0),
                _ => self.teardown(),
            }
        }
        let grace_end = Instant::now() + GRACE;
        let stragglers = crate::blocking(|| self.wait_for_threads(patience, grace_end));
        self.fail_waits_later(grace_end);
        stragglers
    }

    pub(crate) fn teardown(self: &Arc<Self>) {
        let _entered = self.enter();
        self.seat.dismantle();
        let backoff = Backoff::new();
        while self.idle.busy_ps() > 0 || self.idle.polling() {
            for (p, m) in self.ps().filter_map(|p| Some((p, p.m()?))) {
                m.requests().nudge();
                p.seize(m.lease(), m.lease().peek()).into_iter().for_each(|p| self.release(p, false));
            }
            pause(&backoff);
        }
        // Nobody is parked on a P any more.
        self.ps().for_each(|p| p.metrics.set_idle(false, gmp_reactor::nanotime()));
        self.advance(Stage::Dropping);
        // Destructors may count on what the hooks set up.
        let hooked = self.sysmon.is_some() && self.alive_tasks() > 0;
        if hooked {
            call(&self.config.on_thread_start);
        }
        let running = std::cell::RefCell::new(HashSet::new());
        let drain = || {
            self.lanes.close().into_iter().for_each(|g| self.dispose(g));
            self.dispose_of_queued();
            running.replace(self.threads.ms().iter().filter_map(|m| m.curg()).map(|g| g.id).collect());
        };
        cancel_all(&self.slab, |g| self.dispose(g), drain, |g| running.borrow().contains(&g.id().get()));
        self.global.close();
        self.dispose_of_queued();
        self.advance(Stage::DueToFail);
        self.fail_waits_if_due();
        if hooked {
            call(&self.config.on_thread_stop);
        }
    }

    fn stage(&self) -> Stage {
        lock(&self.threads.roll).stage
    }

    fn advance(&self, stage: Stage) {
        let mut roll = lock(&self.threads.roll);
        roll.stage = roll.stage.max(stage);
    }

    /// Whether shutdown has begun, so that new Gs are refused.
    pub fn is_closed(&self) -> bool {
        self.idle.closed()
    }

    /// Step 4, if it is due and no task is running, but in an announced call. Whoever makes either true
    /// calls this.
    pub(crate) fn fail_waits_if_due(&self) {
        let runs_task = |m: &M| m.curg().is_some() && !m.is_in_syscall();
        let roll = lock(&self.threads.roll);
        if roll.stage == Stage::DueToFail && !roll.ms.values().any(|thread| runs_task(&thread.m)) {
            drop(roll);
            self.fail_waits();
        }
    }

    /// A thread is about to block on a future, and nobody polls any more. In step 3 it may be the very
    /// thread that drops the futures, so step 4 cannot wait for that. If there is no sysmon, it may be the
    /// one that should keep the time too, so step 4 waits for nothing.
    #[cold]
    pub(crate) fn blocks_after_close(&self) {
        if self.stage() == Stage::Dropping {
            if self.sysmon.is_none() {
                return self.fail_waits();
            }
            self.advance(Stage::DueToFail);
        }
        self.fail_waits_if_due();
    }

    fn fail_waits(&self) {
        let mut ready = Vec::new();
        self.ps().for_each(|p| p.timers.shutdown(&mut ready));
        self.poller.shutdown(&mut ready);
        self.advance(Stage::Failed);
        self.threads.ended.notify_all();
        ready.into_iter().for_each(|waker| contain(|| waker.wake()));
    }

    /// If the caller of `shutdown` leaves before step 4, a thread keeps the time in its place.
    fn fail_waits_later(self: &Arc<Self>, grace_end: Instant) {
        if self.stage() == Stage::Failed {
            return;
        }
        let sched = self.clone();
        let timekeeper = self.thread_builder().name("gmp-shutdown".into()).spawn(move || {
            let mut roll = lock(&sched.threads.roll);
            while roll.stage != Stage::Failed {
                let Some(left) = grace_end.checked_duration_since(Instant::now()) else {
                    drop(roll);
                    return sched.fail_waits();
                };
                roll = wait_on(&sched.threads.ended, roll, Some(left));
            }
        });
        if timekeeper.is_err() {
            self.fail_waits();
        }
    }

    pub(crate) fn dispose_of_queued(&self) {
        while self.global.take(1, |g| self.dispose(g)) > 0 {}
    }

    fn dispose(&self, g: Runnable) {
        match g.header().kind {
            Kind::Future | Kind::Goroutine => g.fail(Failure::Cancelled),
            Kind::Job => self.send_job(g),
            Kind::Locked => g.send_home(),
        }
    }

    fn wait_for_threads(&self, patience: Patience, grace_end: Instant) -> Vec<Straggler> {
        let own = Local::get().worker().map(|worker| worker.m.clone());
        let mut roll = lock(&self.threads.roll);
        loop {
            if roll.stage != Stage::Failed && grace_end <= Instant::now() {
                drop(roll);
                self.fail_waits();
                roll = lock(&self.threads.roll);
            }
            let others = || roll.ms.values().map(|thread| &thread.m).filter(|&m| Some(m) != own.as_ref());
            let excused = |m: &Arc<M>| {
                patience == Patience::NotForGoroutines && m.curg().is_some_and(|g| g.kind.is_goroutine())
            };
            if !roll.sysmon_alive && others().all(excused) {
                let mut threads = std::mem::take(&mut roll.to_join);
                threads.extend(roll.sysmon.take());
                drop(roll);
                threads.into_iter().for_each(|thread| drop(thread.join()));
                return Vec::new();
            }
            let timeout = match patience {
                Patience::Forever => None,
                // Nothing signals that an M has started on a goroutine.
                Patience::NotForGoroutines => Some(Duration::from_millis(10)),
                Patience::Until(deadline) => Some(deadline.saturating_duration_since(Instant::now())),
            };
            if timeout == Some(Duration::ZERO) {
                return others()
                    .filter_map(|m| m.curg())
                    .map(|g| Straggler { id: g.id, site: g.site })
                    .collect();
            }
            let grace =
                (roll.stage != Stage::Failed).then(|| grace_end.saturating_duration_since(Instant::now()));
            roll = wait_on(&self.threads.ended, roll, timeout.into_iter().chain(grace).min());
        }
    }
}
