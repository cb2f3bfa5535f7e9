//! Shutdown abandons parked goroutines: nothing unwinds, and their frames stay as they are.
//!
//! `tests/foreign` also calls these from a program that is built with `panic = "abort"`.

use crate::moving::{builder, runtime};
use gmp::Wait;
use std::ffi::{c_int, c_void};
use std::future::pending;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{mem, ptr, thread};

type Pattern = [u64; 512];
const PATTERN: Pattern = [0x5eed_f00d; 512];

/// Overwrites every stack and thread-local block that is free for reuse.
fn scribble_on_free_stacks(scribble_on_thread_locals: fn()) {
    let runtime = builder(2).build().unwrap();
    let scribble = move || {
        black_box(&mut [0xff_u8; 64 << 10]);
        scribble_on_thread_locals();
        gmp::time::sleep(Duration::from_millis(5)).wait();
    };
    let handles: Vec<_> = (0..200).map(|_| runtime.go(scribble)).collect();
    handles.into_iter().for_each(|handle| handle.wait().unwrap());
}

#[cfg_attr(test, test)]
pub fn nothing_is_unwound_or_reused() {
    static FRAMES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    static LEFT: AtomicUsize = AtomicUsize::new(0);

    struct OnDrop(fn());
    impl Drop for OnDrop {
        fn drop(&mut self) {
            self.0();
        }
    }
    fn park_for_ever() {
        let _notes_any_exit = OnDrop(|| _ = LEFT.fetch_add(1, SeqCst));
        let frame = black_box(PATTERN);
        FRAMES.lock().unwrap().push(ptr::from_ref(&frame).expose_provenance());
        pending::<()>().wait();
    }
    type Compare = unsafe extern "C" fn(*const c_void, *const c_void) -> c_int;
    unsafe extern "C" {
        fn qsort(array: *mut c_void, len: usize, size: usize, compare: Compare);
    }
    unsafe extern "C" fn compare(_: *const c_void, _: *const c_void) -> c_int {
        park_for_ever();
        0
    }
    let places: [fn(); 3] = [
        || while catch_unwind(park_for_ever).is_err() {},
        || drop(OnDrop(park_for_ever)),
        // SAFETY: the array has two elements of one byte.
        || unsafe { qsort([2u8, 1].as_mut_ptr().cast(), 2, 1, compare) },
    ];

    let runtime = runtime(2);
    let handles = places.map(|place| runtime.go(place));
    while FRAMES.lock().unwrap().len() < places.len() {
        thread::yield_now();
    }
    drop(runtime);
    assert!(handles.into_iter().all(|handle| handle.wait().unwrap_err().is_cancelled()));

    scribble_on_free_stacks(|| ());
    assert_eq!(LEFT.load(SeqCst), 0);
    for &frame in FRAMES.lock().unwrap().iter() {
        // SAFETY: the function that owns the frame has not returned.
        assert_eq!(unsafe { ptr::with_exposed_provenance::<Pattern>(frame).read_volatile() }, PATTERN);
    }
}

#[cfg_attr(test, test)]
pub fn a_scoped_thread_keeps_its_borrows() {
    thread_local!(static LOCAL: Mutex<Vec<u64>> = const { Mutex::new(Vec::new()) });
    let (report, reports) = mpsc::channel();
    let (ask, asked) = mpsc::channel();

    let runtime = runtime(2);
    mem::forget(runtime.go(move || {
        LOCAL.with(|local| {
            *local.lock().unwrap() = PATTERN.to_vec();
            let frame = &black_box(PATTERN);
            thread::scope(|scope| {
                scope.spawn(move || {
                    for () in asked {
                        report.send(*frame == PATTERN && *local.lock().unwrap() == PATTERN).unwrap();
                    }
                });
                pending::<()>().wait();
            });
        });
    }));
    let is_intact = || ask.send(()).is_ok() && reports.recv().unwrap();
    assert!(is_intact());
    drop(runtime);
    scribble_on_free_stacks(|| LOCAL.with(|local| local.lock().unwrap().clear()));
    assert!(is_intact());
}
