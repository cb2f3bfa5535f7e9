//! A list of every task.

use super::frames::Frames;
use super::running;
use crate::task::Id;
use gmp_executor::Sched;
use gmp_executor::inspect::{GView, Kind, Status, all_gs, gs_with_stacks};
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::panic::Location;
use std::time::Duration;

/// A group of alike tasks shows this many of their ids.
const IDS_SHOWN: usize = 8;

/// Lists every task of every runtime and `LocalSet` in the process.
///
/// It polls nothing, so it works from any thread while tasks are stuck. Printing the result groups alike tasks, and
/// shows where each goroutine stands. One that computes is sampled by a signal, for which this waits 100 ms at most.
///
/// ```
/// #[gmp::main]
/// fn main() {
///     let dump = gmp::debug::dump();
///     assert_eq!(dump.tasks()[0].name(), Some("main"));
///     println!("{dump}");
/// }
/// ```
pub fn dump() -> Dump {
    Dump::of(all_gs())
}

/// From [`dump`].
#[derive(Clone, Debug)]
pub struct Dump(Vec<Task>);

impl Dump {
    fn of(mut gs: Vec<GView>) -> Dump {
        running::add_stacks(&mut gs);
        Dump(gs.into_iter().map(Task).collect())
    }

    pub(crate) fn of_goroutines(sched: &Sched) -> Dump {
        Dump::of(gs_with_stacks(sched).into_iter().filter(|g| g.kind.is_goroutine()).collect())
    }

    /// The tasks, one by one.
    pub fn tasks(&self) -> &[Task] {
        &self.0
    }
}

/// One task, as [`dump`] found it.
#[derive(Clone, Debug)]
pub struct Task(pub(super) GView);

/// How a task was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskKind {
    /// By [`spawn`](crate::spawn) or `spawn_local`.
    Future,
    /// By [`go`](crate::go).
    Goroutine,
    /// By [`spawn_blocking`](crate::task::spawn_blocking).
    BlockingJob,
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TaskState {
    /// It is waiting for its turn. A task of a `LocalSet` shows this during its turn too.
    Runnable,
    /// It has a thread, which it may have blocked without saying so.
    Running,
    /// It has a thread, and has announced that it may block.
    Syscall,
    /// It is parked until something wakes it.
    Waiting,
}

impl TaskKind {
    pub(super) fn of(kind: Kind) -> TaskKind {
        match kind {
            Kind::Future => TaskKind::Future,
            Kind::Job => TaskKind::BlockingJob,
            Kind::Goroutine | Kind::Locked => TaskKind::Goroutine,
        }
    }
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            TaskKind::Future => "future",
            TaskKind::Goroutine => "goroutine",
            TaskKind::BlockingJob => "blocking job",
        })
    }
}

impl Task {
    /// Its id.
    pub fn id(&self) -> Id {
        Id(self.0.id)
    }

    /// The name that [`GoBuilder::name`](crate::GoBuilder::name) gave it.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// How it was started.
    pub fn kind(&self) -> TaskKind {
        TaskKind::of(self.0.kind)
    }

    /// What it is doing.
    pub fn state(&self) -> TaskState {
        match self.0.status {
            Status::Runnable => TaskState::Runnable,
            Status::Running(_) => TaskState::Running,
            Status::Syscall(_) => TaskState::Syscall,
            Status::Waiting(_) => TaskState::Waiting,
        }
    }

    /// What it waits for, such as `"chan receive"`, or `"future"` for one that is not gmp's.
    pub fn wait_reason(&self) -> Option<&'static str> {
        if let Status::Waiting(reason) = self.0.status { Some(reason.name()) } else { None }
    }

    /// The address of the futex that it is parked on, which lies within the `std` lock or condition variable that it
    /// waits for. Only [`park_blocking_calls!`](crate::park_blocking_calls) parks there.
    pub fn futex(&self) -> Option<usize> {
        self.0.futex
    }

    /// For how long it has had its thread, or else has been without one. Good to about 10 ms.
    pub fn age(&self) -> Duration {
        self.0.age
    }

    /// Where it was spawned.
    pub fn site(&self) -> &'static Location<'static> {
        self.0.site
    }

    /// Where a goroutine stands, as text. One that is running shows that only on Linux on x86-64, or to itself.
    pub fn backtrace(&self) -> Option<String> {
        (!self.0.stack.is_empty()).then(|| Frames(&self.0.stack).to_string())
    }

    fn activity(&self) -> &'static str {
        match self.0.status {
            Status::Runnable => "runnable",
            Status::Running(_) => "running",
            Status::Syscall(_) => "syscall",
            Status::Waiting(reason) => reason.name(),
        }
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Grouped(&self.0).fmt(f)
    }
}

/// Tasks in groups of alike ones: first those that hold a thread, then the largest.
pub(super) struct Grouped<'a>(pub(super) &'a [Task]);

impl fmt::Display for Grouped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut alike: HashMap<_, Vec<&Task>> = HashMap::new();
        for task in self.0 {
            let likeness = (task.kind(), task.name(), task.activity(), task.site(), &task.0.stack);
            alike.entry(likeness).or_default().push(task);
        }
        let mut groups: Vec<_> = alike.into_values().collect();
        groups.sort_by_key(|group| {
            let has_thread = matches!(group[0].state(), TaskState::Running | TaskState::Syscall);
            (!has_thread, std::cmp::Reverse(group.len()), group[0].id())
        });
        write!(f, "{} task{}", self.0.len(), plural(self.0.len()))?;
        groups.iter().try_for_each(|group| write_group(f, group))
    }
}

fn write_group(f: &mut fmt::Formatter<'_>, group: &[&Task]) -> fmt::Result {
    let (first, count) = (group[0], group.len());
    write!(f, "\n\n{count} {}{}", first.kind(), plural(count))?;
    if let Some(name) = first.name() {
        write!(f, " {name:?}")?;
    }
    let ages = || group.iter().map(|task| task.age());
    match (ages().min().unwrap_or_default(), ages().max().unwrap_or_default()) {
        (least, most) if least == most => write!(f, " [{}, {most:?}]:", first.activity())?,
        (least, most) => write!(f, " [{}, {least:?} to {most:?}]:", first.activity())?,
    }
    group.iter().take(IDS_SHOWN).try_for_each(|task| write!(f, " G{}", task.id()))?;
    if count > IDS_SHOWN {
        write!(f, " and {} more", count - IDS_SHOWN)?;
    }
    let futexes: BTreeSet<_> = group.iter().filter_map(|task| task.futex()).collect();
    match futexes.first() {
        Some(only) if futexes.len() == 1 => write!(f, "\n    waiting on the futex at {only:#x}")?,
        Some(_) => write!(f, "\n    waiting on {} futexes", futexes.len())?,
        None => {}
    }
    write!(f, "\n    spawned at {}{}", first.site(), Frames(&first.0.stack))
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}
