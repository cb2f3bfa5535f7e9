//! What the observer learns of one run of a task, by looking at its thread now and then.

use super::StallKind;
use super::thread::{self, StackRequest};
use gmp_executor::Sched;
use gmp_executor::inspect::{Activity, Probe, Run};
use std::time::{Duration, Instant};

/// A run that has been seen.
pub(super) struct Suspect {
    pub(super) run: Run,
    pub(super) reported: bool,
    first_seen: Instant,
    last_seen: Instant,
    examined_at: Instant,
    sightings: u64,
    blocked: Evidence,
    computing: Evidence,
    syscall: Option<String>,
    /// A thread that computes answers only once it has had a CPU, so the request stands until then.
    request: Option<StackRequest>,
}

/// Of one [`Activity`].
#[derive(Default)]
struct Evidence {
    /// Each examination stands for the time since the one before.
    time: Duration,
    stack: Vec<usize>,
}

impl Suspect {
    pub(super) fn new(run: Run, now: Instant) -> Suspect {
        Suspect {
            run,
            reported: false,
            first_seen: now,
            last_seen: now,
            examined_at: now,
            sightings: 0,
            blocked: Evidence::default(),
            computing: Evidence::default(),
            syscall: None,
            request: None,
        }
    }

    pub(super) fn duration(&self) -> Duration {
        self.last_seen - self.first_seen
    }

    /// Notes that the run has lasted until `now`. Stacks are taken once it has lasted for `stacks_after`.
    pub(super) fn see_again(&mut self, now: Instant, stacks_after: Duration, sched: &Sched) {
        let wanted_stacks = self.duration() >= stacks_after;
        (self.last_seen, self.sightings) = (now, self.sightings + 1);
        let wants_stacks = self.duration() >= stacks_after;
        let answered = self.request.as_ref().is_some_and(StackRequest::is_answered);
        // Ever more rarely, so that thousands of blocked threads cost little.
        let is_due = self.sightings <= 16 || self.sightings.is_power_of_two();
        if let Some(probe) = self.run.probe
            && (is_due || answered || wants_stacks != wanted_stacks)
        {
            self.examine(probe, wants_stacks, sched);
        }
    }

    fn examine(&mut self, probe: Probe, wants_stacks: bool, sched: &Sched) {
        let Some(activity) = probe.activity() else { return };
        let is_blocked = activity == Activity::Blocked;
        let syscall = is_blocked.then(|| thread::syscall(probe)).flatten();
        let lacks_stack = self.blocked.stack.is_empty() || syscall != self.syscall;
        let asleep_at = (is_blocked && wants_stacks && lacks_stack).then(|| thread::stack_of_sleeper(probe));
        let running_at = self.request.take_if(|request| request.is_answered()).map(StackRequest::answer);
        // What was seen may belong to the M's next run.
        if !sched.is_under_way(&self.run) {
            return;
        }
        let evidence = if is_blocked { &mut self.blocked } else { &mut self.computing };
        evidence.time += self.last_seen - std::mem::replace(&mut self.examined_at, self.last_seen);
        self.syscall = syscall.or(self.syscall.take());
        if let Some(stack) = asleep_at.filter(|stack| !stack.is_empty()) {
            self.blocked.stack = stack;
        }
        if let Some(stack) = running_at {
            self.computing.stack = stack;
        } else if !is_blocked && wants_stacks && self.computing.stack.is_empty() && self.request.is_none() {
            self.request = StackRequest::send(probe);
        }
    }

    pub(super) fn kind(&self) -> StallKind {
        match (self.blocked.time, self.computing.time) {
            (Duration::ZERO, Duration::ZERO) => StallKind::Unknown,
            (blocked, computing) if blocked >= computing => StallKind::Blocked,
            _ => StallKind::Computing,
        }
    }

    pub(super) fn syscall(&self) -> Option<String> {
        self.syscall.clone().filter(|_| self.kind() == StallKind::Blocked)
    }

    /// From what it mostly did, or failing that from the rest.
    pub(super) fn stack(&self) -> Vec<usize> {
        let (mostly, rest) = match self.kind() {
            StallKind::Blocked => (&self.blocked, &self.computing),
            _ => (&self.computing, &self.blocked),
        };
        if mostly.stack.is_empty() { rest.stack.clone() } else { mostly.stack.clone() }
    }

    /// Whether the stack that its report should show has been asked for, and has not come.
    pub(super) fn owes_stack(&self) -> bool {
        self.request.is_some() && self.kind() == StallKind::Computing
    }
}
