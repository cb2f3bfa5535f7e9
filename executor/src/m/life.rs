//! The life of an M's thread: take an order, carry it out, rest, and in the end retire.

use super::switch::Left;
use super::{Errand, Order, Worker};
use crate::config::{Hook, call};
use crate::g::{Failure, Kind, Runnable};
use crate::idle::{Recruit, Recruited, Rest};
use crate::local::{Local, Mode};
use crate::os::thread::{ThreadState, has_children};
use crate::p::Owner;
use crate::threads::Pool;
use gmp_reactor::nanotime;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// What becomes of a thread whose locked goroutine, or whose whole work, is over.
#[derive(PartialEq)]
enum Afterwards {
    Reuse,
    /// The goroutine asked for the thread, and may have changed it.
    Exit,
    /// The thread's locals must outlive it: abandoned frames, or the goroutine's output, may use them.
    Stay,
}

impl Worker {
    /// The body of an M's thread. Its first order is in its mailbox.
    pub(crate) fn main(self) {
        let (sched, m) = (self.sched.clone(), self.m.clone());
        m.claim_thread();
        let afterwards = self.install(|| {
            let mut order = m.receive();
            if let (Order::Schedule { spinning, .. }, Some(_)) = (&mut order, &sched.config.on_thread_start) {
                // The hook keeps the P: handing that to a new thread would only run the hook again.
                m.spinning.set(std::mem::take(spinning));
                self.stop_spinning();
            }
            call(&sched.config.on_thread_start);
            self.started_as.get_or_init(ThreadState::of_this_thread);
            let afterwards = self.serve(Local::get(), order);
            if afterwards != Afterwards::Stay {
                call(&sched.config.on_thread_stop);
            }
            afterwards
        });
        drop(self);
        let is_parent = !sched.is_closed() && has_children();
        sched.thread_ended(&m, afterwards != Afterwards::Stay && !is_parent);
        drop((sched, m));
        while is_parent && has_children() {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        if afterwards == Afterwards::Stay {
            loop {
                std::thread::park();
            }
        }
    }

    fn serve(&self, local: &Local, mut order: Order) -> Afterwards {
        let mut parked = false;
        loop {
            let mut p = None;
            match order {
                Order::Schedule { p: given, spinning } => {
                    self.m.spinning.set(spinning);
                    p = self.work(local, given, &mut parked);
                    if p.is_none() {
                        self.go_on_without_p(local);
                    }
                }
                Order::Errand(Errand::Lane(lane)) => self.join_lane(local, lane),
                Order::Errand(Errand::Chores) => self.sched.do_chores(),
                Order::Locked(g) => match self.run_locked(local, g) {
                    Afterwards::Reuse => {}
                    afterwards => return afterwards,
                },
                Order::Exit => return Afterwards::Exit,
            }
            if self.spoiled.get() {
                return Afterwards::Exit;
            }
            order = if self.m.pool() == Pool::Jobs { self.stop_among_jobs() } else { self.stop(p) };
        }
    }

    /// Runs the Gs of `p`, between the user's hooks. `parked` says whether the park hook ran last.
    fn work(&self, local: &Local, mut p: Owner, parked: &mut bool) -> Option<Owner> {
        let (sched, config) = (&self.sched, &self.sched.config);
        let now = nanotime();
        p.set_m(Some(self.m.clone()));
        p.metrics.set_idle(false, now);
        sched.p_started(now);
        self.p_id.set(Some(p.id));
        self.m.requests().clear();
        let runs = p.runs();
        // A P that was handed off has not been idle, and its timers and I/O have waited long enough.
        let overdue = p.audit().begin_round(now, runs);
        // Checked after `set_m`: whoever closes or resizes later will find this M and nudge it.
        self.ticks.set(if sched.is_active(&p) && !overdue { sched.interval } else { 0 });
        loop {
            if std::mem::take(parked) {
                p = self.hook(p, &config.on_thread_unpark)?;
            }
            p = self.wake_collected(Some(p))?;
            let mode = local.set_mode(Mode::Async, true);
            p = self.schedule(local, p)?;
            drop(mode);
            if sched.is_active(&p) {
                *parked = true;
                p = self.hook(p, &config.on_thread_park)?;
            }
            if !p.has_work() {
                return Some(p);
            }
        }
    }

    fn hook(&self, p: Owner, hook: &Option<Hook>) -> Option<Owner> {
        let Some(hook) = hook else { return Some(p) };
        self.lend_for(p, || hook())
    }

    /// Goes idle, and returns the next order.
    fn stop(&self, mut p: Option<Owner>) -> Order {
        let sched = &*self.sched;
        self.m.clear_curg();
        self.m.stops.add(1);
        self.p_id.set(None);
        self.lends_lightly.set(false);
        self.release_stacks();
        loop {
            if let Some(p) = &mut p {
                let now = nanotime();
                sched.end_round(p, now);
                p.metrics.set_idle(true, now);
                p.metrics.free_gs.store(self.cache.vacant() as u64, Relaxed);
            } else {
                self.wake_collected(None);
            }
            sched.jitter();
            let rest = sched.idle.rest(&self.m, p.take(), self.m.spinning.take());
            sched.jitter();
            if sched.has_work()
                && let Some((p, recruit)) = sched.idle.recruit_spinner(Some(&self.m))
            {
                match recruit {
                    Recruit::Poller(m) if m == self.m => drop(sched.idle.stop_polling()),
                    Recruit::Sleeper(m) if m == self.m => {}
                    other => {
                        sched.start_m(p, other, true);
                        match self.spend(rest) {
                            Some(order) => return order,
                            None => continue,
                        }
                    }
                }
                return Order::Schedule { p, spinning: true };
            }
            if let Some(order) = self.spend(rest) {
                return order;
            }
        }
    }

    fn stop_among_jobs(&self) -> Order {
        self.m.stops.add(1);
        match self.sched.idle_for_jobs.rest(&self.m, None, false) {
            Rest::Errand(errand) => Order::Errand(errand),
            Rest::Exit => Order::Exit,
            Rest::Sleep | Rest::Poll => self.sleep(),
        }
    }

    /// None if the M has polled and found every P busy.
    fn spend(&self, rest: Rest<Errand>) -> Option<Order> {
        self.sched.p_stopped();
        match rest {
            Rest::Sleep => Some(self.sleep()),
            Rest::Poll => self.poll(),
            Rest::Errand(errand) => Some(Order::Errand(errand)),
            Rest::Exit => Some(Order::Exit),
        }
    }

    fn sleep(&self) -> Order {
        if let Some(order) = self.m.receive_within(Some(self.sched.config.keep_alive)) {
            return order;
        }
        let retires = self.sched.retire(&self.m);
        if retires { Order::Exit } else { self.m.receive() }
    }

    fn poll(&self) -> Option<Order> {
        let sched = &*self.sched;
        let mut ready = self.wakers.take();
        sched.poller.poll_blocking(|| sched.next_timer(), &mut ready);
        sched.expire_timers(sched.ps(), &mut ready);
        self.wakers.set(ready);
        sched.jitter();
        match sched.idle.stop_polling() {
            Ok(p) => p.map(|p| Order::Schedule { p, spinning: false }),
            Err(Recruited) => Some(self.m.receive()).inspect(|order| {
                if matches!(order, Order::Exit) {
                    self.wake_collected(None);
                }
            }),
        }
    }

    /// Runs a locked goroutine to its end. It needs no P: the kernel schedules this thread.
    fn run_locked(&self, local: &Local, mut g: Runnable) -> Afterwards {
        debug_assert!(g.header().kind == Kind::Locked);
        let custom = g.routine().and_then(|routine| routine.custom.as_ref()).expect("made by `go_with`");
        let mut afterwards = if custom.options.lock_os_thread { Afterwards::Exit } else { Afterwards::Reuse };
        custom.m.get_or_init(|| self.m.clone());
        self.m.locked.store(true, Relaxed);
        loop {
            if self.sched.idle.closed() {
                if g.routine().is_some_and(|routine| routine.started.get()) {
                    afterwards = Afterwards::Stay;
                }
                g.fail(Failure::Cancelled);
                break;
            }
            // Sysmon may have nudged this M for its last G, and nothing else would withdraw that.
            self.m.requests().clear();
            g = match self.enter(local, None, g).left {
                Left::Yielded(g) => {
                    std::thread::yield_now();
                    g
                }
                // This run may have used up the wake that shutdown sent.
                Left::Parked(g) if self.sched.idle.closed() => g,
                Left::Parked(g) => g.park().unwrap_or_else(|| {
                    self.locked_asleep();
                    let Order::Locked(g) = self.m.receive() else { unreachable!("a locked M is not idle") };
                    g
                }),
                Left::Dead(_) | Left::Nothing => break,
                Left::Sealed(_) => {
                    afterwards = Afterwards::Stay;
                    break;
                }
            };
        }
        self.locked_asleep();
        self.m.locked.store(false, Relaxed);
        self.sched.unlock_m();
        afterwards
    }

    fn locked_asleep(&self) {
        self.m.clear_curg();
        self.m.locked_awake.fetch_sub(1, SeqCst);
        self.sched.may_advance_clock();
    }
}
