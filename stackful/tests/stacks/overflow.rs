use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::panic::Location;
use std::process::Output;
use std::ptr::{self, NonNull};
use std::thread;

use gmp_stackful::{Label, Stack};

use crate::coroutine::{Coroutine, best};
use crate::support::outcome;

fn recurse(depth: usize) -> usize {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

fn overflow() {
    let stack = Stack::new(best(64 << 10)).unwrap();
    // SAFETY: the name is static.
    unsafe {
        stack.set_label(Label { id: 7, name: Some(NonNull::from("parser")), site: Location::caller() })
    };
    Coroutine::on(stack, |_| _ = recurse(0)).finish();
}

fn assert_reported(output: Output) {
    let text = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{text}");
    for part in ["goroutine 7 'parser'", file!(), "64 KiB", "stack_size"] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

fn fault() {
    // SAFETY: the process is meant to die here, on a page that it has just mapped with no access.
    unsafe {
        libc::mmap(ptr::null_mut(), 4096, 0, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0)
            .cast::<u8>()
            .write_volatile(1)
    };
}

#[test]
fn is_reported() {
    assert_reported(outcome(overflow));
}

#[test]
fn is_reported_with_portable_guards() {
    assert_reported(outcome(|| {
        gmp_stackful::force_portable();
        overflow();
    }));
}

#[test]
fn is_reported_on_a_retired_stack_from_a_batch() {
    assert_reported(outcome(|| {
        drop((0..1000).map(|_| Stack::new(best(64 << 10)).unwrap()).collect::<Vec<_>>());
        gmp_stackful::retire_idle(std::time::Duration::ZERO);
        overflow();
    }));
}

#[test]
fn is_reported_on_a_thread_without_a_signal_stack() {
    assert_reported(outcome(|| {
        let none =
            libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: libc::SS_DISABLE, ss_size: libc::SIGSTKSZ };
        // SAFETY: takes away this thread's signal stack.
        assert_eq!(unsafe { libc::sigaltstack(&none, ptr::null_mut()) }, 0);
        overflow();
    }));
}

#[test]
fn of_a_thread_is_still_reported_by_rust() {
    let output = outcome(|| {
        Coroutine::new(|_| ()).finish();
        thread::Builder::new().name("plain".into()).spawn(|| recurse(0)).unwrap().join().unwrap();
    });
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(text.contains("thread 'plain'") && text.contains("overflowed"), "{text}");
}

#[test]
fn another_fault_reaches_the_earlier_handler() {
    extern "C" fn earlier(_: libc::c_int) {
        // SAFETY: async-signal-safe.
        unsafe { libc::_exit(42) }
    }
    let output = outcome(|| {
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            // SAFETY: the handler has the right signature.
            unsafe { libc::signal(signal, earlier as *const () as usize) };
        }
        Coroutine::new(|_| fault()).finish();
    });
    assert_eq!(output.status.code(), Some(42));
}

#[test]
fn another_fault_kills_when_there_was_no_handler() {
    let output = outcome(|| {
        // SAFETY: restores the default.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
        Coroutine::new(|_| fault()).finish();
    });
    assert!(matches!(output.status.signal(), Some(libc::SIGSEGV | libc::SIGBUS)), "{}", output.status);
}
