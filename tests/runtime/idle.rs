//! Going to sleep and waking up: no more often than needed, and never too seldom.

use crate::rig::{HOUR, ms, runtime, until_idle};
#[cfg(unix)]
use crate::support::sleeps;
use crate::support::{Rng, alone, child, debug_with, eventually, finished};
use gmp::sync::mpsc;
use gmp::{Wait, time};
use std::thread;
use std::time::{Duration, Instant};

/// A loaded machine adds sleeps to some samples, and takes none away.
#[cfg(unix)]
fn lower_quartile(mut samples: Vec<u64>) -> u64 {
    samples.sort_unstable();
    samples[samples.len() / 4]
}

/// With only a listener, nothing wakes periodically.
#[cfg(unix)]
#[test]
fn an_idle_runtime_is_silent() {
    alone(|| {
        let runtime = runtime(4);
        let listener = runtime.block_on(gmp::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        runtime.spawn(async move { listener.accept().await });
        until_idle(&runtime);
        eventually("this is the only thread to wake for a while", || {
            let before = sleeps();
            thread::sleep(ms(300));
            sleeps() - before <= 1
        });
    });
}

/// A slow ticker costs a few wake-ups for each tick.
#[cfg(unix)]
#[test]
fn sysmon_sleeps_between_ticks() {
    alone(|| {
        let runtime = runtime(4);
        let ticker = runtime.spawn(async {
            let mut samples = Vec::new();
            for _ in 0..12 {
                let before = sleeps();
                time::sleep(ms(25)).await;
                samples.push(sleeps() - before);
            }
            samples
        });
        let samples = ticker.wait().unwrap();
        assert!(lower_quartile(samples.clone()) <= 8, "{samples:?}");
    });
}

/// Under a light load, a request that hops from task to task wakes no thread for each hop.
#[cfg(unix)]
#[test]
fn hops_between_tasks_wake_no_threads() {
    alone(|| {
        let runtime = runtime(4);
        let (first, mut last) = mpsc::unbounded_channel();
        for _ in 0..30 {
            let (tx, rx) = mpsc::unbounded_channel();
            let mut rx = std::mem::replace(&mut last, rx);
            runtime.spawn(async move {
                while let Some(request) = rx.recv().await {
                    tx.send(request).unwrap();
                }
            });
        }
        let samples = Vec::from_iter((0..60).map(|request| {
            let before = sleeps();
            first.send(request).unwrap();
            assert_eq!(last.blocking_recv(), Some(request));
            thread::sleep(ms(2));
            sleeps() - before
        }));
        assert!(lower_quartile(samples.clone()) <= 15, "{samples:?}");
    });
}

/// With a far timer pending and sysmon's help off, an outside thread adds a near timer or wakes a
/// task just as the last worker parks. It plays 100,000 rounds, or as many as fit in its time.
#[test]
fn no_wake_up_is_lost_as_the_last_worker_parks() {
    let mut command = child(|| {
        for procs in [1, 3] {
            let runtime = runtime(procs);
            let _entered = runtime.enter();
            runtime.spawn(time::sleep(HOUR));
            let ((ping, mut pings), (pong, pongs)) = (mpsc::unbounded_channel(), std::sync::mpsc::channel());
            runtime.spawn(async move {
                while pings.recv().await.is_some() {
                    pong.send(()).unwrap();
                }
            });
            let (mut rng, start) = (Rng(procs as u64), Instant::now());
            for _ in (0..50_000).take_while(|&round| round < 200 || start.elapsed() < ms(500)) {
                let moment = Instant::now() + Duration::from_nanos(rng.below(30_000));
                while Instant::now() < moment {}
                if rng.below(2) == 0 {
                    time::sleep(Duration::from_micros(rng.below(40))).wait();
                } else {
                    ping.send(()).unwrap();
                    pongs.recv().unwrap();
                }
            }
        }
    });
    finished(command.env("GMP_DEBUG", debug_with("handoff=0")).output());
}
