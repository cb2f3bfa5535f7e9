//! How many threads a runtime makes, and that it gives them back.

use crate::rig::{Count, builder, compute, counted, join, ms, stats, until_idle};
use crate::support::{child, debug_with, eventually, finished};
use gmp::Wait;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

/// The threads of a burst of blocking retire after the keep-alive, and the hooks balance.
#[test]
fn threads_retire_after_a_burst() {
    let (runtime, census) = counted(builder(2).thread_keep_alive(ms(20)));
    let all_blocked = Arc::new(Barrier::new(300));
    join((0..300).map(|_| {
        let all_blocked = all_blocked.clone();
        runtime.spawn(async move { _ = all_blocked.wait() })
    }));
    assert!(census.peak.load(SeqCst) >= 300);
    eventually("spare threads have retired", || {
        census.alive.load(SeqCst) <= 4 && stats(&runtime).threads <= 5
    });
    assert_eq!(join([runtime.spawn(async { 1 }), runtime.go(|| 2)]), [1, 2]);
    drop(runtime);
    assert_eq!(census.alive.load(SeqCst), 0);
}

/// Or else each thread that had ever had it would keep a P's worth of free memory in its allocator.
#[test]
fn a_p_goes_back_to_its_first_thread_after_a_hand_off() {
    let (runtime, stop, seen) = (builder(1).build().unwrap(), Count::default(), Arc::new(Mutex::new(None)));
    let (report, reported) = std::sync::mpsc::channel();
    let (release, released) = std::sync::mpsc::channel::<()>();
    let (stopped, sees) = (stop.clone(), seen.clone());
    let blocker = runtime.spawn(async move {
        gmp::spawn(async move {
            while stopped.get() == 0 {
                *sees.lock().unwrap() = Some(thread::current().id());
                gmp::task::yield_now().await;
            }
        });
        report.send(thread::current().id()).unwrap();
        _ = released.recv();
    });
    let first = reported.recv().unwrap();
    eventually("another thread has the P", || seen.lock().unwrap().is_some_and(|id| id != first));
    drop(release);
    blocker.wait().unwrap();
    eventually("the first has it again", || *seen.lock().unwrap() == Some(first));
    stop.add();
}

/// At the cap, work waits: the cap is never passed, everything finishes, and a counter tells.
#[test]
fn the_cap_holds_and_is_counted() {
    let (runtime, census) = counted(builder(2).max_threads(64));
    let gate = Arc::new(std::sync::RwLock::new(()));
    let closed = gate.write();
    let tasks = Vec::from_iter((0..2_000).map(|_| {
        let gate = gate.clone();
        runtime.spawn(async move {
            drop(gate.read());
            thread::sleep(ms(2));
        })
    }));
    eventually("the cap is hit", || stats(&runtime).cap_hits > 0);
    drop(closed);
    join(tasks);
    // Eight are kept for jobs, and a few for other tasks.
    assert!((51..=56).contains(&census.peak.load(SeqCst)));
}

/// One thread has to run the tasks, watch the timers and do the jobs.
#[test]
fn a_cap_below_the_number_of_ps_still_gets_everything_done() {
    let (runtime, census) = counted(builder(4).max_threads(1));
    join((0..20).map(|_| {
        runtime.spawn(async {
            thread::sleep(ms(1));
            gmp::time::sleep(ms(1)).await;
            gmp::task::spawn_blocking(|| thread::sleep(ms(1))).await.unwrap();
        })
    }));
    assert_eq!(census.peak.load(SeqCst), 1);
}

/// A batch of computation does not become a thread each.
#[test]
fn computation_does_not_spread_over_many_threads() {
    let (runtime, census) = counted(&mut builder(2));
    join((0..200).map(|_| runtime.spawn(async { compute(ms(5)) })));
    let peak = census.peak.load(SeqCst);
    assert!(peak <= 64, "{peak} threads");
}

#[test]
fn max_blocking_threads_queues_jobs_and_does_not_limit_hand_off() {
    let runtime = builder(1).max_blocking_threads(2).build().unwrap();
    let (jobs_started, freed) = (Count::default(), Count::default());
    let jobs = Vec::from_iter((0..6).map(|_| {
        let (started, freed) = (jobs_started.clone(), freed.clone());
        runtime.spawn_blocking(move || {
            started.add();
            freed.sleep_until(1);
        })
    }));
    jobs_started.sleep_until(2);
    let all_blocked = Arc::new(Barrier::new(8));
    join((0..8).map(|_| {
        let all_blocked = all_blocked.clone();
        runtime.spawn(async move { all_blocked.wait() })
    }));
    assert_eq!(jobs_started.get(), 2);
    freed.add();
    join(jobs);
}

/// Without hand-off a job needs a thread, and the only one that the cap allows sits in the netpoller.
#[test]
fn a_job_at_the_cap_gets_the_thread_that_is_polling() {
    let mut child = child(|| {
        let runtime = builder(1).max_threads(1).build().unwrap();
        until_idle(&runtime);
        assert_eq!(runtime.spawn_blocking(|| 7).wait().unwrap(), 7);
    });
    finished(child.env("GMP_DEBUG", debug_with("handoff=0")).output());
}
