//! Each test has a signal to itself, as they share a process.

use futures::FutureExt;
use gmp::Wait;
use gmp::signal::unix::{SignalKind, signal};

use crate::{current_thread, one_p};

/// The handler has run by the time this returns, unless this is a goroutine.
fn raise(kind: SignalKind) {
    // SAFETY: the test has installed a handler.
    assert_eq!(unsafe { libc::raise(kind.into()) }, 0);
}

#[test]
fn every_runtime_hears_and_a_listener_outlives_its_own() {
    let kind = SignalKind::user_defined1();
    let runtimes = [current_thread(), one_p(), one_p()];
    let [mut orphan, mut first, mut second] =
        runtimes.each_ref().map(|runtime| runtime.block_on(async { signal(kind).unwrap() }));
    let [ended, futures, goroutines] = runtimes;
    drop(ended);

    const ROUNDS: usize = 300;
    let (heard, all_heard) = std::sync::mpsc::channel();
    let (heard_too, heard_also) = (heard.clone(), heard.clone());
    futures.spawn(async move {
        loop {
            heard.send(first.recv().await).unwrap();
        }
    });
    goroutines.go(move || (0..ROUNDS).for_each(|_| heard_too.send(second.recv().wait()).unwrap()));
    std::thread::spawn(move || (0..ROUNDS).for_each(|_| heard_also.send(orphan.recv().wait()).unwrap()));
    for _ in 0..ROUNDS {
        raise(kind);
        assert_eq!(all_heard.iter().take(3).flatten().count(), 3);
    }
}

#[gmp::test]
async fn deliveries_merge_and_earlier_ones_are_not_heard() {
    let kind = SignalKind::user_defined2();
    let mut early = signal(kind).unwrap();
    (0..3).for_each(|_| raise(kind));
    let mut late = signal(kind).unwrap();
    assert_eq!(early.recv().await, Some(()));
    assert_eq!(early.recv().now_or_never(), None);
    assert_eq!(late.recv().now_or_never(), None);
}

#[gmp::test]
async fn what_cannot_be_handled_is_an_error() {
    for number in [-1, 0, libc::SIGKILL, libc::SIGSTOP, libc::SIGSEGV, 1000, i32::MAX] {
        assert!(signal(number.into()).is_err(), "signal {number}");
    }
}
