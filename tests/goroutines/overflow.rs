//! A stack overflow aborts, and says whose it was.

use crate::moving::{change_thread, runtime};
use crate::support::outcome;
use gmp::{GoBuilder, Wait};
use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::ptr;

fn recurse(depth: usize) -> usize {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

fn parser() -> GoBuilder {
    GoBuilder::new().name("parser").stack_size(256 << 10)
}

fn assert_reported(output: Output, parts: &[&str]) {
    let text = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{text}");
    for part in [concat!("spawned at ", file!()), "stack_size"].iter().chain(parts) {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

#[test]
fn names_the_goroutine_and_its_size() {
    let output = outcome(|| _ = parser().go_on(|| recurse(0), runtime(2).handle()).unwrap().wait());
    assert_reported(output, &["'parser'", "256 KiB"]);
}

#[test]
fn is_reported_for_a_plain_goroutine_on_a_used_stack() {
    let output = outcome(|| {
        let runtime = runtime(1);
        GoBuilder::new().name("earlier").go_on(|| (), runtime.handle()).unwrap().wait().unwrap();
        _ = runtime.go(|| recurse(0)).wait();
    });
    assert!(!String::from_utf8_lossy(&output.stderr).contains("earlier"));
    assert_reported(output, &["1024 KiB"]);
}

#[test]
fn is_reported_on_a_hand_off_thread() {
    let moved = || {
        change_thread();
        recurse(0)
    };
    assert_reported(
        outcome(|| _ = parser().go_on(moved, runtime(1).handle()).unwrap().wait()),
        &["'parser'"],
    );
}

#[test]
fn is_reported_on_a_locked_thread() {
    let locked = parser().lock_os_thread();
    let output = outcome(|| _ = locked.go_on(|| recurse(0), runtime(1).handle()).unwrap().wait());
    assert_reported(output, &["'parser'"]);
}

#[test]
fn is_reported_on_a_current_thread_runtime() {
    let output = outcome(|| {
        let runtime = gmp::runtime::Builder::new_current_thread().build().unwrap();
        _ = runtime.block_on(parser().go_on(|| recurse(0), runtime.handle()).unwrap());
    });
    assert_reported(output, &["'parser'"]);
}

#[test]
fn one_huge_frame_cannot_jump_the_guard() {
    let huge = || _ = black_box(&mut [0u8; 600 << 10]);
    assert_reported(outcome(|| _ = parser().go_on(huge, runtime(1).handle()).unwrap().wait()), &["'parser'"]);
}

#[test]
fn another_fault_reaches_the_earlier_handler() {
    extern "C" fn earlier(_: libc::c_int) {
        // SAFETY: async-signal-safe.
        unsafe { libc::_exit(42) }
    }
    // SAFETY: the handler has the right signature, and the process is meant to end in it, on a page that
    // it has just mapped with no access.
    let output = outcome(|| unsafe {
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            libc::signal(signal, earlier as *const () as usize);
        }
        let fault = || {
            let page = libc::mmap(ptr::null_mut(), 4096, 0, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
            page.cast::<u8>().write_volatile(1);
        };
        _ = runtime(1).go(fault).wait();
    });
    assert_eq!(output.status.code(), Some(42));
}

#[test]
fn an_absurd_stack_size_is_an_error() {
    let error = GoBuilder::new().stack_size(usize::MAX).go_on(|| (), runtime(1).handle()).unwrap_err();
    assert!(error.to_string().contains("stack_size"), "{error}");
}
