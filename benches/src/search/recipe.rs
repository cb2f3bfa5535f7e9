//! A workload as data, and as a line of text.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

/// Groups of tasks that run side by side.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    pub groups: Vec<Group>,
}

/// Each of `tasks` goes through `steps`, `rounds` times.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub shape: Shape,
    pub tasks: usize,
    pub rounds: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// The tasks are independent.
    Loops,
    /// For each round, a parent spawns the tasks afresh and joins them.
    Fans,
    /// Each round is a new task, which the one before spawns.
    Relays,
    /// Each task hands every item to the next, through a channel of this capacity.
    Chain(usize),
    /// All hand their items to one receiver, through a channel of this capacity.
    Funnel(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// In the task itself, unannounced.
    Inline(Hold),
    /// In `spawn_blocking`.
    Job(Hold),
    /// Under the group's `std` mutex.
    StdLock(Hold),
    /// Under the group's async mutex.
    AsyncLock(Hold),
    Sleep(Duration),
    Yield,
    /// Faults in this many bytes, and frees them.
    Fault(usize),
    /// A loopback round trip of this many bytes.
    Echo(usize),
}

/// A way to keep a thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Compute(Duration),
    Block(Duration),
}

fn list(items: &[impl Display], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

impl Display for Recipe {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&list(&self.groups, " + "))
    }
}

impl Display for Group {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let tasks = self.tasks;
        match self.shape {
            Shape::Loops => write!(f, "{tasks} loops"),
            Shape::Fans => write!(f, "fan of {tasks}"),
            Shape::Relays => write!(f, "{tasks} relays"),
            Shape::Chain(capacity) => write!(f, "chain of {tasks} (buffer {capacity})"),
            Shape::Funnel(capacity) => write!(f, "funnel of {tasks} (buffer {capacity})"),
        }?;
        write!(f, " x{} [{}]", self.rounds, list(&self.steps, ", "))
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Step::Inline(hold) => write!(f, "{hold}"),
            Step::Job(hold) => write!(f, "job({hold})"),
            Step::StdLock(hold) => write!(f, "std lock({hold})"),
            Step::AsyncLock(hold) => write!(f, "async lock({hold})"),
            Step::Sleep(time) => write!(f, "sleep {time:?}"),
            Step::Yield => write!(f, "yield"),
            Step::Fault(bytes) => write!(f, "fault {}KiB", bytes >> 10),
            Step::Echo(bytes) => write!(f, "echo {bytes}B"),
        }
    }
}

impl Display for Hold {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Hold::Compute(time) => write!(f, "compute {time:?}"),
            Hold::Block(time) => write!(f, "block {time:?}"),
        }
    }
}
