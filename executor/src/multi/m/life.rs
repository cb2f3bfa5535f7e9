//! The life of an M: take an order, carry it out, rest, and in the end give the thread back.

use super::MultiM;
use super::stand_in::Term;
use crate::config::Hook;
use crate::context::{self, Locals, MStatus, Mode, jitter};
use crate::multi::idle::{Recruit, Recruited, Rest};
use crate::multi::p::{Cause, MOrder as Order, Owner};
use crate::multi::sched::Multi;
use crate::threads::Afterwards;
use gmp_reactor::nanotime;
use gmp_sys::thread::ThreadState;
use std::sync::Arc;
use std::time::Duration;

/// How long the poller keeps away, while lanes have a thread for every CPU, once it has woken for nothing so often in a row.
fn nap_after(vain_polls: u8) -> Option<Duration> {
    match vain_polls {
        0..4 => None,
        4..12 => Some(Duration::from_micros(50)),
        12.. => Some(Duration::from_micros(250)),
    }
}

pub(in crate::multi) fn main(
    sched: Arc<Multi>,
    status: Arc<MStatus>,
    state: &ThreadState,
    order: Order,
) -> Afterwards {
    let m = MultiM::new(sched, status, state.clone());
    let afterwards = context::install(&m, || m.serve(Locals::get(), order));
    if m.handle.is_regular() {
        m.sched.regular_left();
    }
    afterwards
}

impl MultiM {
    fn serve(&self, locals: &Locals, mut order: Order) -> Afterwards {
        let mut parked = false;
        loop {
            let mut p = None;
            match order {
                Order::Schedule { p: given, spinning } => {
                    self.handle.set_spinning(spinning);
                    p = self.work(locals, given, &mut parked);
                    if p.is_none() {
                        self.go_on_without_p(locals);
                    }
                }
                Order::Lane(lane) => self.serve_lane(locals, lane, None, None),
                Order::Leave => {
                    self.sched.m_left();
                    return Afterwards::Reuse;
                }
            }
            if self.spoiled.get() {
                self.sched.m_left();
                self.sched.wakep_if_needed();
                return Afterwards::Exit;
            }
            let Some(next) = self.stop(p) else { return Afterwards::Exit };
            order = next;
        }
    }

    /// Runs the Gs of `p`, between the user's hooks. `parked` says whether the park hook ran last.
    fn work(&self, locals: &Locals, mut p: Owner, parked: &mut bool) -> Option<Owner> {
        let (sched, core, now) = (&self.sched, self.base.core(), nanotime());
        p.set_m(Some(self.handle.clone()));
        p.metrics().claim_thread();
        p.metrics().set_idle(false, now);
        core.set_coarse_now(now);
        sched.pace().p_started(now);
        self.base.set_p(Some(p.id()));
        self.base.status().clear_nudge();
        // A P that was handed off has not been idle, and its timers and I/O have waited long enough.
        let overdue = p.begin_round(now);
        if overdue {
            // So has its ring: the last M's chain is over.
            self.chain.set(u8::MAX);
        }
        self.share.borrow_mut().forget_round();
        // Checked after `set_m`: whoever closes or resizes later will find this M and nudge it.
        self.ticks.set(if sched.is_active(&p) && !overdue { self.interval() } else { 0 });
        loop {
            if std::mem::take(parked) {
                p = self.hook(p, &core.config().on_thread_unpark)?;
            }
            p = self.wake_collected(Some(p), Cause::Io, true)?;
            p = self.keep_or_give_back(p, now)?;
            if p.ring_len() > 1 {
                // The time that it took to wake another M is not these Gs'.
                p.begin_round(nanotime());
            }
            let mode = locals.set_mode(Mode::Async, true);
            p = self.schedule(locals, p)?;
            drop(mode);
            if sched.is_active(&p) {
                *parked = true;
                p = self.hook(p, &core.config().on_thread_park)?;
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

    /// Goes idle, and returns the next order. None if the M is to retire.
    fn stop(&self, mut p: Option<Owner>) -> Option<Order> {
        let (sched, idle, m) = (&*self.sched, self.sched.idle(), &self.handle);
        self.base.status().clear_curg();
        m.count_stop();
        self.base.set_p(None);
        self.lends_lightly.set(false);
        self.g0.release_stacks();
        if matches!(self.term.get(), Term::Ended) {
            return self.sleep();
        }
        loop {
            match &mut p {
                Some(p) => {
                    let now = self.close_round(p);
                    p.note_free_gs(self.base.cache().vacant());
                    p.metrics().set_idle(true, now);
                }
                None => drop(self.wake_collected(None, Cause::Io, false)),
            }
            jitter(self.base.core());
            let rest = idle.rest(m, p.take(), m.set_spinning(false));
            jitter(self.base.core());
            match sched.has_work().then(|| idle.recruit_spinner(Some(m))).flatten() {
                Some((p, Recruit::Poller(chosen))) if chosen == *m => {
                    drop(idle.stop_polling());
                    return Some(Order::Schedule { p, spinning: true });
                }
                Some((p, Recruit::Sleeper(chosen))) if chosen == *m => {
                    return Some(Order::Schedule { p, spinning: true });
                }
                Some((p, other)) => sched.start_m(p, other, true),
                None => {}
            }
            sched.p_stopped();
            match rest {
                Rest::Sleep => return self.sleep(),
                Rest::Exit => return Some(Order::Leave),
                Rest::Poll => {
                    if let Some(order) = self.poll() {
                        return Some(order);
                    }
                }
            }
        }
    }

    fn sleep(&self) -> Option<Order> {
        self.term.set(Term::NotBegun);
        let mailbox = self.handle.mailbox();
        let order = mailbox.receive_within(Some(self.base.core().config().keep_alive));
        order.or_else(|| (!self.sched.retire(&self.handle)).then(|| mailbox.receive()))
    }

    /// None if every P is busy by the time that it has events.
    fn poll(&self) -> Option<Order> {
        let (core, mut ready) = (self.base.core(), self.wakers.take());
        core.poller().poll_blocking(|| core.next_timer(), &mut ready);
        core.expire_timers(0, 1, &mut ready);
        // A G that streams data makes an event with each call, and each would take its CPU to wake this thread.
        self.vain_polls.set(if ready.is_empty() { self.vain_polls.get().saturating_add(1) } else { 0 });
        let nap = nap_after(self.vain_polls.get()).filter(|_| self.sched.lanes().fill_cpus());
        let order = nap.and_then(|nap| self.handle.mailbox().receive_within(Some(nap)));
        self.wakers.set(ready);
        jitter(core);
        match self.sched.idle().stop_polling() {
            Ok(p) => p.map(|p| Order::Schedule { p, spinning: false }),
            Err(Recruited) => {
                Some(order.unwrap_or_else(|| self.handle.mailbox().receive())).inspect(|order| {
                    if !matches!(order, Order::Schedule { .. }) {
                        self.wake_collected(None, Cause::Io, false);
                    }
                })
            }
        }
    }
}
