//! The life of an M's thread: take an order, carry it out, rest, and in the end retire.

use super::switch::Left;
use super::{Errand, Order, Worker};
use crate::config::Hook;
use crate::g::{Failure, Kind, Runnable, contain};
use crate::idle::{Recruit, Recruited, Rest};
use crate::local::{Local, Mode};
use crate::p::Owner;
use gmp_reactor::nanotime;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// What becomes of a thread whose locked goroutine is over.
#[derive(PartialEq)]
enum Afterwards {
    Reuse,
    /// The goroutine asked for the thread, and may have changed it.
    Exit,
    /// The thread's locals must outlive it: abandoned frames, or the goroutine's output, may use them.
    Stay,
}

fn call(hook: &Option<Hook>) {
    if let Some(hook) = hook {
        contain(|| hook());
    }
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
            let afterwards = self.serve(Local::get(), order);
            if afterwards != Afterwards::Stay {
                call(&sched.config.on_thread_stop);
            }
            afterwards
        });
        drop(self);
        sched.thread_ended(&m, afterwards != Afterwards::Stay);
        drop((sched, m));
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
                }
                Order::Errand(Errand::Job(g)) => {
                    self.start_run(None, &g);
                    self.run_job(local, g);
                    self.reclaim();
                }
                Order::Errand(Errand::Chores) => self.sched.do_chores(),
                Order::Locked(g) => match self.run_locked(local, g) {
                    Afterwards::Reuse => {}
                    afterwards => return afterwards,
                },
                Order::Exit => return Afterwards::Exit,
            }
            order = self.stop(p);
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
        // Checked after `set_m`: whoever closes or resizes later will find this M and nudge it.
        self.ticks.set(if sched.is_active(&p) { sched.interval } else { 0 });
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
                p.metrics.set_idle(true, nanotime());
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
        let retires = !self.m.keep.load(Relaxed) && self.sched.retire(&self.m);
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
            // Sysmon may have asked this M's last G to yield, and nothing else would withdraw that.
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
        if afterwards == Afterwards::Exit && self.m.keep.load(Relaxed) {
            Afterwards::Stay
        } else {
            afterwards
        }
    }

    fn locked_asleep(&self) {
        self.m.clear_curg();
        self.m.locked_awake.fetch_sub(1, SeqCst);
        self.sched.may_advance_clock();
    }
}
