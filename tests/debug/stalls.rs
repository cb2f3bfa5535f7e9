use crate::{MS, OwnStderr, runtime, stderr_with};
use gmp::Wait;
use gmp::debug::{Stall, StallKind};
use gmp::runtime::{Builder, Runtime};
use std::hint::black_box;
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::{Duration, Instant};

fn watched(mut builder: Builder) -> (Runtime, Receiver<Stall>) {
    let (stalled, stalls) = channel();
    builder.on_stall(20 * MS, move |stall| drop(stalled.send(stall.clone()))).stall_backtraces(true);
    (builder.enable_all().build().unwrap(), stalls)
}

/// Only Linux tells which call a thread sleeps in.
fn call(name: &str) -> Option<&str> {
    cfg!(target_os = "linux").then_some(name)
}

const SLEEP: &str = if cfg!(target_env = "musl") { "nanosleep" } else { "clock_nanosleep" };

#[track_caller]
fn assert_passes_through(stall: &Stall, function: &str) {
    // musl's functions have no unwind tables.
    let is_in_musl = cfg!(target_env = "musl") && stall.kind() == StallKind::Blocked;
    let expected = cfg!(all(target_os = "linux", target_arch = "x86_64")) && !is_in_musl;
    assert_eq!(stall.backtrace().is_some_and(|text| text.contains(function)), expected, "{stall}");
}

/// Any signal would end this call early, even with `SA_RESTART`.
#[cfg(target_os = "linux")]
#[inline(never)]
fn poll_in_libc() -> i32 {
    // SAFETY: there are no descriptors to read.
    black_box(unsafe { libc::poll(std::ptr::null_mut(), 0, 400) })
}

#[inline(never)]
fn sleep_in_std() {
    std::thread::sleep(400 * MS);
    black_box(());
}

#[cfg(target_os = "linux")]
#[test]
fn a_blocked_future_is_named_with_its_call_which_is_not_interrupted() {
    let (runtime, stalls) = watched(Builder::new_multi_thread());
    let (task, line) = (runtime.spawn(async { poll_in_libc() }), line!());
    let stall = stalls.recv().unwrap();
    assert_eq!((stall.task(), stall.site().file(), stall.site().line()), (task.id(), file!(), line));
    assert_eq!(task.wait().unwrap(), 0);
    assert_eq!(stall.kind(), StallKind::Blocked);
    assert!(stall.syscall().unwrap().ends_with("poll") && stall.duration() >= 20 * MS, "{stall}");
    assert_passes_through(&stall, "poll_in_libc");
}

#[test]
fn repeats_in_a_goroutine_are_summed() {
    let (runtime, stalls) = watched(Builder::new_multi_thread());
    (0..2).for_each(|_| drop(runtime.go(sleep_in_std)));
    let (first, second) = (stalls.recv().unwrap(), stalls.recv().unwrap());
    assert_eq!((first.count(), second.count()), (1, 2), "{first}\n{second}");
    assert_eq!(second.total(), first.duration() + second.duration());
    assert_passes_through(&first, "sleep_in_std");
}

/// The report on a task of a current-thread runtime, which is told to stop once that is made.
fn report_on(task: fn(stop: Receiver<()>)) -> Stall {
    let ((runtime, stalls), (stop, stopped)) = (watched(Builder::new_current_thread()), channel());
    let listener = std::thread::spawn(move || (stalls.recv().unwrap(), drop(stop)).0);
    runtime.block_on(runtime.spawn(async move { task(stopped) })).unwrap();
    listener.join().unwrap()
}

#[inline(never)]
fn spin_until(stop: &Receiver<()>) {
    while stop.try_recv() == Err(TryRecvError::Empty) {}
}

fn spin_for(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

#[test]
fn a_task_that_computes_for_ever_is_reported_before_its_end() {
    let stall = report_on(|stop| spin_until(&stop));
    assert_eq!((stall.kind(), stall.syscall(), stall.has_ended()), (StallKind::Computing, None, false));
    assert_passes_through(&stall, "spin_until");
}

/// Masked signals stand in for a machine too busy to give the thread a CPU.
#[cfg(unix)]
#[test]
fn a_thread_that_is_slow_to_answer_still_shows_its_stack() {
    #[inline(never)]
    fn deaf_for_a_while(stop: Receiver<()>) {
        // SAFETY: zero is a valid set, and both sets outlive the calls.
        unsafe {
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            assert_eq!(libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before), 0);
            spin_for(1200 * MS);
            assert_eq!(libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()), 0);
        }
        spin_until(&stop);
    }
    assert_passes_through(&report_on(deaf_for_a_while), "deaf_for_a_while");
}

#[test]
fn a_stall_is_reported_as_what_it_mostly_did() {
    #[inline(never)]
    fn wait_until(stop: &Receiver<()>) {
        black_box(stop.recv()).unwrap_err();
    }
    fn sleep() {
        std::thread::sleep(60 * MS);
    }
    let blocking: [fn(Receiver<()>); 3] = [
        |stop| (spin_for(60 * MS), wait_until(&stop)).1,
        |stop| (sleep(), wait_until(&stop)).1,
        |stop| (stop.recv_timeout(60 * MS), wait_until(&stop)).1,
    ];
    for stall in blocking.map(report_on) {
        assert_eq!((stall.kind(), stall.syscall()), (StallKind::Blocked, call("futex")), "{stall}");
        assert_passes_through(&stall, "wait_until");
    }

    let stall = report_on(|stop| (sleep(), spin_until(&stop)).1);
    assert_eq!((stall.kind(), stall.syscall()), (StallKind::Computing, None), "{stall}");
    assert_passes_through(&stall, "spin_until");
}

#[test]
fn what_a_stall_did_last_does_not_outweigh_the_rest() {
    let endings: [fn(Duration); 2] = [spin_for, std::thread::park_timeout];
    for ending in endings {
        let (stalled, stalls) = channel();
        let mut builder = Builder::new_current_thread();
        builder.on_stall(200 * MS, move |stall| drop(stalled.send(stall.clone())));
        let runtime = builder.build().unwrap();
        runtime
            .block_on(runtime.spawn(async move { (std::thread::sleep(750 * MS), ending(200 * MS)) }))
            .unwrap();
        let stall = stalls.recv().unwrap();
        assert_eq!((stall.kind(), stall.syscall()), (StallKind::Blocked, call(SLEEP)), "{stall}");
    }
}

#[test]
fn tasks_that_wait_are_not_stalls_and_a_hook_that_panics_hears_the_next() {
    let (stalled, stalls) = channel();
    let mut builder = Builder::new_multi_thread();
    builder.on_stall(150 * MS, move |stall| {
        stalled.send(stall.site().line()).unwrap();
        std::panic::resume_unwind(Box::new(()));
    });
    let runtime = builder.enable_all().build().unwrap();
    let waiter = runtime.go(|| gmp::time::sleep(60_000 * MS).wait());
    let line = line!() + 1;
    (0..2).for_each(|_| drop(runtime.spawn(async { std::thread::sleep(700 * MS) })));
    assert_eq!(stalls.iter().filter(|&seen| seen == line).take(2).count(), 2);
    assert!(!waiter.is_finished());
    assert!(stalls.try_iter().all(|seen| seen != line - 2));
}

#[test]
fn the_setting_prints_the_first_stall_of_a_site_and_then_sums() {
    let stderr = stderr_with("stalls=20", || {
        let (own, runtime) = (OwnStderr::capture(), runtime(1));
        (0..3).for_each(|_| drop(runtime.spawn(async { sleep_in_std() })));
        own.wait_for("3 times");
    });
    let lines: Vec<_> = stderr.lines().collect();
    assert!(
        lines[0].starts_with("gmp: stall #1: future G")
            && lines[0].contains(call(&format!("blocked in {SLEEP} for ")).unwrap_or("blocked for ")),
        "{stderr}"
    );
    assert!(
        lines[1..].iter().all(|line| line.starts_with("gmp: stall #1: ") && line.contains(" in all")),
        "{stderr}"
    );
    assert!(lines.iter().all(|line| line.contains(concat!("spawned at ", file!()))), "{stderr}");
}
