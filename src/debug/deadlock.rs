//! The report that every G is asleep.

use super::dump::{Grouped, Task};
use super::observer::Watcher;
use super::report;
use gmp_executor::inspect::{Status, gs_with_stacks};
use gmp_executor::{Sched, WaitReason};
use std::time::Duration;

pub(super) struct Deadlock {
    standstill: Option<u64>,
    /// How many looks have found that one again, and at how many it counts.
    looks: usize,
    patience: usize,
}

impl Deadlock {
    pub(super) fn after(looks: usize) -> Deadlock {
        Deadlock { standstill: None, looks: 0, patience: looks }
    }

    /// Looks once. Gives one report for each standstill.
    pub(super) fn find(&mut self, sched: &Sched) -> Option<String> {
        let before = std::mem::replace(&mut self.standstill, sched.standstill());
        self.looks = if before.is_some() && before == self.standstill { self.looks + 1 } else { 0 };
        if self.looks != self.patience {
            return None;
        }
        let tasks: Vec<_> = gs_with_stacks(sched).into_iter().map(Task).collect();
        // The runtime's own timers and netpoller may have no part in these.
        let ends_by_itself =
            [WaitReason::Signal, WaitReason::Process, WaitReason::Sleep, WaitReason::TimedFutex];
        let is_stuck =
            |task: &Task| matches!(task.0.status, Status::Waiting(why) if !ends_by_itself.contains(&why));
        (!tasks.is_empty() && tasks.iter().all(is_stuck)).then(|| {
            format!(
                "gmp: all tasks are asleep, with no timer, I/O or blocked call to wake one. This is a deadlock, \
                 unless a thread outside the runtime wakes them. {}\n",
                Grouped(&tasks)
            )
        })
    }
}

impl Watcher for Deadlock {
    fn period(&self) -> Duration {
        Duration::from_millis(250)
    }

    fn look(&mut self, sched: &Sched) {
        self.find(sched).into_iter().for_each(report);
    }
}
