//! What the test binaries share. Each includes this file with `#[path]`.
#![allow(dead_code, reason = "no binary uses all of it")]

use std::cell::Cell;
use std::io::Write;
use std::process::{Command, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, io, process, thread};

/// Anything that takes this long has hung, even on a loaded machine under an emulator.
const PATIENCE: Duration = Duration::from_secs(120);

const IS_CHILD: &str = "GMP_TEST_CHILD";
const FINISHED: &str = "the child finished its test";

/// Ends the process, and names the calling test, unless that ends in good time.
pub fn watchdog() {
    thread_local!(static LEASH: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    let (leash, test_ended) = mpsc::channel();
    if let Some(earlier) = LEASH.take() {
        return LEASH.set(Some(earlier));
    }
    LEASH.set(Some(leash));
    let test = thread::current();
    thread::spawn(move || {
        if test_ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln!`, which libtest would capture and never show.
            drop(writeln!(io::stderr(), "{} has hung", test.name().unwrap_or("a test")));
            process::exit(1);
        }
    });
}

/// Waits until `holds`, and fails if it never does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 2;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Gives the command that runs the calling test again, in a process of its own. There, this call
/// runs `body` and exits.
pub fn child(body: impl FnOnce()) -> Command {
    if env::var_os(IS_CHILD).is_some() {
        watchdog();
        body();
        println!("{FINISHED}");
        process::exit(0);
    }
    // Under an emulator, the child needs it too.
    let prefix = format!("CARGO_TARGET_{}_", env::consts::ARCH.to_uppercase());
    let runner = env::vars().find(|(name, _)| name.starts_with(&prefix) && name.ends_with("_RUNNER"));
    let runner = runner.iter().flat_map(|(_, line)| line.split_whitespace());
    let mut words = runner.map(Into::into).chain([env::current_exe().unwrap()]);
    let mut command = Command::new(words.next().unwrap());
    let test = thread::current().name().expect("libtest names a thread after its test").to_owned();
    command.args(words).args([&test, "--exact", "--nocapture"]).env(IS_CHILD, "1");
    command
}

/// Asserts that a [`child`] got to the end of its body. Returns all that it printed.
#[track_caller]
pub fn finished(output: io::Result<Output>) -> String {
    let output = output.expect("the child starts");
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains(FINISHED), "{}\n{text}", output.status);
    text.into_owned()
}

/// Runs `body` in a [`child`], where it may count or limit what belongs to the whole process.
#[track_caller]
pub fn alone(body: impl FnOnce()) -> String {
    finished(child(body).output())
}

/// The value of `GMP_DEBUG` that adds `entry` to what this run has.
pub fn debug_with(entry: &str) -> String {
    format!("{},{entry}", env::var("GMP_DEBUG").unwrap_or_default())
}

/// How many descriptors the process has open.
pub fn descriptors() -> usize {
    fs::read_dir("/dev/fd").unwrap().count()
}

/// A number from `/proc/self/status`, such as `Threads`, or `VmRSS` in KiB.
#[cfg(target_os = "linux")]
pub fn status(field: &str) -> usize {
    let text = fs::read_to_string("/proc/self/status").unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    value.split_whitespace().next().unwrap().parse().unwrap()
}

/// How many times the process's threads have gone to sleep.
pub fn sleeps() -> u64 {
    // SAFETY: zero is a valid `rusage`, and the call writes no more than one.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_SELF, &mut usage), 0);
        usage.ru_nvcsw as u64
    }
}

/// Reads a clock such as `CLOCK_THREAD_CPUTIME_ID`.
pub fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Seeded choices for a property test.
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 32) % bound
    }
}
