//! When sysmon next looks, and what other threads want of it then.
//!
//! It looks soon after a quiet spell ends and after each hand-off, since that is when blocking is likeliest, and
//! otherwise slows down to one round a millisecond, or fewer after a long calm. While every P is idle it wakes only
//! for its appointments.

use super::alarm::{Alarm, Setting};
use super::patience::Patience;
use crate::lanes::Lane;
use crate::units::{MICROSECOND, MILLISECOND};
use gmp_reactor::nanotime;
use std::io;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*, fence};
use std::thread::{self, ThreadId};

pub(super) const FASTEST_TICK: u64 = 20 * MICROSECOND;
pub(super) const USUAL_TICK: u64 = MILLISECOND;
/// After a shorter spell of idleness the alarm is left as it is: setting it each time would cost a
/// busy server more than sysmon's rounds do.
const QUIET_SPELL: u64 = 500 * MICROSECOND;
/// How often a refused thread is asked for again.
const RETRY_TICK: u64 = 10 * MILLISECOND;

type Call = Box<dyn FnOnce() + Send>;

/// What sysmon finds when it wakes.
#[derive(Default)]
pub(super) struct Requests {
    /// This round is the first after a quiet spell, and the next is to follow no sooner than this.
    pub(super) first_look: Option<u64>,
    /// Work is waiting for a thread.
    pub(super) starved: bool,
    /// Lanes to watch, each with the time when it asked.
    pub(super) lanes: Vec<(Arc<Lane>, u64)>,
    /// What other threads wait for it to do.
    pub(super) calls: Vec<Call>,
    /// The runtime has closed. This is the rest of its shutdown.
    pub(super) last_call: Option<Call>,
}

#[derive(Default)]
struct State {
    /// Since when every P has been idle.
    idle_since: Option<u64>,
    /// Whether the last such spell was a quiet one.
    quiet: bool,
    patience: Patience,
    /// The time between sysmon's rounds, as of the last.
    tick: u64,
    /// A time to wake that idle Ps do not put off.
    appointment: Option<u64>,
    /// Sysmon's thread, while it takes calls.
    thread: Option<ThreadId>,
    requests: Requests,
}

pub(super) struct Pace {
    alarm: Alarm<State>,
    /// A copy of `Requests::starved`, which saves the lock while work keeps arriving at the cap.
    starved: AtomicBool,
    /// False only if `idle_since` is None, which saves an M the lock while any other is busy.
    may_be_idle: AtomicBool,
}

fn make_appointment(alarm: &mut Setting<'_, State>, time: u64) {
    let appointment = &mut alarm.state().appointment;
    *appointment = Some(appointment.map_or(time, |earlier| earlier.min(time)));
    alarm.no_later_than(time);
}

impl Pace {
    pub(super) fn new(portable: bool) -> io::Result<Pace> {
        let state = State { idle_since: Some(0), ..State::default() };
        Ok(Pace { alarm: Alarm::new(state, portable)?, starved: false.into(), may_be_idle: true.into() })
    }

    pub(super) fn sysmon_started(&self, thread: ThreadId) {
        self.alarm.lock().state().thread = Some(thread);
    }

    pub(super) fn wake_by(&self, deadline: u64) {
        self.alarm.lock().no_later_than(deadline);
    }

    /// An M has started on a P.
    pub(super) fn p_started(&self, now: u64) {
        fence(SeqCst); // Partner: the fence in `confirm_idle`. The P has been counted as busy.
        if !self.may_be_idle.load(Relaxed) {
            return;
        }
        let mut alarm = self.alarm.lock();
        self.may_be_idle.store(false, Relaxed);
        let state = alarm.state();
        if let Some(since) = state.idle_since.take() {
            state.quiet = now.saturating_sub(since) >= QUIET_SPELL;
            if state.quiet {
                state.requests.first_look = Some(state.patience.extra());
            }
            let delay = if state.quiet { state.patience.delay() } else { state.tick.max(USUAL_TICK) };
            alarm.no_later_than(now + delay);
        }
    }

    /// Under the lock: whether every P is idle. If so, the next `p_started` will take the lock too.
    fn confirm_idle(&self, all_idle: impl Fn() -> bool) -> bool {
        all_idle() && {
            self.may_be_idle.store(true, Relaxed);
            fence(SeqCst); // Partner: the fence in `p_started`. Either it sees the flag, or we see its P.
            all_idle()
        }
    }

    /// The last P has gone idle, so the next round is called off.
    pub(super) fn ps_stopped(&self, next_timer: u64, trim_due: u64, all_idle: impl Fn() -> bool) {
        let mut alarm = self.alarm.lock();
        if !self.confirm_idle(all_idle) {
            return;
        }
        let now = nanotime();
        let (has_rung, state) = (now >= alarm.deadline(), alarm.state());
        let in_time = !(has_rung && state.requests.first_look.is_some() && state.appointment.is_none());
        let calls_off = state.idle_since.is_none() && state.quiet;
        state.idle_since.get_or_insert(now);
        if calls_off {
            state.patience.after_calling_off(now, in_time);
        }
        // Set for just after the next timer, the alarm need not be set again when that fires.
        let next = next_timer
            .saturating_add(state.patience.delay())
            .min(trim_due)
            .min(state.appointment.unwrap_or(u64::MAX));
        if calls_off { alarm.set(next) } else { alarm.no_later_than(next) }
    }

    /// Work is waiting for a thread that the cap or the system has refused.
    pub(super) fn starve(&self) {
        if !self.starved.swap(true, SeqCst) {
            let mut alarm = self.alarm.lock();
            alarm.state().requests.starved = true;
            make_appointment(&mut alarm, nanotime() + RETRY_TICK);
        }
    }

    pub(super) fn watch(&self, lane: Arc<Lane>) {
        let (mut alarm, now) = (self.alarm.lock(), nanotime());
        make_appointment(&mut alarm, now + lane.first_look());
        alarm.state().requests.lanes.push((lane, now));
    }

    /// Runs `f` on sysmon's thread, or on this one if that takes no calls.
    pub(super) fn call<R: Send + 'static>(&self, f: impl FnOnce() -> R + Send + 'static) -> R {
        let mut alarm = self.alarm.lock();
        if alarm.state().thread.is_none_or(|sysmon| sysmon == thread::current().id()) {
            drop(alarm);
            return f();
        }
        let (reply, result) = std::sync::mpsc::sync_channel(1);
        alarm.state().requests.calls.push(Box::new(move || drop(reply.send(f()))));
        make_appointment(&mut alarm, 0);
        drop(alarm);
        result.recv().expect("sysmon makes every call that it has taken")
    }

    /// Ends sysmon's rounds with `last_call`.
    pub(super) fn close(&self, last_call: Call) {
        let mut alarm = self.alarm.lock();
        (alarm.state().thread, alarm.state().requests.last_call) = (None, Some(last_call));
        make_appointment(&mut alarm, 0);
    }

    /// For sysmon: sleeps until its next round.
    pub(super) fn wait(&self) -> Requests {
        let mut alarm = self.alarm.wait();
        self.starved.store(false, SeqCst);
        alarm.state().appointment = None;
        let requests = take(&mut alarm.state().requests);
        if requests.last_call.is_some() {
            alarm.close();
        }
        requests
    }

    /// For sysmon, after a round. `plan` is told whether every P is idle.
    pub(super) fn end_round(
        &self,
        (outcome, tick): (Outcome, u64),
        appointment: Option<u64>,
        all_idle: impl Fn() -> bool,
        plan: impl FnOnce(bool) -> Plan,
    ) {
        let mut alarm = self.alarm.lock();
        let state = alarm.state();
        state.tick = tick;
        match outcome {
            Outcome::HandOff => state.patience.after_hand_off(nanotime()),
            Outcome::FalseAlarm { earned } => state.patience.after_false_alarm(nanotime(), earned),
            Outcome::Routine => {}
        }
        let next = match plan(self.confirm_idle(all_idle)) {
            Plan::Round(due) => due,
            Plan::Sleep { until } => {
                alarm.state().idle_since.get_or_insert_with(nanotime);
                until
            }
        };
        alarm.no_later_than(next.min(appointment.unwrap_or(u64::MAX)));
        appointment.into_iter().for_each(|time| make_appointment(&mut alarm, time));
    }
}

/// What a round has come to.
pub(super) enum Outcome {
    HandOff,
    /// It was the first after a quiet spell, and no G was holding anything up. `earned` is how long the calm lets
    /// sysmon wait.
    FalseAlarm {
        earned: u64,
    },
    Routine,
}

/// What sysmon does after a round.
pub(super) enum Plan {
    /// A P is busy, so another is due then.
    Round(u64),
    /// Every P is idle.
    Sleep { until: u64 },
}
