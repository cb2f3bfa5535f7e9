//! Telling slow Gs from quick ones: which runs an M times, and what it concludes from them.
//!
//! A quick G among quick Gs is never timed. A run is timed if its G is in a lane, lingers, or is new and from
//! a suspect origin. So is every run of a P that is under *audit*, because its runs have lately
//! been long on average or sysmon has had to take it.

use super::MultiM;
use crate::lanes::{Lane, Measure, SHORT, Stopwatch};
use crate::multi::p::Owner;
use crate::task::{GRef, Habit, Kind, Origin, Runnable, Site};
use crate::units::MICROSECOND;
use gmp_reactor::nanotime;
use gmp_sys::thread::ThreadState;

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
    stopwatch: Option<Stopwatch>,
}

impl Timed {
    fn new(g: &Runnable, stopwatch: Option<Stopwatch>) -> Timed {
        let header = g.header();
        let held = (header.kind() != Kind::Job).then(|| g.reference());
        Timed { g: held, origin: header.origin(), site: header.site(), habit: header.habit(), stopwatch }
    }
}

impl MultiM {
    /// Returns `g` if it is to run on `p`, and otherwise sends it to its lane.
    #[inline(always)]
    pub(super) fn screen(&self, p: &mut Owner, g: Runnable) -> Option<Runnable> {
        let (header, habit) = (g.header(), g.header().habit());
        let is_blameless = || match header.kind() {
            Kind::Job => self.sched.lanes_of(Kind::Job).is_above_suspicion(header.origin()),
            _ => !self.sched.lanes().may_have(header.origin()),
        };
        let plain = !p.audit().is_on() && (habit == Habit::QUICK || habit.is_new() && is_blameless());
        if plain { Some(g) } else { self.screen_closely(p, g) }
    }

    #[cold]
    fn screen_closely(&self, p: &mut Owner, g: Runnable) -> Option<Runnable> {
        self.stop_spinning();
        let audited = p.audit().count_run();
        let g = self.sched.divert(g, audited)?;
        let (header, new) = (g.header(), g.header().habit() == Habit::NEW);
        if header.kind() == Kind::Job {
            self.time_next_run(false);
        } else if audited || !new {
            self.time_next_run(p.audit().is_thorough());
        } else if let Some(lane) =
            self.sched.lanes().find(header.origin()).filter(|lane| !lane.is_above_suspicion())
        {
            self.time_next_run(lane.is_suspect());
        }
        Some(g)
    }

    /// Has the next run timed, from its start. Making a stack before that is no fault of the G's.
    pub(super) fn time_next_run(&self, thorough: bool) {
        self.next_is_thorough.set(Some(thorough));
        self.watchful.set(true);
    }

    /// At the start of a run.
    pub(super) fn start_timing(&self, g: &Runnable) {
        if let Some(thorough) = self.next_is_thorough.take() {
            self.timed.set(Some(Timed::new(g, Some(Stopwatch::start(thorough)))));
            self.first_wake.set(None);
            self.lingers.set(g.header().habit().lingers());
        }
    }

    /// Keeps hold of `g` until the end of its run, if that is not timed anyway.
    #[cold]
    pub(super) fn hold(&self, g: &Runnable) {
        self.timed.set(self.timed.take().or_else(|| Some(Timed::new(g, None))));
        self.watchful.set(true);
    }

    /// The running G has woken another.
    pub(super) fn note_wake(&self) {
        if self.first_wake.get().is_none() {
            self.first_wake.set(Some(nanotime()));
        }
    }

    /// At the end of a run, which has kept `p` or not.
    pub(super) fn conclude(&self, mut p: Option<&mut Owner>, yielded: bool) {
        self.lingers.set(false);
        self.hogs_cpu.set(false);
        let (Some(timed), first_wake) = (self.timed.take(), self.first_wake.take()) else { return };
        let caught_at =
            if p.is_none() { self.handle.with_post(|post| post.as_ref()?.caught_at) } else { None };
        let Some(stopwatch) = timed.stopwatch.or(caught_at.map(Stopwatch::started_at)) else { return };
        let now = nanotime();
        let run = Measure { slice: yielded && first_wake.is_none(), ..stopwatch.stop(now) };
        if p.as_mut().is_some_and(|p| now >= p.audit().round_began() + LOOK_UP_EVERY) {
            self.end_round();
        }
        let Some(g) = timed.g else { return self.conclude_job(timed.origin, timed.site, run.wall) };
        self.last_run.set(run);

        let lanes = self.sched.lanes();
        let lane = lanes.find(timed.origin);
        let convoy = p.is_none() && lane.is_some_and(|lane| lane.is_convoy());
        // A run that computed on a P which nobody wanted has held nothing up, and a lane would only cost it time.
        let unwanted = |p: &&mut Owner| !p.has_work() && self.sched.idle().idle_ps() > 0;
        let harmless = run.wall >= SHORT && !run.blocked && p.as_ref().is_some_and(unwanted);
        let slow = !harmless && run.is_slow(convoy || caught_at.is_some());
        // One that the kernel has shown to be merely descheduled gives no cause for more questions.
        let explained = stopwatch.is_thorough() && !slow && run.cpu < SHORT;
        if let Some(p) = p.filter(|_| run.wall >= SHORT && !explained) {
            if slow { p.saw_slow_run() } else { p.audit().saw_long_run(now) }
        }
        // Sysmon has told the lane of its own catch, and a long run that was not measured in full says nothing.
        let telling =
            caught_at.is_none() && !harmless && (run.wall < SHORT || convoy || stopwatch.is_thorough());
        let lane = if slow { Some(lanes.of(timed.origin, timed.site)) } else { lane };
        if let Some(lane) = lane.filter(|_| telling && !timed.habit.is_slow()) {
            lane.learn(timed.habit == Habit::NEW, slow);
        }
        let habit = match (slow, convoy && !timed.habit.is_slow()) {
            (true, _) => timed.habit.after_slow_run(),
            // It came on suspicion, and one short run in a convoy does not clear it.
            (false, true) => timed.habit.after_slow_run().after_short_run(true),
            (false, false) if convoy && !lane.is_some_and(|lane| lane.credits_short_run()) => {
                timed.habit.after_lucky_run()
            }
            (false, false) => timed.habit.after_short_run(convoy),
        };
        let lingered = first_wake.map(|wake| now >= wake + LINGER);
        g.header().set_habit(habit.lingering(lingered.unwrap_or(habit.lingers() && run.wall >= LINGER)));
    }

    /// For a job that has run here because others of its origin were quick, and left their threads as they were.
    fn conclude_job(&self, origin: Origin, site: Site, wall: u64) {
        let lane = self.sched.lanes_of(Kind::Job).of(origin, site);
        lane.learn_from_job(wall);
        if wall >= SHORT {
            self.check_thread(lane);
        }
    }

    /// For a job, timed or not, that has lasted until sysmon noticed.
    #[cold]
    pub(super) fn check_thread_after_job(&self) {
        if let Some(job) = self.base.status().curg() {
            self.check_thread(self.sched.lanes_of(Kind::Job).of(job.origin, job.site));
        }
    }

    fn check_thread(&self, lane: &Lane) {
        if ThreadState::of_this_thread() != self.started_as {
            lane.distrust();
            self.spoiled.set(true);
            self.end_round();
        }
    }
}
