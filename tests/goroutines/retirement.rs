//! Thread-locals are reused while goroutines keep coming, and dropped once they have lain idle.

use crate::moving::builder;
use crate::support::alone;
use gmp::runtime::Runtime;
use gmp::sync::Notify;
use gmp::{GoroutineMode, Wait, chan};
use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// Stacks retire when idle threads do. The pool is the process's, so tests that use this run alone.
pub fn impatient_runtime() -> Runtime {
    builder(2).thread_keep_alive(Duration::from_millis(200)).build().unwrap()
}

#[track_caller]
pub fn eventually(holds: impl FnMut() -> bool) {
    crate::support::eventually("it comes true", holds);
}

/// Runs `body` in `count` goroutines that are all alive at once, and `meanwhile` when all have run it.
pub fn burst(runtime: &Runtime, count: usize, body: fn(), meanwhile: impl FnOnce()) {
    let ((open, gate), (arrive, arrivals)) = (chan::bounded::<()>(0), chan::unbounded());
    let start = |_| {
        let (gate, arrive) = (gate.clone(), arrive.clone());
        runtime.go(move || {
            body();
            arrive.send(()).wait().unwrap();
            drop(arrive);
            gate.recv().wait().unwrap_err();
        })
    };
    let handles: Vec<_> = (0..count).map(start).collect();
    drop(arrive);
    (0..count).for_each(|_| arrivals.recv().wait().unwrap());
    meanwhile();
    drop(open);
    handles.into_iter().for_each(|handle| handle.wait().unwrap());
}

pub static MADE: AtomicUsize = AtomicUsize::new(0);
pub static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Buffer(Vec<u8>);

impl Drop for Buffer {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, SeqCst);
    }
}

/// Touches a thread-local buffer of 64 KiB.
pub fn use_buffer() {
    thread_local!(static BUFFER: RefCell<Buffer> = {
        MADE.fetch_add(1, SeqCst);
        RefCell::new(Buffer(vec![0; 64 << 10]))
    });
    BUFFER.with_borrow_mut(|buffer| buffer.0[0] ^= 1);
}

/// Runs short goroutines a hundred at a time.
pub fn memory_follows_concurrency(goroutines: usize) {
    let runtime = impatient_runtime();
    for _ in 0..goroutines / 100 {
        burst(&runtime, 100, use_buffer, || {
            let live = MADE.load(SeqCst) - DROPPED.load(SeqCst);
            assert!((100..500).contains(&live), "{live} buffers for 100 goroutines");
        });
    }
    assert!(MADE.load(SeqCst) < goroutines / 2, "buffers were not reused");
    // In the fallback the buffers belong to threads, one of which stays to poll the network.
    let _runtime = (gmp::goroutine_mode() == GoroutineMode::OwnThreadLocals).then_some(runtime);
    eventually(|| DROPPED.load(SeqCst) == MADE.load(SeqCst));
}

#[test]
fn each_value_is_reused_and_then_dropped_once() {
    alone(|| memory_follows_concurrency(3000));
}

#[test]
fn a_steady_trickle_does_not_keep_a_burst_alive() {
    alone(|| {
        let runtime = impatient_runtime();
        burst(&runtime, 300, use_buffer, || assert_eq!(MADE.load(SeqCst), 300));
        eventually(|| {
            runtime.go(use_buffer).wait().unwrap();
            DROPPED.load(SeqCst) >= 200
        });
    });
}

#[test]
fn a_retired_block_starts_afresh() {
    alone(|| {
        let runtime = impatient_runtime();
        for bursts in 1..=2 {
            burst(&runtime, 50, use_buffer, || assert!(MADE.load(SeqCst) - DROPPED.load(SeqCst) >= 50));
            eventually(|| DROPPED.load(SeqCst) >= 45 * bursts);
        }
        assert!(DROPPED.load(SeqCst) <= MADE.load(SeqCst));
    });
}

#[test]
fn a_destructor_may_wake_a_task() {
    static DESTROYED: Notify = Notify::const_new();
    struct Notifies;
    impl Drop for Notifies {
        fn drop(&mut self) {
            DESTROYED.notify_one();
        }
    }
    thread_local!(static NOTIFIES: Notifies = const { Notifies });
    alone(|| {
        let runtime = impatient_runtime();
        let woken = runtime.spawn(DESTROYED.notified());
        burst(&runtime, 20, || NOTIFIES.with(|_| ()), || ());
        woken.wait().unwrap();
    });
}
