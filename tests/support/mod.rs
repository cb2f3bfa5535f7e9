//! What the test binaries share, `stackful`'s too. Each includes this file with `#[path]`.
#![allow(dead_code, reason = "no binary uses all of it")]

use std::cell::Cell;
use std::io::Write;
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Owned;
use std::process::{Command, Output};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, io, process, thread};

/// Anything that takes this long has hung, even on a loaded machine under an emulator.
const PATIENCE: Duration = Duration::from_secs(300);

/// Elsewhere a goroutine runs on its thread's own stack.
pub const SWITCHES_STACKS: bool = cfg!(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
));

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
    let (started, start) = mpsc::channel();
    thread::spawn(move || {
        started.send(()).unwrap();
        if test_ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            // Not `eprintln!`, which libtest would capture and never show.
            drop(writeln!(io::stderr(), "{} has hung", test.name().unwrap_or("a test")));
            process::exit(1);
        }
    });
    // A thread that starts maps memory and may open a file, which some tests count or limit.
    start.recv().unwrap();
}

/// Waits until `holds`, and fails if it never does.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE / 5;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// What the environment tells cargo of this target. In a cross build, that names the emulator and the C compiler.
pub fn cargo_target_setting(name: &str) -> Option<String> {
    let arch = if cfg!(target_arch = "x86") { "i686" } else { env::consts::ARCH };
    let (start, end) = (format!("CARGO_TARGET_{}_", arch.to_uppercase()), format!("_{name}"));
    env::vars().find(|(key, _)| key.starts_with(&start) && key.ends_with(&end)).map(|(_, value)| value)
}

/// Gives the command that runs the calling test again, in a process of its own. There, this call
/// runs `body` and exits.
pub fn child(body: impl FnOnce()) -> Command {
    if env::var_os(IS_CHILD).is_some() {
        // SAFETY: the limit outlives the call.
        #[cfg(unix)]
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 })
        };
        watchdog();
        body();
        println!("{FINISHED}");
        process::exit(0);
    }
    // Under qemu, the child needs it too. Wine starts a Windows program's children itself.
    let runner = cargo_target_setting("RUNNER").filter(|_| cfg!(unix)).unwrap_or_default();
    let mut words = runner.split_whitespace().map(Into::into).chain([env::current_exe().unwrap()]);
    let mut command = Command::new(words.next().unwrap());
    let test = thread::current().name().expect("libtest names a thread after its test").to_owned();
    command.args(words).args([&test, "--exact", "--nocapture"]).env(IS_CHILD, "1");
    command
}

/// What `body` comes to in a [`child`], which it may well crash.
pub fn outcome(body: impl FnOnce()) -> Output {
    child(body).output().expect("the child starts")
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
#[cfg(unix)]
pub fn descriptors() -> usize {
    std::fs::read_dir("/dev/fd").unwrap().count()
}

/// A number from `/proc/self/status`, such as `Threads`, or `VmRSS` in KiB.
#[cfg(target_os = "linux")]
pub fn status(field: &str) -> usize {
    let text = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    value.split_whitespace().next().unwrap().parse().unwrap()
}

/// How many times the process's threads have gone to sleep.
#[cfg(unix)]
pub fn sleeps() -> u64 {
    // SAFETY: zero is a valid `rusage`, and the call writes no more than one.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_SELF, &mut usage), 0);
        usage.ru_nvcsw as u64
    }
}

/// Makes standard input (0), output (1) or error (2) lead elsewhere, until this is dropped.
pub struct Redirect {
    stream: i32,
    original: Owned,
    /// Windows keeps no handle of its own.
    _target: Option<Owned>,
}

impl Redirect {
    #[cfg(unix)]
    pub fn new(stream: i32, target: impl Into<Owned>) -> Redirect {
        // SAFETY: a standard descriptor is open for the life of the process.
        let original = unsafe { std::os::fd::BorrowedFd::borrow_raw(stream) }.try_clone_to_owned().unwrap();
        Redirect::point(stream, &target.into());
        Redirect { stream, original, _target: None }
    }

    #[cfg(unix)]
    fn point(stream: i32, target: &Owned) {
        // SAFETY: this only changes what a standard descriptor leads to.
        assert_eq!(unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(target), stream) }, stream);
    }

    #[cfg(windows)]
    pub fn new(stream: i32, target: impl Into<Owned>) -> Redirect {
        use std::os::windows::io::AsHandle;
        let streams: [&dyn AsHandle; 3] = [&io::stdin(), &io::stdout(), &io::stderr()];
        let (original, target) = (streams[stream as usize].as_handle().try_clone_to_owned(), target.into());
        Redirect::point(stream, &target);
        Redirect { stream, original: original.unwrap(), _target: Some(target) }
    }

    #[cfg(windows)]
    fn point(stream: i32, target: &Owned) {
        unsafe extern "system" {
            fn SetStdHandle(which: i32, handle: std::os::windows::io::RawHandle) -> i32;
        }
        let handle = std::os::windows::io::AsRawHandle::as_raw_handle(target);
        // SAFETY: the handle stays open for as long as it is the stream's.
        assert_ne!(unsafe { SetStdHandle(-10 - stream, handle) }, 0);
    }
}

impl Drop for Redirect {
    fn drop(&mut self) {
        let original = self.original.try_clone().unwrap();
        Redirect::point(self.stream, &original);
        if cfg!(windows) {
            std::mem::forget(original);
        }
    }
}

/// Delivers a console's event, such as Ctrl-C (0) or Ctrl-Break (1), to this process alone. It starts the thread
/// that the system would: `GenerateConsoleCtrlEvent` reaches a whole console, and has only Ctrl-C under Wine.
#[cfg(windows)]
pub fn raise(event: usize) {
    use std::ffi::{c_char, c_void};
    unsafe extern "system" {
        fn GetModuleHandleA(name: *const c_char) -> *mut c_void;
        fn GetProcAddress(module: *mut c_void, name: *const c_char) -> usize;
        fn SetConsoleCtrlHandler(handler: usize, add: i32) -> i32;
        fn CreateThread(_: usize, _: usize, start: usize, argument: usize, _: u32, _: usize) -> usize;
    }
    // SAFETY: `CtrlRoutine` is made to start a thread, and the null handler undoes an inherited "ignore Ctrl-C".
    unsafe {
        let routine = GetProcAddress(GetModuleHandleA(c"kernelbase".as_ptr()), c"CtrlRoutine".as_ptr());
        SetConsoleCtrlHandler(0, 0);
        assert!(routine != 0 && CreateThread(0, 0, routine, event, 0, 0) != 0);
    }
}

/// Seeded choices for a property test.
pub struct Rng(pub u64);

impl Rng {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 32) % bound
    }
}
