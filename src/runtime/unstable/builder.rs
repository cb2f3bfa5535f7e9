//! The unstable settings of a runtime.

use super::buckets::{HistogramConfiguration, HistogramScale};
use super::instruments::TaskMeta;
use crate::runtime::Builder;
use gmp_executor::Flavor;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;
use std::time::Duration;

/// What a task's panic does beyond that task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum UnhandledPanic {
    /// Nothing: it goes to the task's handle. This is the default.
    Ignore,
    /// No task runs again, and `block_on`, or the poll of the `LocalSet`, panics from then on.
    ShutdownRuntime,
}

impl UnhandledPanic {
    pub(crate) fn stops(&self) -> bool {
        matches!(self, UnhandledPanic::ShutdownRuntime)
    }
}

/// For [`Builder::rng_seed`].
#[derive(Clone, Debug)]
pub struct RngSeed(u64);

impl RngSeed {
    /// The same bytes give the same seed, under one version of Rust.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytes);
        RngSeed(hasher.finish())
    }
}

/// These need `--cfg tokio_unstable`.
///
/// The task hooks are called for futures and goroutines, and not for blocking jobs or the tasks of a `LocalSet`. A
/// goroutine's poll lasts from one wait to the next. A hook that panics harms no task, and one that waits blocks
/// its thread.
impl Builder {
    /// Calls `f` for each new task, on its spawner's thread, before the task can run.
    pub fn on_task_spawn<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.wishes.hooks.spawn = Some(Arc::new(f));
        self
    }

    /// Calls `f` before each poll of a task.
    pub fn on_before_task_poll<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.wishes.hooks.before_poll = Some(Arc::new(f));
        self
    }

    /// Calls `f` after each poll of a task.
    pub fn on_after_task_poll<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.wishes.hooks.after_poll = Some(Arc::new(f));
        self
    }

    /// Calls `f` when a task has ended or been cancelled, before its handle is ready.
    pub fn on_task_terminate<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&TaskMeta<'_>) + Send + Sync + 'static,
    {
        self.wishes.hooks.terminate = Some(Arc::new(f));
        self
    }

    /// What a task's panic does to the runtime. When it stops the runtime, the futures are dropped at once.
    ///
    /// # Panics
    /// If a multi-thread runtime is to stop.
    #[track_caller]
    pub fn unhandled_panic(&mut self, behavior: UnhandledPanic) -> &mut Self {
        // The text is tokio's, since programs match on it.
        assert!(
            !behavior.stops() || self.config.flavor != Flavor::MultiThread,
            "UnhandledPanic::ShutdownRuntime is only supported in current thread runtime"
        );
        self.config.unstable.stop_on_panic = behavior.stops();
        self
    }

    /// Makes the choices of `select!` and [`select`](crate::chan::select) follow from `seed`. They are not those that
    /// tokio makes from it. A whole run repeats only on a current-thread runtime.
    pub fn rng_seed(&mut self, seed: RngSeed) -> &mut Self {
        self.config.unstable.seed = Some(seed.0);
        self
    }

    /// Puts a task that is spawned or woken at the back of the run queue, and not in runnext.
    pub fn disable_lifo_slot(&mut self) -> &mut Self {
        self.config.unstable.no_runnext = true;
        self
    }

    /// Accepted for tokio's sake, and has no effect: sysmon sees to it that some thread polls for I/O.
    pub fn enable_eager_driver_handoff(&mut self) -> &mut Self {
        self
    }

    /// Accepted for tokio's sake, and has no effect: jobs from different places have different queues.
    pub fn enable_sharded_blocking_queue(&mut self) -> &mut Self {
        self
    }

    /// Allows timers, as [`Builder::enable_time`] does. Each P has timers of its own in any case.
    pub fn enable_alt_timer(&mut self) -> &mut Self {
        self.enable_time()
    }

    /// Keeps a histogram of how long polls take. That reads the clock twice for each.
    pub fn enable_metrics_poll_time_histogram(&mut self) -> &mut Self {
        self.wishes.poll_times.enabled = true;
        self
    }

    /// The old name of [`Builder::enable_metrics_poll_time_histogram`].
    #[deprecated = "use `enable_metrics_poll_time_histogram`"]
    #[doc(hidden)]
    pub fn enable_metrics_poll_count_histogram(&mut self) -> &mut Self {
        self.enable_metrics_poll_time_histogram()
    }

    /// The buckets of that histogram.
    pub fn metrics_poll_time_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.wishes.poll_times.buckets = configuration;
        self
    }

    /// How its buckets grow.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    #[track_caller]
    pub fn metrics_poll_count_histogram_scale(&mut self, histogram_scale: HistogramScale) -> &mut Self {
        self.wishes.poll_times.buckets.amend(Some(histogram_scale), None, None);
        self
    }

    /// The width of its first bucket, which must be above zero.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    #[track_caller]
    pub fn metrics_poll_count_histogram_resolution(&mut self, resolution: Duration) -> &mut Self {
        self.wishes.poll_times.buckets.amend(None, Some(resolution), None);
        self
    }

    /// The number of its buckets, which must be above zero.
    #[deprecated = "use `metrics_poll_time_histogram_configuration`"]
    #[track_caller]
    pub fn metrics_poll_count_histogram_buckets(&mut self, buckets: usize) -> &mut Self {
        self.wishes.poll_times.buckets.amend(None, None, Some(buckets));
        self
    }

    /// Measures how long each task is ready before it runs, for [`TaskMeta::schedule_latency`].
    pub fn track_task_schedule_latency(&mut self) -> &mut Self {
        self.wishes.tracks_latency = true;
        self
    }

    /// Measures that, and keeps a histogram of it.
    pub fn enable_metrics_schedule_latency_histogram(&mut self) -> &mut Self {
        self.wishes.latencies.enabled = true;
        self
    }

    /// The buckets of that histogram.
    pub fn metrics_schedule_latency_histogram_configuration(
        &mut self,
        configuration: HistogramConfiguration,
    ) -> &mut Self {
        self.wishes.latencies.buckets = configuration;
        self
    }
}
