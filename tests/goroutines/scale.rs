//! Tests that count pages and mappings, lower limits, or need more goroutines than there can be threads.

use crate::limits::{leave_address_space, leave_mappings, mappings, status};
use crate::moving::{builder, runtime};
use crate::retirement::{self, DROPPED, MADE, burst, eventually, impatient_runtime, use_buffer};
use crate::support::alone;
use gmp::runtime::Runtime;
use gmp::task::JoinHandle;
use gmp::{GoBuilder, Wait, chan};
use std::hint::black_box;
use std::sync::atomic::Ordering::SeqCst;
use std::{io, ptr, thread};

fn has_guard_regions() -> bool {
    const MADV_GUARD_INSTALL: libc::c_int = 102;
    // SAFETY: an empty range. The kernel only checks that it knows the advice.
    unsafe { libc::madvise(ptr::null_mut(), 0, MADV_GUARD_INSTALL) == 0 }
}

/// Threads take their share of each limit, and a busy machine makes for more of them.
fn runtime_of_few_threads() -> Runtime {
    builder(2).max_threads(4).build().unwrap()
}

/// Parks goroutines until one is refused, checks that the process can carry on, and returns how many it had.
fn park_until_refused(builder: GoBuilder, limit: &str) -> usize {
    let runtime = runtime_of_few_threads();
    let (open, gate) = chan::bounded::<()>(0);
    let start = || -> io::Result<JoinHandle<()>> {
        let gate = gate.clone();
        builder.clone().go_on(move || _ = gate.recv().wait(), runtime.handle())
    };
    let mut parked = Vec::new();
    let error = loop {
        match start() {
            Ok(handle) => parked.push(handle),
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), io::ErrorKind::OutOfMemory);
    assert!(error.to_string().contains(limit), "{error}");
    assert_eq!(thread::spawn(|| vec![1u8; 1 << 20]).join().unwrap()[0], 1);

    drop(open);
    let count = parked.into_iter().map(|handle| handle.wait().unwrap()).count();
    eventually(|| start().is_ok());
    count
}

#[test]
fn a_hundred_thousand_park_at_once() {
    alone(|| {
        if has_guard_regions() {
            burst(&runtime(2), 100_000, || (), || assert!(mappings() < 5000, "{} mappings", mappings()));
        } else {
            leave_mappings(4000);
            assert!(park_until_refused(GoBuilder::new(), "vm.max_map_count") > 1500);
        }
    });
}

#[test]
fn running_out_of_mappings_is_an_error() {
    alone(|| {
        // SAFETY: the child's only other thread is waiting for this one.
        unsafe { std::env::set_var("GMP_DEBUG", "portable=1") };
        leave_mappings(4000);
        // SAFETY: they only receive from a channel. Sharing is what spares each of them a thread here.
        let builder = unsafe { GoBuilder::new().share_thread_locals() };
        assert!(park_until_refused(builder, "vm.max_map_count") > 1500);
    });
}

#[test]
fn running_out_of_address_space_is_an_error() {
    alone(|| {
        leave_address_space(512 << 20);
        assert!(park_until_refused(GoBuilder::new(), "RLIMIT_AS") > 400);
    });
}

#[test]
fn the_lack_of_a_stack_reaches_the_handle() {
    alone(|| {
        leave_address_space(256 << 20);
        let runtime = runtime_of_few_threads();
        let (open, gate) = chan::bounded::<()>(0);
        let start = |_| {
            let gate = gate.clone();
            runtime.go(move || _ = gate.recv().wait())
        };
        let handles: Vec<_> = (0..400).map(start).collect();
        eventually(|| handles.iter().any(JoinHandle::is_finished));
        drop(open);
        let errors: Vec<_> = handles.into_iter().filter_map(|handle| handle.wait().err()).collect();
        assert!((1..400).contains(&errors.len()), "{} errors", errors.len());
        for error in errors {
            assert!(error.is_panic() && error.to_string().contains("RLIMIT_AS"), "{error}");
        }
        runtime.go(|| ()).wait().unwrap();
    });
}

#[test]
fn a_thousand_clone_rcs_and_yield_a_thousand_times() {
    crate::thread_locals::clone_rcs(1000, 1000);
}

#[test]
fn a_hundred_thousand_short_ones_share_a_few_buffers() {
    alone(|| retirement::memory_follows_concurrency(100_000));
}

#[test]
fn memory_goes_back_after_a_burst() {
    const COUNT: usize = 2000;
    alone(|| {
        let runtime = impatient_runtime();
        let (before, mut peak) = (status("VmRSS"), 0);
        let sprawl = || {
            use_buffer();
            black_box(&mut [1u8; 64 << 10]);
            black_box((1..100).map(|size| vec![1u8; size * 10]).collect::<Vec<_>>());
        };
        burst(&runtime, COUNT, sprawl, || peak = status("VmRSS") - before);
        assert!(peak > COUNT * (64 << 10));
        eventually(|| status("VmRSS").saturating_sub(before) < peak / 10 && DROPPED.load(SeqCst) >= COUNT);
        assert_eq!((MADE.load(SeqCst), DROPPED.load(SeqCst)), (COUNT, COUNT));
    });
}
