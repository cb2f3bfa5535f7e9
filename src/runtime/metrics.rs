//! A runtime's counters, under tokio's names.

use super::Handle;
use gmp_executor::PMetrics;
use std::time::Duration;

/// A live view of a runtime's counters. A worker is a P, whichever thread runs it.
///
/// The methods that take a worker's number panic if the runtime has never had that worker.
#[derive(Clone, Debug)]
pub struct RuntimeMetrics {
    pub(super) handle: Handle,
}

impl RuntimeMetrics {
    /// The number of Ps.
    pub fn num_workers(&self) -> usize {
        self.handle.sched.procs()
    }

    /// How many futures and goroutines have not ended. Approximate while tasks start and end.
    pub fn num_alive_tasks(&self) -> usize {
        self.handle.sched.alive_tasks()
    }

    /// How many tasks are in the global queue.
    pub fn global_queue_depth(&self) -> usize {
        self.handle.sched.global_len()
    }

    /// How long the worker has not been idle.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.p(worker).busy()
    }

    /// How often the worker has gone idle.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.p(worker).transitions().div_ceil(2)
    }

    /// How often the worker has gone idle or left idle: odd while it is idle.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.p(worker).transitions()
    }

    #[track_caller]
    pub(super) fn p(&self, worker: usize) -> &PMetrics {
        let Some(metrics) = self.handle.sched.p_metrics(worker) else {
            panic!("there is no worker {worker}: the runtime has {}", self.num_workers())
        };
        metrics
    }
}
