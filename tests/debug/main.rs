//! Dumps, reports and traces. `GMP_DEBUG` and dumps are process-wide, so most tests run in a child.

mod deadlock;
mod dumps;
mod failures;
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
mod gdb;
mod schedtrace;
mod stalls;
#[path = "../support/mod.rs"]
mod support;
mod trace;

use gmp::runtime::{Builder, Runtime};
use std::time::Duration;

const MS: Duration = Duration::from_millis(1);

fn runtime(procs: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(procs).enable_all().build().unwrap()
}

/// Only for a child, before it builds a runtime.
fn set_debug(value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: the child's only other threads, libtest's and the watchdog, are waiting for this one.
    unsafe { std::env::set_var("GMP_DEBUG", value) };
}

/// What `body` prints on standard error in a child with `GMP_DEBUG` set to `debug`.
fn stderr_with(debug: &str, body: impl FnOnce()) -> String {
    let output = support::outcome(|| {
        set_debug(debug);
        body();
    });
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{}\n{stderr}", output.status);
    stderr
}

/// Blocks until `holds`.
#[track_caller]
fn until(holds: impl FnMut() -> bool) {
    support::eventually("it comes true", holds);
}

/// Lets a child wait for what it prints itself. Its parent sees all of it when this is dropped.
struct OwnStderr(tempfile::NamedTempFile, Option<support::Redirect>);

impl OwnStderr {
    fn capture() -> OwnStderr {
        let file = tempfile::NamedTempFile::new().unwrap();
        let redirect = support::Redirect::new(2, file.as_file().try_clone().unwrap());
        OwnStderr(file, Some(redirect))
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.0).unwrap()
    }

    #[track_caller]
    fn wait_for(&self, part: &str) {
        until(|| self.text().contains(part));
    }
}

impl Drop for OwnStderr {
    fn drop(&mut self) {
        self.1 = None;
        eprint!("{}", self.text());
    }
}

#[test]
fn bad_entries_get_one_warning_and_the_good_ones_work() {
    let stderr = stderr_with(" Bogus=1, SchedTrace = 5 ,stalls=soon,,", || {
        let own = OwnStderr::capture();
        let _two = (runtime(1), runtime(1));
        own.wait_for("SCHED");
    });
    let warnings: Vec<_> = stderr.lines().filter(|line| line.contains("GMP_DEBUG")).collect();
    assert_eq!(warnings.len(), 1, "{stderr}");
    for part in ["Bogus=1", "stalls=soon", "schedtrace=MS", "trace=FILE"] {
        assert!(warnings[0].contains(part), "{stderr}");
    }
}

#[test]
fn nothing_is_printed_unless_asked_for() {
    assert_eq!(
        stderr_with("", || runtime(2)
            .block_on(async { gmp::go(|| std::thread::sleep(20 * MS)).await.unwrap() })),
        ""
    );
}

#[test]
fn stats_count_tasks_timers_hand_offs_and_hits_of_the_cap() {
    let runtime = Builder::new_multi_thread().worker_threads(1).max_threads(3).enable_all().build().unwrap();
    let _entered = runtime.enter();
    gmp::spawn(gmp::time::sleep(Duration::from_secs(3600)));
    until(|| gmp::debug::stats().timers == 1);
    let gate = std::sync::Arc::new(std::sync::Mutex::new(()));
    let closed = gate.lock().unwrap();
    for gate in vec![gate.clone(); 3] {
        gmp::spawn(async move { drop(gate.lock()) });
    }
    until(|| gmp::debug::stats().cap_hits > 0);
    let stats = gmp::debug::stats();
    drop(closed);
    assert_eq!((stats.max_procs, stats.threads, stats.tasks), (1, 3, 4), "{stats:?}");
    assert!(stats.handoffs >= 1 && stats.schedticks[0] >= 2, "{stats:?}");
}
