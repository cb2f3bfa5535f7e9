//! Go's findRunnable: where an M with a P gets its next G.

use super::MultiM;
use crate::context::{Count, Happening, Locals, fastrand, jitter};
use crate::goroutine::{Routine, execute};
use crate::multi::p::{Cause, Owner};
use crate::task::{Kind, Runnable, contain, prefetch_g, wake_in_hand};
use gmp_reactor::nanotime;
use std::task::Waker;

enum Found {
    Work(Owner, Runnable),
    Nothing(Owner),
}

impl MultiM {
    /// Runs Gs until there are none. Returns the P, with an empty queue, unless sysmon has taken it.
    pub(super) fn schedule(&self, locals: &Locals, mut p: Owner) -> Option<Owner> {
        let mut next = self.next_local(&mut p);
        loop {
            if let Some(g) = next {
                p = self.run_round(locals, p, g)?;
            }
            (next, p) = match self.find(p)? {
                Found::Work(mut p, g) => (self.screen(&mut p, g).or_else(|| self.next_local(&mut p)), p),
                Found::Nothing(p) => return Some(p),
            };
        }
    }

    /// Runs `g`, and then the P's own Gs until it is time to look up. Not inlined, so that it has the registers to itself.
    #[inline(never)]
    fn run_round(&self, locals: &Locals, mut p: Owner, mut g: Runnable) -> Option<Owner> {
        self.stop_spinning();
        loop {
            let (after, next) = execute(self, locals, Some(p), g);
            p = after?;
            match next.or_else(|| self.next_local(&mut p)) {
                Some(next) => g = next,
                None => return Some(p),
            }
        }
    }

    /// Comes before any user code: nobody may count on a spinner that is held up there.
    #[inline]
    pub(super) fn stop_spinning(&self) {
        if self.handle.is_spinning() {
            self.handle.set_spinning(false);
            self.sched.idle().stop_spinning();
            // Producers have skipped their wakes for our sake, so pass the search on if there is more.
            self.sched.wakep_if_work();
        }
    }

    /// The fast path: the P's own queue, unless it is time to look up from that.
    #[inline(always)]
    pub(super) fn next_local(&self, p: &mut Owner) -> Option<Runnable> {
        if self.ticks.get() == 0 || self.base.status().is_nudged() {
            return None;
        }
        self.ticks.set(self.ticks.get() - 1);
        self.pop(p).and_then(|g| self.screen(p, g))
    }

    #[inline(always)]
    fn pop(&self, p: &mut Owner) -> Option<Runnable> {
        if let Some(g) = p.take_runnext() {
            if p.may_chain(self.chain.get()) {
                self.chain.set(self.chain.get() + 1);
                return Some(g);
            }
            if !p.has_queued() {
                self.chain.set(0);
                return Some(g);
            }
            p.push_step(g);
        }
        self.chain.set(0);
        p.pop()
    }

    /// Takes from the global queue, and calls for help if that leaves work to steal.
    pub(super) fn refill(&self, p: &mut Owner) {
        if p.refill(self.sched.global(), self.sched.idle().procs()) {
            self.sched.wakep();
        }
    }

    /// The slow path. None if the P was lost to a waker or a hook that blocked, or has been given away.
    fn find(&self, mut p: Owner) -> Option<Found> {
        let sched = &*self.sched;
        let due = self.ticks.get() == 0 || self.base.status().is_nudged();
        self.base.status().clear_nudge();
        if self.spoiled.get() {
            self.stop_spinning();
            sched.hand_off(p);
            return None;
        }
        if !sched.is_active(&p) {
            p.drain(sched.global());
            return Some(Found::Nothing(p));
        }
        if due {
            self.lends_lightly.set(self.ticks.get() == 0 && sched.has_light_fence());
            p = self.look_up(p)?;
        } else {
            self.refill(&mut p);
            p = self.rescue_neighbour(p, nanotime)?;
        }
        if !p.has_work() {
            // With no other P to steal from, this M is about to poll anyway, and blocking.
            p = self.collect_events(p, !due && sched.idle().busy_ps() > 1)?;
        }
        if !p.has_work() {
            p = self.hold_off(p)?;
        }
        jitter(self.base.core());
        loop {
            match self.pop(&mut p).or_else(|| self.steal(&mut p)) {
                Some(g) => return Some(Found::Work(p, g)),
                // Thieves have emptied the ring since it was topped up.
                None if p.has_queued() => self.refill(&mut p),
                None => return Some(Found::Nothing(p)),
            }
        }
    }

    /// Gs that a busy P runs before it looks up from its queue.
    pub(super) fn interval(&self) -> u32 {
        let config = self.base.core().config();
        config.global_queue_interval.min(config.event_interval).saturating_sub(1)
    }

    /// Returns the time.
    pub(super) fn close_round(&self, p: &mut Owner) -> u64 {
        let (now, mut share) = (nanotime(), self.share.borrow_mut());
        share.end_round(now);
        p.end_round(now, self.base.core().config().handoff, |time| share.of(time, now));
        now
    }

    /// Gives the global queue, timers and I/O their turn, however busy the P is.
    fn look_up(&self, mut p: Owner) -> Option<Owner> {
        let sched = &*self.sched;
        self.ticks.set(self.interval());
        let now = self.close_round(&mut p);
        p = self.keep_or_give_back(p, now)?;
        if p.audit().seemed_slow() {
            self.share.borrow_mut().sample(now);
        }
        p = self.rescue_neighbour(p, || now)?;
        if p.rounds() % 64 == 0 {
            p.note_free_gs(self.base.cache().vacant());
        }
        // A P that never runs dry never steals, so one other is compared with it in each round.
        let victim = sched.ps().get(fastrand(sched.idle().procs() as u32) as usize);
        if let Some((victim, count @ 1..)) = victim.map(|victim| (victim, p.relieve(victim))) {
            self.base.core().trace(p.id(), || Happening::Steal { from: victim.id(), count });
            sched.wakep();
        }
        self.refill(&mut p);
        if !sched.idle().polling() && sched.idle().idle_ps() > 0 {
            // This M left the netpoller and has stayed busy. Idle Ps' timers need a new watcher.
            sched.wakep();
        }
        self.collect_events(p, true)
    }

    /// Readies the Gs whose timers are due and, if `poll`, those whose I/O is ready.
    pub(super) fn collect_events(&self, p: Owner, poll: bool) -> Option<Owner> {
        let (core, idle, id) = (self.base.core(), self.sched.idle(), p.id());
        let p = self.collect_timers(p, id)?;
        if !poll || idle.polling() {
            return Some(p);
        }
        let turn = id.wrapping_add(p.rounds() as usize);
        self.collect(p, Cause::Io, |ready| core.poller().poll_now(turn, idle.procs(), ready))
    }

    /// Readies, on `p`, the Gs whose timers are due on the P numbered `of`.
    #[inline]
    pub(super) fn collect_timers(&self, p: Owner, of: usize) -> Option<Owner> {
        // Timers stay where they are when their P is removed, and a remaining P adopts the heap.
        let procs = self.sched.idle().procs();
        self.collect(p, Cause::Timer, |ready| self.base.core().expire_timers(of, procs, ready))
    }

    #[inline]
    fn collect(&self, p: Owner, cause: Cause, gather: impl FnOnce(&mut Vec<Waker>)) -> Option<Owner> {
        let mut ready = self.wakers.take();
        gather(&mut ready);
        let any = !ready.is_empty();
        self.wakers.set(ready);
        if any { self.wake_collected(Some(p), cause, false) } else { Some(p) }
    }

    /// Calls the wakers in `self.wakers`. Gs of this runtime go straight into the ring, in order. An M that is
    /// `just_up` wakes no other for a trifle: if one of those Gs surprises it, sysmon sees to the rest.
    pub(super) fn wake_collected(&self, mut p: Option<Owner>, cause: Cause, just_up: bool) -> Option<Owner> {
        let mut ready = self.wakers.take();
        ready.iter().skip(1).for_each(|waker| prefetch_g(waker.data()));
        let (mut woken, mut queued) =
            (ready.drain(..).filter_map(|waker| wake_in_hand(waker).transpose()), false);
        loop {
            let other = match &mut p {
                Some(p) => self.queue_own(p, cause, &mut woken, &mut queued),
                None => woken.next(),
            };
            let Some(other) = other else { break };
            let wake = || other.map_or_else(Waker::wake, Runnable::send_home);
            match p {
                Some(held) => p = self.lend_for(held, wake),
                None => contain(wake),
            }
        }
        drop(woken);
        self.wakers.set(ready);
        let wants_help = |p: &mut Owner| {
            let count = p.ring_len() + usize::from(p.runnext_address() != 0);
            count > 1 && !(just_up && self.base.core().config().handoff && p.audit().is_trifle(count))
        };
        if queued && p.as_mut().is_some_and(wants_help) {
            self.sched.wakep();
        }
        p
    }

    /// Queues Gs for as long as they are this P's to run, and sets `queued` if any is. Returns what came next.
    fn queue_own(
        &self,
        p: &mut Owner,
        cause: Cause,
        woken: impl Iterator<Item = Result<Runnable, Waker>>,
        queued: &mut bool,
    ) -> Option<Result<Runnable, Waker>> {
        let (mut last, mut other) = (None, None);
        for next in woken {
            match next {
                Ok(g) if self.base.cache().is_home_of(&g) && g.header().kind() != Kind::Locked => {
                    self.base.count(&g, Count::LocalReadies);
                    if let Some(before) = last.take() {
                        Routine::line_up(&before, &g);
                        p.push_woken(before, cause);
                    }
                    (last, *queued) = (Some(g), true);
                }
                next => {
                    other = Some(next);
                    break;
                }
            }
        }
        last.into_iter().for_each(|g| p.push_woken(g, cause));
        other
    }
}
