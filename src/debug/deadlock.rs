//! The report that every G is asleep.

use super::dump::{Grouped, Task};
use super::observer::Watcher;
use super::report;
use gmp_executor::inspect::{Status, gs_with_stacks};
use gmp_executor::{Sched, WaitReason};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Deadlock {
    standstill: Option<u64>,
    reported: bool,
}

impl Watcher for Deadlock {
    fn period(&self) -> Duration {
        Duration::from_millis(250)
    }

    /// Reports a standstill once, when it has lasted from one look to the next.
    fn look(&mut self, sched: &Sched) {
        let before = std::mem::replace(&mut self.standstill, sched.standstill());
        if before.is_none() || before != self.standstill {
            self.reported = false;
            return;
        }
        if std::mem::replace(&mut self.reported, true) {
            return;
        }
        let tasks: Vec<_> = gs_with_stacks(sched).into_iter().map(Task).collect();
        let is_stuck = |task: &Task| match task.0.status {
            Status::Waiting(reason) => !matches!(reason, WaitReason::Signal | WaitReason::Process),
            _ => false,
        };
        if !tasks.is_empty() && tasks.iter().all(is_stuck) {
            report(format_args!(
                "gmp: all tasks are asleep, with no timer, I/O or blocked call to wake one. This is a deadlock, \
                 unless a thread outside the runtime wakes them. {}\n",
                Grouped(&tasks)
            ));
        }
    }
}
