//! What the observer learns of one run of a task, by looking at its thread now and then.

use super::StallKind;
use gmp_executor::Sched;
use gmp_executor::inspect::{Activity, Probe, Run};
use gmp_sys::inspect::{Call, StackRequest, stack_of_sleeper};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A run is examined each time it has grown by one part in this many. Thousands of blocked threads then
/// cost little, and no one examination, which stands for the time since the last, decides a report.
const GRAIN: u32 = 8;
/// A thread may be caught in code that has no unwind table.
const MAX_REQUESTS: u8 = 4;

/// A run that has been seen.
pub(super) struct Suspect {
    pub(super) run: Run,
    first_seen: Instant,
    last_seen: Instant,
    examined_at: Instant,
    blocked: Duration,
    computing: Duration,
    sleeps: Vec<Sleep>,
    computing_stack: Vec<usize>,
    /// A thread that computes answers only once it has had a CPU, so the request stands until then.
    request: Option<StackRequest>,
    requests: u8,
    is_closed: bool,
}

struct Sleep {
    call: Call,
    time: Duration,
    stack: Vec<usize>,
}

/// What a run mostly did, and where.
pub(super) struct Verdict {
    pub(super) kind: StallKind,
    pub(super) syscall: Option<String>,
    pub(super) stack: Vec<usize>,
}

impl Suspect {
    pub(super) fn new(run: Run, now: Instant) -> Suspect {
        Suspect {
            run,
            first_seen: now,
            last_seen: now,
            examined_at: now,
            blocked: Duration::ZERO,
            computing: Duration::ZERO,
            sleeps: Vec::new(),
            computing_stack: Vec::new(),
            request: None,
            requests: 0,
            is_closed: false,
        }
    }

    pub(super) fn duration(&self) -> Duration {
        self.last_seen - self.first_seen
    }

    /// Notes that the run has lasted until `now`. Stacks are taken once it has lasted for `stacks_after`.
    pub(super) fn see_again(&mut self, now: Instant, stacks_after: Duration, sched: &Sched) {
        let wanted_stacks = self.duration() >= stacks_after;
        self.last_seen = now;
        let wants_stacks = self.duration() >= stacks_after;
        let answer = self.request.take_if(|request| request.is_answered()).map(StackRequest::answer);
        let is_due = now - self.examined_at >= self.duration() / GRAIN || wants_stacks != wanted_stacks;
        if let Some(probe) = self.run.probe.filter(|_| !self.is_closed && (is_due || answer.is_some())) {
            // Here and below: what was seen may belong to the M's next run.
            if let Some(stack) = answer.filter(|_| sched.is_under_way(&self.run)) {
                self.computing_stack = stack;
            }
            self.examine(probe, wants_stacks, sched);
        }
    }

    fn examine(&mut self, probe: Probe, wants_stacks: bool, sched: &Sched) {
        let Some(activity) = probe.activity() else { return };
        let call = (activity == Activity::Blocked).then(|| Call::of(probe)).flatten();
        let has_stack =
            |call: &Call| self.sleeps.iter().any(|seen| seen.call == *call && !seen.stack.is_empty());
        let unknown = call.as_ref().filter(|call| wants_stacks && !has_stack(call));
        let stack = unknown.map(|call| stack_of_sleeper(probe, call)).unwrap_or_default();
        if !sched.is_under_way(&self.run) {
            return;
        }
        let time = self.last_seen - std::mem::replace(&mut self.examined_at, self.last_seen);
        if activity == Activity::Blocked {
            self.blocked += time;
            match self.sleeps.iter_mut().find(|seen| Some(&seen.call) == call.as_ref()) {
                Some(seen) if stack.is_empty() => seen.time += time,
                Some(seen) => (seen.time, seen.stack) = (seen.time + time, stack),
                None => self.sleeps.extend(call.map(|call| Sleep { call, time, stack })),
            }
        } else {
            self.computing += time;
            let lacks_stack = self.computing_stack.is_empty() && self.request.is_none();
            if wants_stacks && lacks_stack && self.requests < MAX_REQUESTS {
                self.request = StackRequest::send(probe);
                self.requests += u8::from(self.request.is_some());
            }
        }
    }

    /// Whether the stack that its report should show has been asked for, and has not come.
    pub(super) fn owes_stack(&self) -> bool {
        self.request.is_some() && self.computing > self.blocked
    }

    /// Ends the examinations. None if that has been done before.
    pub(super) fn close(&mut self) -> Option<Verdict> {
        if std::mem::replace(&mut self.is_closed, true) {
            return None;
        }
        self.request = None;
        let (sleeps, stack) = (std::mem::take(&mut self.sleeps), std::mem::take(&mut self.computing_stack));
        if self.computing > self.blocked {
            return Some(Verdict { kind: StallKind::Computing, syscall: None, stack });
        }
        let kind = if self.blocked.is_zero() { StallKind::Unknown } else { StallKind::Blocked };
        let syscall = longest(sleeps.iter().map(|sleep| (sleep.call.name(), sleep.time)));
        let in_it = |sleep: &Sleep| Some(sleep.call.name()) == syscall && !sleep.stack.is_empty();
        let stack = longest(sleeps.into_iter().filter(in_it).map(|sleep| (sleep.stack, sleep.time)));
        Some(Verdict { kind, syscall, stack: stack.unwrap_or_default() })
    }
}

/// The key with the most time in all.
fn longest<K: Ord>(times: impl Iterator<Item = (K, Duration)>) -> Option<K> {
    let mut sums = BTreeMap::<K, Duration>::new();
    times.for_each(|(key, time)| *sums.entry(key).or_default() += time);
    sums.into_iter().max_by_key(|&(_, sum)| sum).map(|(key, _)| key)
}
