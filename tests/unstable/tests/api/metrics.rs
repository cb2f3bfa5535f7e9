//! The counters and histograms.

use crate::{builders, eventually};
use gmp::Wait;
use std::sync::{Arc, Barrier};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{
    Builder, HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram,
    RuntimeMetrics,
};
use tokio::task::{coop::consume_budget, yield_now};

fn sum(metrics: &RuntimeMetrics, of: impl Fn(&RuntimeMetrics, usize) -> u64) -> u64 {
    (0..metrics.num_workers()).map(|worker| of(metrics, worker)).sum()
}

#[test]
fn each_poll_is_counted_and_timed_once_even_without_a_p() {
    for mut builder in builders() {
        builder.enable_metrics_poll_time_histogram().enable_metrics_schedule_latency_histogram();
        let runtime = builder.build().unwrap();
        let slow_run = || std::thread::sleep(Duration::from_millis(2));
        let futures = (0..10).map(|_| runtime.spawn(async move { (yield_now().await, slow_run()).1 }));
        let goroutines = (0..10).map(|_| runtime.go(move || (slow_run(), gmp::gosched(), slow_run()).2));
        for task in Vec::from_iter(futures.chain(goroutines)) {
            runtime.block_on(task).unwrap();
        }
        let metrics = runtime.metrics();
        let polls = |bucket| sum(&metrics, |m, worker| m.poll_time_histogram_bucket_count(worker, bucket));
        let waits =
            |bucket| sum(&metrics, |m, worker| m.schedule_latency_histogram_bucket_count(worker, bucket));
        assert_eq!(metrics.spawned_tasks_count(), 20);
        assert_eq!(sum(&metrics, RuntimeMetrics::worker_poll_count), 40);
        assert_eq!([(0..10).map(polls).sum::<u64>(), (0..10).map(waits).sum()], [40, 40]);
        assert!(polls(9) >= 30, "thirty polls took 2 ms");
    }
}

#[test]
fn a_current_thread_runtime_counts_its_queues() {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let (metrics, remote) = (runtime.metrics(), runtime.spawn(async {}));
    assert_eq!(metrics.worker_thread_id(0), None);
    runtime.block_on(async {
        let local = [(); 3].map(|()| tokio::spawn(async { std::thread::sleep(Duration::from_millis(1)) }));
        assert_eq!((metrics.worker_local_queue_depth(0), metrics.global_queue_depth()), (3, 1));
        for task in local.into_iter().chain([remote]) {
            task.await.unwrap();
        }
    });
    assert_eq!((metrics.worker_local_schedule_count(0), metrics.remote_schedule_count()), (3, 1));
    assert_eq!(metrics.worker_local_queue_depth(0), 0);
    assert_eq!(metrics.worker_thread_id(0), Some(std::thread::current().id()));
    assert!(metrics.worker_mean_poll_time(0) >= Duration::from_micros(750));

    assert_eq!((metrics.budget_forced_yield_count(), metrics.worker_noop_count(0)), (0, 0));
    runtime.block_on(async {
        for _ in 0..300 {
            consume_budget().await;
        }
        while metrics.worker_noop_count(0) == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    });
    assert_eq!(metrics.budget_forced_yield_count(), 2);
}

#[test]
fn overflows_and_thefts_are_counted() {
    let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let metrics = runtime.metrics();
    // A hand-off in the middle of a burst sends the rest to the global queue.
    while metrics.worker_overflow_count(0) == 0 {
        let burst = runtime.spawn(async { Vec::from_iter((0..300).map(|_| tokio::spawn(async {}))) });
        burst.wait().unwrap().into_iter().for_each(|task| task.wait().unwrap());
    }
    assert_eq!(metrics.worker_steal_count(0), 0);

    let runtime = Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let metrics = runtime.metrics();
    while sum(&metrics, RuntimeMetrics::worker_steal_operations) == 0 {
        let burst = runtime.spawn(async { Vec::from_iter((0..200).map(|_| tokio::spawn(yield_now()))) });
        burst.wait().unwrap().into_iter().for_each(|task| task.wait().unwrap());
    }
    drop(runtime);
    let stolen = sum(&metrics, RuntimeMetrics::worker_steal_count);
    assert!(
        (sum(&metrics, RuntimeMetrics::worker_steal_operations)..=metrics.spawned_tasks_count() * 4)
            .contains(&stolen)
    );
}

#[test]
fn jobs_and_their_threads_are_counted() {
    for mut builder in builders() {
        let runtime = builder.max_blocking_threads(2).build().unwrap();
        let (metrics, met) = (runtime.metrics(), Arc::new([Barrier::new(3), Barrier::new(3)]));
        let held = [met.clone(), met.clone()]
            .map(|met| runtime.spawn_blocking(move || met.iter().for_each(|at| _ = at.wait())));
        met[0].wait();
        let last = runtime.spawn_blocking(|| ());
        assert_eq!(metrics.blocking_queue_depth(), 1);
        assert_eq!((metrics.num_blocking_threads(), metrics.num_idle_blocking_threads()), (2, 0));
        met[1].wait();
        held.into_iter().chain([last]).for_each(|job| job.wait().unwrap());
        eventually(|| metrics.num_idle_blocking_threads() == metrics.num_blocking_threads());
        assert_eq!((metrics.blocking_queue_depth(), metrics.spawned_tasks_count()), (0, 0));
    }
}

#[tokio::test]
async fn descriptors_are_counted() {
    let metrics = tokio::runtime::Handle::current().metrics();
    let (mut near, mut far) = tokio::net::UnixStream::pair().unwrap();
    let reader = tokio::spawn(async move { far.read_u8().await });
    yield_now().await;
    near.write_u8(7).await.unwrap();
    assert_eq!(reader.await.unwrap().unwrap(), 7);
    assert_eq!((metrics.io_driver_fd_registered_count(), metrics.io_driver_fd_deregistered_count()), (2, 1));
    assert!(metrics.io_driver_ready_count() > 0);
}

/// The ends of the buckets, in nanoseconds. Each bucket must begin where the last one ended.
fn ends(configure: impl FnOnce(&mut Builder) -> &mut Builder) -> Vec<u64> {
    let metrics = configure(Builder::new_current_thread().enable_metrics_poll_time_histogram())
        .build()
        .unwrap()
        .metrics();
    let mut start = Duration::ZERO;
    let ranges =
        (0..metrics.poll_time_histogram_num_buckets()).map(|i| metrics.poll_time_histogram_bucket_range(i));
    Vec::from_iter(ranges.map(|range| {
        assert_eq!(range.start, std::mem::replace(&mut start, range.end));
        range.end.as_nanos() as u64
    }))
}

#[test]
#[allow(deprecated)]
fn buckets_are_as_configured() {
    let ns = Duration::from_nanos;
    let of = |configuration| ends(|builder| builder.metrics_poll_time_histogram_configuration(configuration));
    assert_eq!(ends(|builder| builder)[8..], [900_000, u64::MAX]);
    assert_eq!(of(HistogramConfiguration::linear(ns(50), 3)), [50, 100, u64::MAX]);
    assert_eq!(of(HistogramConfiguration::linear(ns(50), 1)), [u64::MAX]);
    assert_eq!(of(HistogramConfiguration::log(LogHistogram::default())).len(), 119);
    let mut small = LogHistogram::builder().precision_exact(1).min_value(ns(9)).max_value(ns(30));
    assert_eq!(of(HistogramConfiguration::log(small)), [8, 12, 16, 24, 32, u64::MAX]);
    assert_eq!(
        small.max_buckets(5),
        Err(InvalidHistogramConfiguration::TooManyBuckets { required_bucket_count: 6 })
    );
    let widest =
        of(HistogramConfiguration::log(LogHistogram::builder().min_value(ns(0)).max_value(Duration::MAX)));
    assert!(widest.is_sorted_by(|a, b| a < b) && widest[0] == 1);
    let legacy = ends(|builder| {
        let builder = builder.metrics_poll_count_histogram_scale(HistogramScale::Log);
        builder.metrics_poll_count_histogram_resolution(ns(100)).metrics_poll_count_histogram_buckets(4)
    });
    assert_eq!(legacy, [128, 256, 512, u64::MAX]);

    let off = Builder::new_current_thread().build().unwrap().metrics();
    assert_eq!((off.poll_time_histogram_enabled(), off.poll_time_histogram_num_buckets()), (false, 0));
}
