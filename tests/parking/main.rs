//! `park_blocking_calls!`: blocking calls park, give what the kernel would, and stay out of harm's way.
#![cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]

gmp::park_blocking_calls!();

/// As a second crate of the program would.
mod twice {
    #![forbid(unsafe_code)]
    gmp::park_blocking_calls!();
}

#[path = "../support/mod.rs"]
mod support;

mod descriptors;
mod hazards;
mod interruption;
mod kernel;
mod seen;
mod waits;

use gmp::GoroutineMode;
use gmp::debug::{BlockingCalls, TaskState};
use gmp::runtime::Builder;
use gmp::task::JoinHandle;
use std::net::{TcpListener, TcpStream};

/// False where each goroutine has a thread, and the line changes nothing.
fn calls_park() -> bool {
    gmp::goroutine_mode() == GoroutineMode::OwnThreadLocals
}

/// Runs `test` as a goroutine of a runtime with one thread, so that it hangs if a call blocks instead of parking.
fn on_one_thread<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    support::watchdog();
    Builder::new_current_thread().enable_all().build().unwrap().run_main(test)
}

/// The same on four Ps, for races.
fn on_four_procs<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    support::watchdog();
    Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap().run_main(test)
}

/// Returns once the goroutine has parked, with the reason.
fn parked<T>(goroutine: &JoinHandle<T>) -> &'static str {
    loop {
        let dump = gmp::debug::dump();
        let task = dump.tasks().iter().find(|task| task.id() == goroutine.id()).expect("it has not ended");
        if task.state() == TaskState::Waiting {
            return task.wait_reason().unwrap();
        }
        gmp::gosched();
    }
}

fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
}

/// Reading end first.
fn pipe() -> (std::fs::File, std::fs::File) {
    use std::os::fd::FromRawFd;
    let mut fds = [0; 2];
    // SAFETY: the call makes two descriptors, which nothing else owns.
    unsafe {
        assert_eq!(libc::pipe2(fds.as_mut_ptr(), libc::O_CLOEXEC), 0);
        (std::fs::File::from_raw_fd(fds[0]), std::fs::File::from_raw_fd(fds[1]))
    }
}

#[test]
fn stats_say_which_way_is_in_force() {
    let expected = if calls_park() { BlockingCalls::Park } else { BlockingCalls::HandOff };
    assert_eq!(on_one_thread(|| gmp::debug::stats().blocking_calls), expected);
}
