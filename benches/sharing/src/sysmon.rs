//! Sysmon's CPU time for one round, while every P is busy. With more Ps than CPUs most Ms are descheduled in the
//! middle of a run, so sysmon asks the kernel about each: its worst case.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Its nanoseconds on a CPU, and how often it has gone to sleep.
fn usage() -> (u64, u64) {
    let mut threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let sysmon = threads
        .find(|path| fs::read_to_string(path.join("comm")).is_ok_and(|name| name.trim() == "gmp-sysmon"));
    let read = |file| fs::read_to_string(sysmon.as_ref().expect("sysmon is running").join(file)).unwrap();
    let status = read("status");
    let sleeps = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:")).unwrap();
    (read("schedstat").split(' ').next().unwrap().parse().unwrap(), sleeps.trim().parse().unwrap())
}

pub fn report(procs: usize) {
    static STOP: AtomicBool = AtomicBool::new(false);
    let runtime = gmp::runtime::Builder::new_multi_thread().worker_threads(procs).build().unwrap();
    for _ in 0..procs * 4 {
        runtime.spawn(async {
            while !STOP.load(Relaxed) {
                gmp::task::yield_now().await;
            }
        });
    }
    let [(cpu_before, sleeps_before), (cpu, sleeps)] = [1, 3].map(|seconds| {
        std::thread::sleep(Duration::from_secs(seconds));
        usage()
    });
    STOP.store(true, Relaxed);
    let (micros, rounds) = ((cpu - cpu_before) as f64 / 1e3, (sleeps - sleeps_before) as f64);
    println!("\nsysmon, {procs} busy Ps: {:.0} µs a round, {:.1}% of a CPU", micros / rounds, micros / 3e4);
}
