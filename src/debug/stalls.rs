//! Naming the tasks that hold a thread for long.
//!
//! The observer samples every M several times within the threshold, so tasks pay nothing. An M that is
//! in the same run as last time is asked about, and reported when that run ends.

use super::frames::Frames;
use super::observer::{StallHook, Watcher};
use super::suspect::{Suspect, Verdict};
use super::{TaskKind, report};
use crate::task::Id;
use gmp_executor::Sched;
use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::time::{Duration, Instant};

/// A stall that has not ended by this long after the threshold is reported all the same.
const PATIENCE: Duration = Duration::from_secs(1);
/// Or by this long, if its thread has yet to show its stack.
const PATIENCE_FOR_A_STACK: Duration = Duration::from_secs(5);
/// How often the repeats of stalls are printed.
const SUMMARY_EVERY: Duration = Duration::from_secs(1);

/// A task held its thread for long, without waiting in between.
///
/// [`Builder::on_stall`](crate::runtime::Builder::on_stall) is given these, and `GMP_DEBUG=stalls=MS`
/// prints them.
#[derive(Clone, Debug)]
pub struct Stall {
    task: Id,
    task_kind: TaskKind,
    site: &'static Location<'static>,
    kind: StallKind,
    syscall: Option<String>,
    stack: Vec<usize>,
    duration: Duration,
    ended: bool,
    count: u64,
    total: Duration,
}

/// What a stalled thread was mostly doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StallKind {
    /// It was asleep in the kernel.
    Blocked,
    /// It was on a CPU, or waiting for one.
    Computing,
    /// This system does not say.
    Unknown,
}

impl Stall {
    /// The task's id.
    pub fn task(&self) -> Id {
        self.task
    }

    /// Where the task was spawned.
    pub fn site(&self) -> &'static Location<'static> {
        self.site
    }

    /// Whether it blocked or computed.
    pub fn kind(&self) -> StallKind {
        self.kind
    }

    /// On Linux, the system call in which it blocked for longest.
    pub fn syscall(&self) -> Option<&str> {
        self.syscall.as_deref()
    }

    /// For how long it was seen to hold the thread. The truth is up to a quarter of the threshold more.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether it has let go. A stall that lasts a second past the threshold is reported before its
    /// end, and not again. The report waits up to four seconds more for a backtrace that is on its way.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// How many stalls of this kind there have been from this site, this one included. Those in
    /// different system calls, or with different backtraces, count apart.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The sum of their durations.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// Where the thread stood, as text, if [that was asked for](crate::runtime::Builder::stall_backtraces).
    pub fn backtrace(&self) -> Option<String> {
        (!self.stack.is_empty()).then(|| Frames(&self.stack).to_string())
    }

    fn deed(&self) -> String {
        match (self.kind, &self.syscall) {
            (StallKind::Blocked, Some(syscall)) => format!("blocked in {syscall}"),
            (StallKind::Blocked, None) => "blocked".into(),
            (StallKind::Computing, _) => "computed".into(),
            (StallKind::Unknown, _) => "held its thread".into(),
        }
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stall { task, task_kind, site, duration, .. } = self;
        let so_far = if self.ended { "" } else { " so far" };
        write!(f, "{task_kind} G{task} {} for {duration:.1?}{so_far}, spawned at {site}", self.deed())?;
        Frames(&self.stack).fmt(f)
    }
}

/// Alike stalls.
struct Tally {
    latest: Stall,
    /// Its number in the printed reports.
    number: usize,
    printed: u64,
}

pub(super) struct Stalls {
    threshold: Duration,
    backtraces: bool,
    /// Without one, stalls are printed.
    hook: Option<StallHook>,
    suspects: HashMap<u64, Suspect>,
    tallies: HashMap<(&'static Location<'static>, String, Vec<usize>), Tally>,
    summed_at: Instant,
}

impl Stalls {
    pub(super) fn new(threshold: Duration, backtraces: bool, hook: Option<StallHook>) -> Stalls {
        let (suspects, tallies) = Default::default();
        Stalls { threshold, backtraces, hook, suspects, tallies, summed_at: Instant::now() }
    }

    /// A thread that computes needs a moment to show its stack, so it is asked one look early.
    fn stacks_after(&self) -> Duration {
        if self.backtraces { self.threshold.saturating_sub(self.period()) } else { Duration::MAX }
    }

    fn report_stall(&mut self, suspect: &mut Suspect, ended: bool) {
        let (run, duration) = (suspect.run, suspect.duration());
        if duration < self.threshold {
            return;
        }
        let Some(Verdict { kind, syscall, stack }) = suspect.close() else { return };
        let mut stall = Stall {
            task: Id(NonZeroU64::new(run.g).expect("ids start at 1")),
            task_kind: TaskKind::of(run.kind),
            site: run.site,
            kind,
            syscall,
            stack,
            duration,
            ended,
            count: 0,
            total: Duration::ZERO,
        };
        // A thread that computes is caught at another instruction each time, so its stack is no key.
        let place = if kind == StallKind::Blocked { stall.stack.clone() } else { Vec::new() };
        let number = self.tallies.len() + 1;
        let tally = self.tallies.entry((run.site, stall.deed(), place));
        let tally = tally.or_insert_with(|| Tally { latest: stall.clone(), number, printed: 0 });
        (stall.count, stall.total) = (tally.latest.count + 1, tally.latest.total + duration);
        tally.latest = stall;
        match &self.hook {
            // The panic hook has said what went wrong, and the next stall still needs reporting.
            Some(hook) => drop(catch_unwind(AssertUnwindSafe(|| hook(&tally.latest)))),
            None if tally.printed == 0 => {
                tally.printed = 1;
                report(format_args!("gmp: stall #{}: {}", tally.number, tally.latest));
            }
            None => {}
        }
    }

    fn print_repeats(&mut self) {
        self.summed_at = Instant::now();
        let is_news = |tally: &&mut Tally| self.hook.is_none() && tally.printed < tally.latest.count;
        let mut news: Vec<_> = self.tallies.values_mut().filter(is_news).collect();
        news.sort_by_key(|tally| std::cmp::Reverse(tally.latest.total));
        for Tally { latest, number, printed } in news {
            *printed = latest.count;
            let Stall { site, count, total, .. } = *latest;
            let deed = latest.deed();
            report(format_args!(
                "gmp: stall #{number}: {count} times, {total:.1?} in all: {deed}, spawned at {site}"
            ));
        }
    }
}

impl Watcher for Stalls {
    fn period(&self) -> Duration {
        (self.threshold / 8).clamp(Duration::from_micros(100), Duration::from_millis(25))
    }

    fn look(&mut self, sched: &Sched) {
        // The run began before `after`, and one that is still there has lasted beyond `before`.
        let (before, runs, after) = (Instant::now(), sched.runs(), Instant::now());
        let mut earlier = std::mem::take(&mut self.suspects);
        let mut over = Vec::new();
        for run in runs {
            let suspect = match earlier.remove(&run.m) {
                Some(mut suspect) if (suspect.run.serial, suspect.run.g) == (run.serial, run.g) => {
                    suspect.see_again(before, self.stacks_after(), sched);
                    let patience = if suspect.owes_stack() { PATIENCE_FOR_A_STACK } else { PATIENCE };
                    if suspect.duration() >= self.threshold.saturating_add(patience) {
                        self.report_stall(&mut suspect, false);
                    }
                    suspect
                }
                previous => {
                    over.extend(previous);
                    Suspect::new(run, after)
                }
            };
            self.suspects.insert(run.m, suspect);
        }
        over.into_iter()
            .chain(earlier.into_values())
            .for_each(|mut suspect| self.report_stall(&mut suspect, true));
        if self.summed_at.elapsed() >= SUMMARY_EVERY {
            self.print_repeats();
        }
    }

    fn finish(&mut self, sched: &Sched) {
        self.look(sched);
        std::mem::take(&mut self.suspects)
            .into_values()
            .for_each(|mut suspect| self.report_stall(&mut suspect, false));
        self.print_repeats();
    }
}
