//! What the system tells of threads and time, wherever it has more than the portable form.
#![cfg(any(target_os = "linux", target_vendor = "apple", windows))]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use gmp_sys::probe::{Activity, Need, Probe};
use gmp_sys::usage::{Usage, process_cpu_time};

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came true");
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_probe_tells_a_thread_that_waits_from_one_that_computes() {
    static DONE: AtomicBool = AtomicBool::new(false);
    let ((tell, told), (release, released)) = (mpsc::channel(), mpsc::channel());
    let thread = thread::spawn(move || {
        tell.send(Probe::of_this_thread()).unwrap();
        released.recv().unwrap();
        while !DONE.load(Relaxed) {
            std::hint::spin_loop();
        }
    });
    let probe = told.recv().unwrap();
    eventually(|| probe.activity() == Some(Activity::Blocked) && probe.need() == Some(Need::Thread));

    release.send(()).unwrap();
    let mut first = None;
    eventually(|| match probe.activity() {
        Some(Activity::Runnable { cpu }) => cpu > *first.get_or_insert(cpu) + 20_000_000,
        _ => false,
    });
    eventually(|| probe.need() == Some(Need::Cpu));
    DONE.store(true, Relaxed);
    thread.join().unwrap();
}

#[test]
fn cpu_time_grows_with_work_and_not_with_sleep() {
    const WORK: u64 = 100_000_000;
    let (start, before, process_before) = (Instant::now(), Usage::of_this_thread().cpu, process_cpu_time());
    let is_counted = before > 0;
    assert!(is_counted || cfg!(windows), "only Wine has no clock for a thread");
    while process_cpu_time() < process_before + WORK
        || is_counted && Usage::of_this_thread().cpu < before + WORK
    {
        assert!(start.elapsed() < Duration::from_secs(60), "a clock stands still");
    }
    let worked = Usage::of_this_thread().cpu;
    assert!(worked - before < 2 * start.elapsed().as_nanos() as u64, "the thread's clock runs fast");
    thread::sleep(Duration::from_nanos(WORK));
    assert!(Usage::of_this_thread().cpu - worked < WORK / 2);
}

#[cfg(not(target_vendor = "apple"))]
#[test]
fn a_timer_is_never_early_and_keeps_only_its_last_setting() {
    let timer = gmp_sys::timer::Timer::new().unwrap().expect("this system has a fine timer");
    for nanos in [0, 1, 50_000, 700_000, 3_000_000] {
        timer.set(Some(3600 * 1_000_000_000));
        let start = Instant::now();
        timer.set(Some(nanos));
        timer.wait();
        assert!(start.elapsed() >= Duration::from_nanos(nanos));
    }
}
