//! Telling slow Gs from quick ones: which runs an M times, and what it concludes from them.
//!
//! A quick G among quick Gs is never timed. A run is timed if its G is a job, is in a lane, lingers, or is new
//! and from a suspect origin. So is every run of a P that is under *audit*, because its runs have lately
//! been long on average or sysmon has had to take it.

use super::Worker;
use crate::g::habit::Habit;
use crate::g::{GRef, Kind, Origin, Runnable, Site};
use crate::lanes::verdict::{Measure, SHORT};
use crate::os::usage::Usage;
use crate::p::Owner;
use crate::units::MICROSECOND;
use gmp_reactor::nanotime;

/// A G that runs on for this long after a wake lingers: an idle P would have started the other G sooner.
const LINGER: u64 = 25 * MICROSECOND;
/// A P whose runs are timed looks at its timers and the netpoller this often, however few runs that is.
const LOOK_UP_EVERY: u64 = 250 * MICROSECOND;

/// A run that is being timed.
pub(super) struct Timed {
    /// None for a job, which has no next run.
    g: Option<GRef>,
    origin: Origin,
    site: Site,
    /// As it was before the run.
    habit: Habit,
    /// None if sysmon took the P before anybody thought of timing it.
    began: Option<u64>,
    /// At the start. It costs two system calls, so it is read only where runs are known to be long.
    usage: Option<Usage>,
}

impl Timed {
    fn new(g: &Runnable, began: Option<u64>, usage: Option<Usage>) -> Timed {
        let header = g.header();
        let held = (header.kind != Kind::Job).then(|| g.reference());
        Timed { g: held, origin: header.origin(), site: header.site, habit: header.habit(), began, usage }
    }
}

impl Worker {
    /// Returns `g` if it is to run on `p`, and otherwise sends it to its lane.
    #[inline(always)]
    pub(super) fn screen(&self, p: &mut Owner, g: Runnable) -> Option<Runnable> {
        let (header, audited) = (g.header(), p.audit().is_on());
        let plain = match header.habit() {
            Habit::QUICK => true,
            Habit::NEW => header.kind != Kind::Job && !self.sched.lanes.may_have(header.origin()),
            _ => false,
        };
        if plain && !audited { Some(g) } else { self.screen_closely(p, g) }
    }

    #[inline(never)]
    fn screen_closely(&self, p: &mut Owner, mut g: Runnable) -> Option<Runnable> {
        let (sched, audited) = (&*self.sched, p.audit().count_run());
        let (habit, job) = (g.header().habit(), g.header().kind == Kind::Job);
        if let Some(lane) = sched.lane_for(&g, audited) {
            self.stop_spinning();
            g = sched.send_to_lane(lane, g).err()?;
        }
        let cleared =
            || sched.lanes.find(g.header().origin(), false).is_none_or(|lane| lane.is_above_suspicion());
        if job || audited || habit != Habit::NEW || !cleared() {
            let usage = (!job && p.audit().is_thorough() || habit == Habit::NEW && !job && !audited)
                .then(Usage::of_this_thread);
            self.time(&g, usage);
        }
        Some(g)
    }

    /// Times the run of `g` that is about to start.
    pub(super) fn time(&self, g: &Runnable, usage: Option<Usage>) {
        self.timed.set(Some(Timed::new(g, Some(nanotime()), usage)));
        self.first_wake.set(None);
        self.lingers.set(g.header().habit().lingers());
        self.watchful.set(true);
    }

    /// Before a G parks. If sysmon has taken its P, this is the last chance to get hold of it.
    #[inline(always)]
    pub(super) fn before_park(&self, g: &Runnable) {
        if self.m.requests().is_nudged() {
            self.hold(g);
        }
    }

    #[cold]
    fn hold(&self, g: &Runnable) {
        self.timed.set(self.timed.take().or_else(|| Some(Timed::new(g, None, None))));
        self.watchful.set(true);
    }

    /// The running G has woken another.
    pub(super) fn note_wake(&self) {
        self.first_wake.set(self.first_wake.get().or_else(|| Some(nanotime())));
    }

    /// At the end of a run, which has kept `p` or not.
    pub(super) fn conclude(&self, p: Option<&mut Owner>, yielded: bool) {
        self.lingers.set(false);
        let (Some(timed), first_wake) = (self.timed.take(), self.first_wake.take()) else { return };
        let caught_at =
            if p.is_none() { self.m.post_in_lane().and_then(|post| post.caught_at) } else { None };
        let Some(began) = timed.began.or(caught_at) else { return };
        let (lanes, now, job) = (&self.sched.lanes, nanotime(), timed.g.is_none());
        let mut run = Measure {
            wall: now.saturating_sub(began),
            slice: yielded && first_wake.is_none(),
            ..Measure::default()
        };
        if let Some(before) = timed.usage.filter(|_| run.wall >= SHORT) {
            let after = Usage::of_this_thread();
            run.cpu = after.cpu.saturating_sub(before.cpu);
            let slept = after.sleeps.map_or(2 * run.cpu < run.wall, |sleeps| Some(sleeps) != before.sleeps);
            run.blocked = slept && run.wall >= run.cpu + SHORT;
        }
        self.last_run.set(run);

        let lane = lanes.find(timed.origin, job);
        let convoy = p.is_none() && lane.is_some_and(|lane| lane.is_convoy());
        let slow = run.is_slow(job || convoy || caught_at.is_some());
        if let Some(p) = p {
            if run.wall >= SHORT && !job {
                let queued = if slow { p.ring_len() + p.backlog_len() } else { 0 };
                p.audit().saw_long_run(queued);
            }
            if now >= p.audit().round_began() + LOOK_UP_EVERY {
                self.end_round();
            }
        }
        let lane = if slow { Some(lanes.of(timed.origin, timed.site, job)) } else { lane };
        let Some(g) = timed.g else { return lane.into_iter().for_each(|lane| lane.learn_from_job(run.wall)) };
        // Sysmon has told the lane of its own catch, and a long run that was not measured in full says nothing.
        let telling = caught_at.is_none() && (run.wall < SHORT || timed.usage.is_some());
        if let Some(lane) = lane.filter(|_| telling && !timed.habit.is_slow()) {
            lane.learn(timed.habit == Habit::NEW, slow);
        }
        let habit = match (slow, convoy && !timed.habit.is_slow()) {
            (true, _) => timed.habit.after_slow_run(),
            // It came on suspicion, and one short run in a convoy does not clear it.
            (false, true) => timed.habit.after_slow_run().after_short_run(true),
            (false, false) => timed.habit.after_short_run(convoy),
        };
        let lingered = first_wake.map(|wake| now >= wake + LINGER);
        g.header().set_habit(habit.lingering(lingered.unwrap_or(habit.lingers() && run.wall >= LINGER)));
    }
}
