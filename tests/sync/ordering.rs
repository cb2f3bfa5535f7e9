//! Orderings that tokio does not promise, but that programs can count on there on x86.
#![cfg(any(target_arch = "x86", target_arch = "x86_64"))]

use gmp::sync::Semaphore;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

/// One gives a permit and then looks for a request. The other makes the request and then tries for the permit.
#[test]
fn work_that_is_left_to_the_holder_of_a_lock_is_never_dropped() {
    let rounds: Vec<_> = (0..5_000).map(|_| (Semaphore::new(0), AtomicBool::new(false))).collect();
    let arrivals = AtomicUsize::new(0);
    let side = |act: fn(&Semaphore, &AtomicBool) -> bool| {
        let play = |(round, (permits, requested)): (usize, &(Semaphore, AtomicBool))| {
            arrivals.fetch_add(1, SeqCst);
            for spins in (0..).take_while(|_| arrivals.load(SeqCst) < 2 * round) {
                if spins > 1_000 {
                    thread::yield_now();
                }
            }
            act(permits, requested)
        };
        (1..).zip(&rounds).map(play).collect::<Vec<_>>()
    };
    let (holder, asker) = thread::scope(|s| {
        let holder =
            s.spawn(|| side(|permits, requested| (permits.add_permits(1), requested.load(SeqCst)).1));
        let asker =
            side(|permits, requested| (requested.store(true, SeqCst), permits.try_acquire().is_ok()).1);
        (holder.join().unwrap(), asker)
    });
    assert_eq!(holder.iter().zip(&asker).filter(|&(&saw, &got)| !saw && !got).count(), 0);
}
