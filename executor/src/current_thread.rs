//! The current-thread runtime: whoever is in `block_on` is the only M, and there is no sysmon.

use crate::coop::BUDGET;
use crate::g::Runnable;
use crate::local::{Local, Mode};
use crate::m::{Fifo, M, Worker};
use crate::sched::Sched;
use crate::shim::{Mutex, lock};
use crate::threads::Pool;
use crate::wait::{OuterBudget, blocking};
use gmp_reactor::{Netpoller, nanotime};
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};

/// The place of the one M. Further callers of `block_on` poll their own futures until it is free.
#[derive(Default)]
pub(crate) struct Seat {
    state: Mutex<SeatState>,
    pub(crate) m: OnceLock<Arc<M>>,
}

#[derive(Default)]
struct SeatState {
    worker: Option<Box<Worker>>,
    /// Of those who wait for the seat, each with the address of its frame.
    queue: Vec<(usize, Waker)>,
}

impl Seat {
    pub(crate) fn furnish(&self, sched: &Arc<Sched>) {
        let m = self.m.get_or_init(|| M::new(0, Pool::Tasks)).clone();
        lock(&self.state).worker = Some(Box::new(Worker::new(sched.clone(), m, Some(Fifo::default()))));
    }

    pub(crate) fn tasks(&self) -> i64 {
        self.m.get().map_or(0, |m| m.tasks())
    }

    /// Takes the worker away for good, and moves its Gs to the global queue.
    pub(crate) fn dismantle(&self) {
        let Some(worker) = lock(&self.state).worker.take() else { return };
        let Fifo { ready, yielded } = worker.fifo().take();
        ready.into_iter().chain(yielded).for_each(|g| worker.sched.global.push(g));
    }
}

/// A caller of `block_on`, first waiting for the seat and then in it.
struct Visitor<'a> {
    seat: &'a Seat,
    worker: Option<Box<Worker>>,
}

impl Visitor<'_> {
    fn leave_queue(&self, state: &mut SeatState) -> Option<Waker> {
        let index = state.queue.iter().position(|(key, _)| *key == std::ptr::from_ref(self).addr())?;
        Some(state.queue.remove(index).1)
    }

    /// Sits down if the seat is free. If not, has `waker` woken when it is.
    fn try_sit(&mut self, waker: Option<Waker>) -> bool {
        let mut state = lock(&self.seat.state);
        let _stale = self.leave_queue(&mut state);
        self.worker = state.worker.take();
        if self.worker.is_none() {
            state.queue.extend(waker.map(|waker| (std::ptr::from_ref(self).addr(), waker)));
        }
        drop(state);
        self.worker.is_some()
    }
}

impl Drop for Visitor<'_> {
    fn drop(&mut self) {
        self.worker.iter().for_each(|worker| worker.release_stacks());
        let mut state = lock(&self.seat.state);
        let _stale = self.leave_queue(&mut state);
        let waiting = self.worker.take().map(|worker| {
            state.worker = Some(worker);
            std::mem::take(&mut state.queue)
        });
        drop(state);
        waiting.into_iter().flatten().for_each(|(_, waker)| waker.wake());
    }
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

impl Sched {
    pub(crate) fn take_seat<F: Future + ?Sized>(self: &Arc<Self>, mut future: Pin<&mut F>) -> F::Output {
        let mut visitor = Visitor { seat: &self.seat, worker: None };
        if !visitor.try_sit(None) {
            let seat_or_output = poll_fn(|cx| match visitor.try_sit(Some(cx.waker().clone())) {
                true => Poll::Ready(None),
                false => future.as_mut().poll(cx).map(Some),
            });
            if let Some(output) = self.wait_inside(pin!(seat_or_output)) {
                return output;
            }
        }
        let worker = visitor.worker.as_deref().expect("seated above");
        let _entered = self.enter();
        worker.p_id.set(Some(0));
        worker.m.claim_thread();
        // The caller may be a G of another runtime, whose thread this now keeps.
        blocking(|| worker.install(|| worker.drive(Local::get(), future)))
    }

    /// Lets a paused clock see that what it was waiting for has stopped.
    pub(crate) fn may_advance_clock(&self) {
        if self.sysmon.is_none() && self.clock.is_paused() {
            self.poller.interrupt();
        }
    }
}

impl Worker {
    fn fifo(&self) -> &std::cell::RefCell<Fifo> {
        self.fifo.as_ref().expect("a current-thread worker")
    }

    /// Runs the runtime's tasks until `future` ends.
    pub(crate) fn drive<F: Future + ?Sized>(&self, local: &Local, mut future: Pin<&mut F>) -> F::Output {
        let root = Arc::new(Root { woken: true.into(), poller: self.sched.poller.clone() });
        let waker = Waker::from(root.clone());
        let _restore = (local.set_mode(Mode::Confined, true), OuterBudget::save(local), self.busy());
        loop {
            if root.woken.swap(false, AcqRel) {
                local.budget.set(BUDGET);
                if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                    return output;
                }
            }
            self.turn(local, &root);
        }
    }

    /// Counts the time until the guard is dropped as busy.
    fn busy(&self) -> impl Drop {
        struct Busy<'a>(&'a crate::PMetrics);
        impl Drop for Busy<'_> {
            fn drop(&mut self) {
                self.0.account(nanotime());
            }
        }
        let metrics = self.sched.p_metrics(0).expect("a runtime has a P");
        metrics.start_busy(nanotime());
        Busy(metrics)
    }

    /// Runs a batch of Gs, then gives timers and I/O their turn.
    fn turn(&self, local: &Local, root: &Root) {
        let config = &self.sched.config;
        for tick in 0..config.event_interval.max(1) {
            let Some(g) = self.next_in_line(tick.is_multiple_of(config.global_queue_interval)) else { break };
            let _entered = (!local.sched().is_some_and(|sched| std::ptr::eq(sched, &*self.sched)))
                .then(|| self.sched.enter());
            let (_, next) = self.execute(local, None, g);
            debug_assert!(next.is_none(), "only an M with a P picks ahead");
        }
        self.m.clear_curg();
        if self.has_something(root) {
            self.take_events(None)
        } else {
            self.park(root)
        }
        let Fifo { ready, yielded } = &mut *self.fifo().borrow_mut();
        ready.append(yielded);
    }

    fn next_in_line(&self, admit_global: bool) -> Option<Runnable> {
        let ready = &mut self.fifo().borrow_mut().ready;
        if admit_global || ready.is_empty() {
            let global = &self.sched.global;
            global.take(global.len(), |g| ready.push_back(g));
        }
        ready.pop_front()
    }

    fn has_something(&self, root: &Root) -> bool {
        let fifo = self.fifo().borrow();
        root.woken.load(Acquire)
            || !fifo.ready.is_empty()
            || !fifo.yielded.is_empty()
            || !self.sched.global.is_empty()
    }

    fn park(&self, root: &Root) {
        let (sched, config) = (&*self.sched, &self.sched.config);
        config.on_thread_park.iter().for_each(|hook| hook());
        if self.has_something(root) {
            self.take_events(None);
        } else if sched.clock.is_paused() && !sched.is_busy_elsewhere() && sched.next_timer() != u64::MAX {
            // Time jumps only when nothing else can happen first.
            self.take_events(None);
            if !self.has_something(root) && !sched.is_busy_elsewhere() && sched.next_timer() != u64::MAX {
                sched.clock.advance_to(sched.next_timer());
                self.take_events(None);
            }
        } else {
            self.release_stacks();
            self.take_events(Some(root));
            sched.start_chores_if_due();
        }
        config.on_thread_unpark.iter().for_each(|hook| hook());
    }

    /// Wakes what timers and I/O have made ready. With `sleep`, first waits until there is something.
    fn take_events(&self, sleep: Option<&Root>) {
        let sched = &*self.sched;
        let mut ready = self.wakers.take();
        if let Some(root) = sleep {
            let metrics = sched.p_metrics(0).expect("a runtime has a P");
            let deadline = || match (self.has_something(root), sched.clock.is_paused()) {
                (true, _) => 0,
                (false, true) if sched.next_timer() <= sched.clock.now() => 0,
                (false, true) => sched.chores_due(),
                (false, false) => sched.clock.to_real(sched.next_timer()).min(sched.chores_due()),
            };
            metrics.set_idle(true, nanotime());
            sched.poller.poll_blocking(deadline, &mut ready);
            metrics.set_idle(false, nanotime());
        } else if sched.poller.has_sources() {
            sched.poller.poll_now(&mut ready);
        }
        sched.set_coarse_now(nanotime());
        sched.expire_timers(sched.ps(), &mut ready);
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
