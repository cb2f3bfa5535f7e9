//! Wakers, destructors and clones that panic, or that call back into the primitive that runs them.

use crate::probe::{Probe, waker};
use gmp::sync::{Mutex, Notify, Semaphore, broadcast, mpsc, oneshot, watch};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;

/// Three tasks wait, and the waker of the second panics. `release` must wake the others all the same.
fn survives_a_panicking_waker<'a, F: Future + 'a>(mut wait: impl FnMut() -> F, release: impl FnOnce()) {
    let mut waiters = [(); 3].map(|()| Probe::waiting(wait()));
    assert!(waiters[1].poll_with(&waker(|| panic!("a bad waker"))).is_pending());

    let panic = catch_unwind(AssertUnwindSafe(release)).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"a bad waker"));
    assert!(waiters[0].is_woken() && waiters[2].is_woken());
    assert!(waiters.iter_mut().all(|waiter| waiter.poll().is_ready()));
}

#[test]
fn a_panicking_waker_costs_the_others_nothing() {
    let notify = Notify::new();
    survives_a_panicking_waker(|| notify.notified(), || notify.notify_waiters());

    let semaphore = Semaphore::new(0);
    survives_a_panicking_waker(|| semaphore.acquire(), || semaphore.add_permits(3));
    assert_eq!(semaphore.available_permits(), 3);

    let (tx, rx) = mpsc::channel(1);
    tx.try_send(0).unwrap();
    survives_a_panicking_waker(|| tx.send(1), || drop(rx));

    let tx = watch::Sender::new(0);
    let changed = |mut rx: watch::Receiver<i32>| async move { rx.changed().await };
    survives_a_panicking_waker(|| changed(tx.subscribe()), || tx.send_modify(|n| *n += 1));

    let tx = broadcast::Sender::new(1);
    let recv = |mut rx: broadcast::Receiver<i32>| async move { rx.recv().await };
    survives_a_panicking_waker(|| recv(tx.subscribe()), || drop(tx.send(1)));
}

#[test]
fn a_mutex_is_handed_over_even_if_the_waker_panics() {
    let mutex = Mutex::new(());
    let guard = mutex.try_lock().unwrap();
    let mut next = Probe::new(mutex.lock());
    assert!(next.poll_with(&waker(|| panic!("a bad waker"))).is_pending());

    assert!(catch_unwind(AssertUnwindSafe(|| drop(guard))).is_err());
    assert!(mutex.try_lock().is_err());
    assert!(next.poll().is_ready());
    assert!(mutex.try_lock().is_ok());
}

#[test]
fn a_waker_may_use_the_channel_that_wakes_it() {
    let (tx, mut rx) = mpsc::unbounded_channel();
    let again = tx.clone();
    assert!(Probe::new(rx.recv()).poll_with(&waker(move || again.send(2).unwrap())).is_pending());
    tx.send(1).unwrap();
    assert_eq!([rx.try_recv(), rx.try_recv()], [Ok(1), Ok(2)]);
}

#[test]
fn a_replaced_waker_may_own_the_last_sender() {
    let (tx, mut rx) = oneshot::channel::<()>();
    let mut receive = Probe::new(&mut rx);
    assert!(receive.poll_with(&waker(move || assert!(!tx.is_closed()))).is_pending());
    assert!(receive.poll().is_pending());
    assert!(receive.is_woken());
    assert!(matches!(receive.poll(), Poll::Ready(Err(_))));
}

#[test]
fn a_value_may_own_a_sender_of_its_channel() {
    struct Cycle(#[expect(dead_code)] mpsc::Sender<Cycle>);

    let (tx, rx) = mpsc::channel(1);
    tx.try_send(Cycle(tx.clone())).unwrap();
    drop(rx);
    assert_eq!(tx.strong_count(), 1);
}

#[test]
fn a_broadcast_value_may_use_its_channel_when_cloned_or_dropped() {
    #[derive(Clone)]
    struct Cycle(#[expect(dead_code)] broadcast::Sender<Cycle>);

    let (tx, mut rx) = broadcast::channel(1);
    for _ in 0..2 {
        assert!(tx.send(Cycle(tx.clone())).is_ok());
    }
    assert!(rx.try_recv().is_err() && rx.try_recv().is_ok());
    assert!(tx.send(Cycle(tx.clone())).is_ok());
    drop(rx);
    assert_eq!(tx.strong_count(), 1);
}

#[test]
fn a_broadcast_value_that_is_evicted_while_it_is_read_stays_whole() {
    /// Cloning it sends the next number.
    struct Evicting(u32, broadcast::Sender<Evicting>);
    impl Clone for Evicting {
        fn clone(&self) -> Self {
            assert!(self.1.send(Evicting(self.0 + 1, self.1.clone())).is_ok());
            Evicting(self.0, self.1.clone())
        }
    }

    let (tx, mut rx) = broadcast::channel(1);
    let idle = tx.subscribe();
    assert!(tx.send(Evicting(0, tx.clone())).is_ok());
    assert_eq!([(); 3].map(|()| rx.try_recv().unwrap().0), [0, 1, 2]);
    drop((rx, idle));
    assert_eq!(tx.strong_count(), 1);
}

#[test]
fn a_panic_in_map_unlocks_once() {
    let mutex = Arc::new(Mutex::new(()));
    let guard = mutex.clone().try_lock_owned().unwrap();
    let map = || gmp::sync::OwnedMutexGuard::map(guard, |_| -> &mut () { panic!("no such part") });
    assert!(catch_unwind(AssertUnwindSafe(map)).is_err());

    let guard = mutex.try_lock().unwrap();
    assert!(mutex.try_lock().is_err());
    drop(guard);
    assert_eq!(Arc::strong_count(&mutex), 1);
}
