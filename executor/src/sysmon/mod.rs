//! Sysmon: the thread that takes Ps from Gs that block or compute.
//!
//! It looks soon after a quiet spell ends and after each hand-off, since that is when blocking is
//! likeliest, and otherwise slows down to one round a millisecond. While every P is idle it does not
//! wake at all. Ms never wake it either: they move its [`alarm`], which costs less.

mod alarm;
mod lanes;
mod policy;

use crate::g::Kind;
use crate::lanes::Lane;
use crate::lanes::verdict::LONG;
use crate::lease::Ticket;
use crate::m::{M, Post};
use crate::os::probe::Activity;
use crate::os::{thread, usage};
use crate::p::{Owner, P};
use crate::sched::Sched;
use crate::shim::lock;
use crate::units::{MICROSECOND, MILLISECOND};
use alarm::{Alarm, Setting};
use gmp_reactor::nanotime;
use lanes::LaneWatch;
use policy::{Estimate, Sighting, Verdict};
use std::io::{self, Write};
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};

const FASTEST_TICK: u64 = 20 * MICROSECOND;
const SLOWEST_TICK: u64 = MILLISECOND;
/// From the end of a quiet spell to the first round, at the least. Most work is over by then, and the
/// round is called off.
const FIRST_LOOK: u64 = 80 * MICROSECOND;
/// At ticks this short, a run is probed the first time that it is seen.
const ALERT_TICK: u64 = 100 * MICROSECOND;
/// After a shorter spell of idleness the alarm is left as it is: setting it each time would cost a
/// busy server more than sysmon's rounds do.
const QUIET_SPELL: u64 = 500 * MICROSECOND;
/// How often a refused thread is asked for again.
const RETRY_TICK: u64 = 10 * MILLISECOND;
/// How long every M may be blocked at the cap before that is reported.
const DEADLOCK_AFTER: u64 = 5_000 * MILLISECOND;

#[derive(Default)]
struct Pace {
    /// Since when every P has been idle.
    idle_since: Option<u64>,
    /// Whether the last such spell was a quiet one.
    quiet: bool,
    /// Whether the next round is the first after a quiet spell.
    first_look: bool,
    /// Work is waiting for a thread.
    starved: bool,
    /// What is added to `FIRST_LOOK`. It grows while first rounds find nothing to do, as on a machine that
    /// is slow to wake, and is gone with the next hand-off.
    patience: u64,
    /// When a lane is next to be looked at, or a call is due. Idle Ps do not put that off.
    appointment: Option<u64>,
    /// Lanes that have asked to be watched since the last round.
    lanes: Vec<LaneWatch>,
    /// What other threads wait for sysmon to do on its own.
    calls: Vec<Box<dyn FnOnce() + Send>>,
    /// Sysmon's thread, while it takes calls.
    thread: Option<std::thread::ThreadId>,
}

impl Pace {
    fn first_delay(&self) -> u64 {
        FIRST_LOOK + self.patience
    }
}

/// The part of sysmon that other threads use.
pub(crate) struct Sysmon {
    alarm: Alarm<Pace>,
    /// A copy of `Pace::starved`, which saves the lock while work keeps arriving at the cap.
    starved: AtomicBool,
}

impl Sysmon {
    pub(crate) fn new(portable: bool) -> io::Result<Sysmon> {
        let pace = Pace { idle_since: Some(0), ..Pace::default() };
        Ok(Sysmon { alarm: Alarm::new(pace, portable)?, starved: false.into() })
    }

    pub(crate) fn wake_by(&self, deadline: u64) {
        let mut alarm = self.alarm.lock();
        alarm.no_later_than(deadline);
    }

    fn make_appointment(alarm: &mut Setting<'_, Pace>, time: u64) {
        let appointment = &mut alarm.state().appointment;
        *appointment = Some(appointment.map_or(time, |earlier| earlier.min(time)));
        alarm.no_later_than(time);
    }

    pub(crate) fn watch(&self, lane: Arc<Lane>) {
        let (mut alarm, now) = (self.alarm.lock(), nanotime());
        let watch = LaneWatch::new(lane, now);
        Sysmon::make_appointment(&mut alarm, watch.due);
        alarm.state().lanes.push(watch);
    }

    /// Runs `f` on sysmon's thread, or on this one once that has left its rounds.
    pub(crate) fn call<R: Send + 'static>(&self, f: impl FnOnce() -> R + Send + 'static) -> R {
        let mut alarm = self.alarm.lock();
        if alarm.state().thread.is_none_or(|sysmon| sysmon == std::thread::current().id()) {
            drop(alarm);
            return f();
        }
        let (reply, result) = std::sync::mpsc::sync_channel(1);
        alarm.state().calls.push(Box::new(move || drop(reply.send(f()))));
        Sysmon::make_appointment(&mut alarm, 0);
        drop(alarm);
        result.recv().expect("sysmon makes every call that it has taken")
    }
}

impl Sched {
    pub(crate) fn start_sysmon(self: &Arc<Self>) -> io::Result<()> {
        let sched = self.clone();
        let mut roll = lock(&self.threads.roll);
        let thread = self
            .thread_builder()
            .name("gmp-sysmon".into())
            .spawn(move || {
                Monitor::new(&sched).run();
                sched.teardown();
                lock(&sched.threads.roll).sysmon_alive = false;
                sched.threads.ended.notify_all();
            })
            .map_err(|error| io::Error::new(error.kind(), format!("the system refused a thread: {error}")))?;
        self.sysmon.iter().for_each(|sysmon| sysmon.alarm.lock().state().thread = Some(thread.thread().id()));
        (roll.sysmon_alive, roll.sysmon) = (true, Some(thread));
        Ok(())
    }

    /// An M has started on a P.
    pub(crate) fn p_started(&self, now: u64) {
        let Some(sysmon) = &self.sysmon else { return };
        self.set_coarse_now(now);
        let mut alarm = sysmon.alarm.lock();
        let pace = alarm.state();
        if let Some(since) = pace.idle_since.take() {
            pace.quiet = now.saturating_sub(since) >= QUIET_SPELL;
            pace.first_look |= pace.quiet;
            let delay = if pace.quiet { pace.first_delay() } else { SLOWEST_TICK };
            alarm.no_later_than(now + delay);
        }
    }

    /// An M has gone idle. If its P was the last, calls off sysmon's next round.
    pub(crate) fn p_stopped(&self) {
        let Some(sysmon) = self.sysmon.as_ref().filter(|_| self.idle.busy_ps() == 0) else { return };
        let (timer, chores) = (self.next_timer(), self.chores_due());
        let mut alarm = sysmon.alarm.lock();
        // A P that starts from here on has yet to take this lock, in `p_started`.
        if self.idle.busy_ps() > 0 {
            return;
        }
        let pace = alarm.state();
        // Set for just after the next timer, the alarm need not be set again when that fires.
        let next =
            timer.saturating_add(pace.first_delay()).min(chores).min(pace.appointment.unwrap_or(u64::MAX));
        let was_busy = pace.idle_since.is_none();
        pace.idle_since.get_or_insert_with(nanotime);
        if was_busy && pace.quiet && !pace.starved && !self.idle.closed() {
            pace.patience -= pace.patience / 128;
            alarm.set(next);
        } else {
            alarm.no_later_than(next);
        }
    }

    /// Work is waiting for a thread that the cap or the system has refused.
    pub(crate) fn starve(&self) {
        if let Some(sysmon) = &self.sysmon
            && !sysmon.starved.swap(true, SeqCst)
        {
            let mut alarm = sysmon.alarm.lock();
            alarm.state().starved = true;
            alarm.no_later_than(nanotime() + RETRY_TICK);
        }
    }
}

/// Takes `p` from the run that `ticket` is for. That run goes on as one of its lane's.
fn catch(sched: &Sched, p: &Arc<P>, m: &M, ticket: Ticket) -> Option<Owner> {
    let g = m.curg().filter(|g| g.kind == Kind::Job || sched.config.handoff);
    // The M then keeps hold of its G to mark it, and a goroutine yields at its next wait.
    m.requests().nudge();
    let (mut p, adopted) = m.catch(|post| {
        let p = p.seize(m.lease(), ticket)?;
        let adopted = g.map(|g| {
            let (lane, now) = (sched.lanes.of(g.origin, g.site, g.kind == Kind::Job), nanotime());
            if lane.jobs {
                lane.learn_from_job(LONG)
            } else {
                lane.learn(g.first_run, true)
            }
            *post = Some(Post { lane: lane.clone(), caught_at: Some(now) });
            (lane, lane.adopt(&sched.lanes, m.runner(now)))
        });
        Some((p, adopted))
    })?;
    if let Some((lane, calls)) = adopted {
        let queued = p.ring_len() + p.backlog_len();
        p.audit().saw_long_run(queued);
        sched.answer(lane, calls);
    }
    Some(p)
}

/// What sysmon remembers of one P.
#[derive(Clone, Copy, Default)]
struct Watch {
    run: u64,
    run_seen_at: u64,
    /// The M's CPU time when it was first probed in this run.
    cpu_before: Option<u64>,
    estimate: Estimate,
    runnext: usize,
    rounds: u64,
    rounds_seen_at: u64,
}

/// The state of sysmon's own thread.
struct Monitor<'a> {
    sched: &'a Sched,
    sysmon: &'a Sysmon,
    watches: Vec<Watch>,
    lanes: Vec<LaneWatch>,
    tick: u64,
    /// Whether it has taken a P since it last saw them all idle.
    found_any: bool,
    /// When this round was due.
    due: u64,
    /// Ms that lost their P while computing, each with the sum of its runs and stops at the time.
    computing: Vec<(Arc<M>, u64)>,
    /// While starved: a sum that changes with any progress, and since when it has not. None once reported.
    stall: Option<(u64, Option<u64>)>,
}

impl<'a> Monitor<'a> {
    fn new(sched: &'a Sched) -> Monitor<'a> {
        let sysmon = sched.sysmon.as_ref().expect("a multi-thread runtime");
        Monitor {
            sched,
            sysmon,
            watches: Vec::new(),
            lanes: Vec::new(),
            tick: SLOWEST_TICK,
            found_any: false,
            due: 0,
            computing: Vec::new(),
            stall: None,
        }
    }

    fn run(mut self) {
        thread::ask_for_prompt_wakeups();
        let (sched, alarm) = (self.sched, &self.sysmon.alarm);
        loop {
            let (first_look, starved, calls, closed) = {
                let mut setting = alarm.wait();
                let (pace, closed) = (setting.state(), sched.idle.closed());
                self.sysmon.starved.store(false, SeqCst);
                self.lanes.append(&mut pace.lanes);
                pace.appointment = None;
                pace.thread.take_if(|_| closed);
                (take(&mut pace.first_look), take(&mut pace.starved), take(&mut pace.calls), closed)
            };
            calls.into_iter().for_each(|call| call());
            if closed {
                sched.lanes.ungovern_jobs().into_iter().for_each(|(lane, calls)| sched.answer(lane, calls));
                return alarm.close();
            }
            let now = nanotime();
            if first_look {
                (self.tick, self.due) = (FASTEST_TICK, now);
            }
            let handoffs = sched.events.handoffs.load(Relaxed);
            // A look at a lane does not bring the Ps' round forward.
            let for_ps = now >= self.due || self.lanes.iter().all(|lane| lane.due > now);
            if for_ps {
                self.round(now);
            }
            self.lanes.retain_mut(|lane| lane.due > now || lane.look(sched));
            if starved {
                self.relieve(now)
            } else {
                self.stall = None
            }
            let chores = if self.tick == SLOWEST_TICK || sched.idle.busy_ps() == 0 {
                sched.start_chores_if_due();
                sched.chores_due()
            } else {
                u64::MAX
            };

            let mut setting = alarm.lock();
            let now = nanotime();
            if sched.events.handoffs.load(Relaxed) != handoffs {
                (setting.state().patience, self.found_any) = (0, true);
            }
            if let Some(due) = self.lanes.iter().map(|lane| lane.due).min() {
                Sysmon::make_appointment(&mut setting, due);
            }
            if sched.idle.busy_ps() > 0 {
                if for_ps {
                    self.due = now + self.tick;
                }
                setting.no_later_than(self.due);
            } else {
                if !std::mem::take(&mut self.found_any) {
                    let pace = setting.state();
                    pace.patience = (pace.patience + pace.first_delay() / 2).min(SLOWEST_TICK / 2);
                }
                setting.state().idle_since.get_or_insert(now);
                setting.no_later_than(chores);
            }
        }
    }

    fn round(&mut self, now: u64) {
        let sched = self.sched;
        sched.set_coarse_now(now);
        self.watches.resize(sched.p_count(), Watch::default());
        self.computing.retain(|(m, runs)| m.run_count() + m.stops.get() == *runs);
        let mut found_blocked = false;
        for p in sched.ps().take(self.watches.len()).filter(|p| !p.metrics.is_idle()) {
            found_blocked |= self.inspect(p, now);
        }
        self.tick = if found_blocked { FASTEST_TICK } else { (self.tick * 3 / 2).min(SLOWEST_TICK) };
    }

    /// Go's retake. Returns whether it took the P from a blocked G.
    fn inspect(&mut self, p: &Arc<P>, now: u64) -> bool {
        let (sched, idle, watch) = (self.sched, &self.sched.idle, &mut self.watches[p.id]);
        let Some(m) = p.m() else { return false };
        let (ticket, runnext, rounds) = (m.lease().peek(), p.runnext_address(), p.metrics.rounds.get());
        let rounds = rounds + p.metrics.transitions();
        if rounds != watch.rounds {
            (watch.rounds, watch.rounds_seen_at) = (rounds, now);
        } else if now - watch.rounds_seen_at >= SLOWEST_TICK {
            // Its Gs are slow, so counting them would keep timers and I/O waiting for too long.
            m.requests().nudge();
        }
        if ticket.run() != watch.run {
            *watch = Watch {
                run: ticket.run(),
                run_seen_at: now,
                rounds,
                rounds_seen_at: watch.rounds_seen_at,
                ..Watch::default()
            };
        }
        let same_runnext = std::mem::replace(&mut watch.runnext, runnext) == runnext && runnext != 0;
        let age = now - watch.run_seen_at;
        let allowed = sched.config.handoff || ticket.is_announced();
        if !ticket.lends(p.id) || !allowed || (age == 0 && self.tick > ALERT_TICK) {
            return false;
        }
        let runs = m.run_count() + m.stops.get();
        let probe = m.probe().filter(|_| !sched.config.portable);
        let (probed, paging) = probe.and_then(|probe| probe.activity_and_paging()).unzip();
        let computed = match probed {
            Some(Activity::Runnable { cpu }) => {
                Some(cpu.saturating_sub(*watch.cpu_before.get_or_insert(cpu)))
            }
            Some(Activity::Blocked) => None,
            None => {
                match watch.estimate.activity(now, usage::process_cpu_time(), now.saturating_sub(self.due)) {
                    Activity::Runnable { cpu } => Some(cpu),
                    Activity::Blocked => None,
                }
            }
        };
        let seen = Sighting {
            age,
            announced: ticket.is_announced(),
            computed,
            paging: paging == Some(true),
            wanted: p.has_work() || !sched.is_active(p) || idle.idle_ps() + idle.spinning() == 0,
            strands_runnext: same_runnext && idle.idle_ps() > 0,
        };
        let verdict = policy::judge(seen, policy::slice(self.computing.len(), sched.procs()));
        sched.jitter();
        let Some(p) = (verdict != Verdict::Leave).then(|| catch(sched, p, &m, ticket)).flatten() else {
            if age > 0 && !idle.polling() {
                // This M may have been the one that watched I/O and timers for the idle Ps.
                sched.wakep();
            }
            return false;
        };
        sched.hand_off(p);
        if verdict == Verdict::SeizeFromComputing {
            sched.events.preemptions.fetch_add(1, Relaxed);
            self.computing.push((m, runs));
        }
        verdict == Verdict::SeizeFromBlocked
    }

    /// Tries again to get a thread, and reports once if none can ever come.
    fn relieve(&mut self, now: u64) {
        let sched = self.sched;
        sched.retry_errands();
        if sched.has_work() || !sched.idle.polling() {
            sched.wakep();
        }
        let ms = sched.threads.ms();
        let runs = sched.ps().map(|p| p.metrics.rounds.get()).sum::<u64>();
        let progress = runs + ms.iter().map(|m| m.run_count() + m.stops.get()).sum::<u64>();
        match &mut self.stall {
            Some((before, since)) if *before == progress => {
                let computing = |m: &Arc<M>| {
                    matches!(m.probe().and_then(|probe| probe.activity()), Some(Activity::Runnable { .. }))
                };
                if since.is_some_and(|since| now - since >= DEADLOCK_AFTER) {
                    *since = ms.iter().any(computing).then_some(now);
                    if since.is_none() {
                        let (count, cap) = (ms.len(), sched.config.max_threads);
                        let message = format!(
                            "gmp: probable deadlock: all {count} threads are blocked, and no other can be started \
                             (GMP_MAXTHREADS is {cap}). Work waits until one of them returns."
                        );
                        drop(writeln!(io::stderr(), "{message}"));
                    }
                }
            }
            stall => *stall = Some((progress, Some(now))),
        }
    }
}
