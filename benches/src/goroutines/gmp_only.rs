//! The goroutine workloads that may cannot express.

use crate::measure::{BUFFER, memory, nanos_each};
use gmp::sync::WaitGroup;
use gmp::{Wait, chan, go};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub fn run(workload: &str, size: usize) -> Option<f64> {
    match workload {
        "select" => Some(select(size)),
        "after_burst" => Some(after_burst(size)),
        _ => None,
    }
}

fn select(size: usize) -> f64 {
    let (start, each) = (Instant::now(), size.div_ceil(4));
    let [a, b, c, d] = [(); 4].map(|()| {
        let (sender, receiver) = chan::bounded::<usize>(BUFFER);
        go(move || (0..each).try_for_each(|_| sender.send(1).wait()));
        receiver
    });
    let mut received = 0;
    loop {
        received += chan::select! {
            Ok(one) = a.recv() => one,
            Ok(one) = b.recv() => one,
            Ok(one) = c.recv() => one,
            Ok(one) = d.recv() => one,
            else => break,
        };
    }
    assert_eq!(received, 4 * each);
    nanos_each(start, received)
}

/// The bytes that remain of each of `count` goroutines that were alive at once, went 64 KiB deep and
/// allocated many sizes, once their idle stacks have retired.
fn after_burst(count: usize) -> f64 {
    static DROPPED: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            DROPPED.fetch_add(1, Relaxed);
        }
    }
    thread_local!(static LOCAL: Counted = const { Counted });

    let (before, arrived, ended) = (memory(), WaitGroup::new(), WaitGroup::new());
    arrived.add(count);
    for arrived in std::iter::repeat_n(arrived, count) {
        ended.go(move || {
            LOCAL.with(|_| ());
            black_box(&mut [1u8; 64 << 10]);
            (1..=30).for_each(|size| drop(black_box(vec![1u8; 16 * size])));
            arrived.done();
            arrived.wait();
        });
    }
    ended.wait();

    // A stack retires after ten idle seconds. Wait for that, and then for the destructors to stop.
    let mut seen = 0;
    for _ in 0..120 {
        gmp::time::sleep(Duration::from_millis(500)).wait();
        let dropped = DROPPED.load(Relaxed);
        if dropped == count || (dropped > count / 2 && dropped == seen) {
            return (memory() - before) / count as f64;
        }
        seen = dropped;
    }
    panic!("only {seen} of {count} thread-local destructors ran within a minute");
}
