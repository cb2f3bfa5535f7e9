//! The unstable counters of a runtime.

use super::histogram::Histogram;
use super::instruments::{Fitted, Instruments};
use crate::runtime::RuntimeMetrics;
use gmp_executor::Count;
use gmp_reactor::IoCount;
use std::ops::Range;
use std::thread::ThreadId;
use std::time::Duration;

/// These need `--cfg tokio_unstable`.
///
/// A task is a future or a goroutine, whose poll lasts from one wait to the next. A slow task runs without a P, and
/// its polls count for some worker all the same. Those of a goroutine that has a thread of its own count for none.
impl RuntimeMetrics {
    /// How many tasks have been spawned.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.handle.sched.counted(Count::Spawns)
    }

    /// How often a task has been spawned or woken by a thread without a P: one outside the runtime, or that of a
    /// job or a slow task.
    pub fn remote_schedule_count(&self) -> u64 {
        self.handle.sched.counted(Count::RemoteReadies)
    }

    /// How often a task has used up its budget of operations.
    pub fn budget_forced_yield_count(&self) -> u64 {
        self.handle.sched.counted(Count::SpentBudgets)
    }

    /// The threads that run blocking jobs, and the spare ones. A quick job runs on a P, and takes none.
    pub fn num_blocking_threads(&self) -> usize {
        let (busy, spare) = self.handle.sched.job_threads();
        busy + spare
    }

    /// The spare threads.
    pub fn num_idle_blocking_threads(&self) -> usize {
        self.handle.sched.job_threads().1
    }

    /// How many blocking jobs wait for a thread.
    pub fn blocking_queue_depth(&self) -> usize {
        self.handle.sched.queued_jobs()
    }

    /// How many descriptors the netpoller has begun to watch.
    pub fn io_driver_fd_registered_count(&self) -> u64 {
        self.handle.sched.poller().counted(IoCount::Registered)
    }

    /// How many it has ceased to.
    pub fn io_driver_fd_deregistered_count(&self) -> u64 {
        self.handle.sched.poller().counted(IoCount::Deregistered)
    }

    /// How many events it has had for them.
    pub fn io_driver_ready_count(&self) -> u64 {
        self.handle.sched.poller().counted(IoCount::Events)
    }

    /// The thread that has the P, or had it last. It changes with each hand-off, and may with each idle spell.
    #[track_caller]
    pub fn worker_thread_id(&self, worker: usize) -> Option<ThreadId> {
        self.p(worker).thread()
    }

    /// How many polls the worker has begun.
    #[track_caller]
    pub fn worker_poll_count(&self, worker: usize) -> u64 {
        self.p(worker).counted(Count::Runs)
    }

    /// A moving mean of its busy time for each poll.
    #[track_caller]
    pub fn worker_mean_poll_time(&self, worker: usize) -> Duration {
        self.p(worker).mean_run()
    }

    /// How often it has gone idle with no poll since the last time.
    #[track_caller]
    pub fn worker_noop_count(&self, worker: usize) -> u64 {
        self.p(worker).counted(Count::FutileWakes)
    }

    /// How many tasks and jobs it has stolen.
    #[track_caller]
    pub fn worker_steal_count(&self, worker: usize) -> u64 {
        self.p(worker).counted(Count::Stolen)
    }

    /// In how many thefts.
    #[track_caller]
    pub fn worker_steal_operations(&self, worker: usize) -> u64 {
        self.p(worker).counted(Count::Thefts)
    }

    /// How often it has queued a task on itself.
    #[track_caller]
    pub fn worker_local_schedule_count(&self, worker: usize) -> u64 {
        self.p(worker).counted(Count::LocalReadies)
    }

    /// How many batches of up to 128 it has begun behind its full ring. They stay with the P, and count in
    /// [`RuntimeMetrics::global_queue_depth`].
    #[track_caller]
    pub fn worker_overflow_count(&self, worker: usize) -> u64 {
        self.p(worker).counted(Count::Overflows)
    }

    /// How many tasks and jobs are in its ring and its runnext.
    #[track_caller]
    pub fn worker_local_queue_depth(&self, worker: usize) -> usize {
        self.p(worker);
        self.handle.sched.local_len(worker)
    }

    /// Whether the runtime keeps a histogram of how long polls take.
    pub fn poll_time_histogram_enabled(&self) -> bool {
        self.poll_times().is_some()
    }

    /// How many buckets that has. Zero if it is not kept.
    pub fn poll_time_histogram_num_buckets(&self) -> usize {
        self.poll_times().map_or(0, Histogram::buckets)
    }

    /// The times that fall in one of them. Empty if it is not kept.
    #[track_caller]
    pub fn poll_time_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        let Some(histogram) = self.poll_times() else { return Range::default() };
        histogram.range(bucket)
    }

    /// How many of the worker's have fallen there. Zero if it is not kept.
    #[track_caller]
    pub fn poll_time_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.bucket_count(self.poll_times(), worker, bucket)
    }

    /// Whether the runtime keeps a histogram of how long tasks are ready before they run.
    pub fn schedule_latency_histogram_enabled(&self) -> bool {
        self.latencies().is_some()
    }

    /// How many buckets that has. Zero if it is not kept.
    pub fn schedule_latency_histogram_num_buckets(&self) -> usize {
        self.latencies().map_or(0, Histogram::buckets)
    }

    /// The times that fall in one of them. Empty if it is not kept.
    #[track_caller]
    pub fn schedule_latency_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        let Some(histogram) = self.latencies() else { return Range::default() };
        histogram.range(bucket)
    }

    /// How many of the worker's have fallen there. Zero if it is not kept.
    #[track_caller]
    pub fn schedule_latency_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.bucket_count(self.latencies(), worker, bucket)
    }

    /// The old name of [`RuntimeMetrics::num_alive_tasks`].
    #[deprecated = "use `num_alive_tasks`"]
    pub fn active_tasks_count(&self) -> usize {
        self.num_alive_tasks()
    }

    /// The old name of [`RuntimeMetrics::global_queue_depth`].
    #[deprecated = "use `global_queue_depth`"]
    #[doc(hidden)]
    pub fn injection_queue_depth(&self) -> usize {
        self.global_queue_depth()
    }

    /// The old name of [`RuntimeMetrics::poll_time_histogram_enabled`].
    #[deprecated = "use `poll_time_histogram_enabled`"]
    #[doc(hidden)]
    pub fn poll_count_histogram_enabled(&self) -> bool {
        self.poll_time_histogram_enabled()
    }

    /// The old name of [`RuntimeMetrics::poll_time_histogram_num_buckets`].
    #[deprecated = "use `poll_time_histogram_num_buckets`"]
    #[doc(hidden)]
    pub fn poll_count_histogram_num_buckets(&self) -> usize {
        self.poll_time_histogram_num_buckets()
    }

    /// The old name of [`RuntimeMetrics::poll_time_histogram_bucket_range`].
    #[deprecated = "use `poll_time_histogram_bucket_range`"]
    #[doc(hidden)]
    pub fn poll_count_histogram_bucket_range(&self, bucket: usize) -> Range<Duration> {
        self.poll_time_histogram_bucket_range(bucket)
    }

    /// The old name of [`RuntimeMetrics::poll_time_histogram_bucket_count`].
    #[deprecated = "use `poll_time_histogram_bucket_count`"]
    #[doc(hidden)]
    pub fn poll_count_histogram_bucket_count(&self, worker: usize, bucket: usize) -> u64 {
        self.poll_time_histogram_bucket_count(worker, bucket)
    }

    fn instruments(&self) -> Option<&Instruments> {
        let watchers = self.handle.sched.config().unstable.watchers.as_deref()?.as_any();
        watchers.downcast_ref::<Fitted>()?.0.as_deref()
    }

    fn poll_times(&self) -> Option<&Histogram> {
        self.instruments()?.poll_times.as_ref()
    }

    fn latencies(&self) -> Option<&Histogram> {
        self.instruments()?.latencies.as_ref()
    }

    #[track_caller]
    fn bucket_count(&self, histogram: Option<&Histogram>, worker: usize, bucket: usize) -> u64 {
        self.p(worker);
        let Some(histogram) = histogram else { return 0 };
        histogram.count(worker, bucket)
    }
}
