//! Goroutines, futures and plain threads on the same primitives.

use crate::probe::Probe;
use gmp::sync::{
    Barrier, Mutex, Notify, OnceCell, RwLock, Semaphore, SetOnce, broadcast, mpsc, oneshot, watch,
};
use gmp::{Wait, go, gosched, spawn};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

/// Runs `n` goroutines, which share `shared`, and returns their results.
fn crowd<S: Send + Sync + 'static, R: Send + 'static>(n: usize, shared: &Arc<S>, f: fn(&S) -> R) -> Vec<R> {
    let all = Vec::from_iter((0..n).map(|_| shared.clone()).map(|shared| go(move || f(&shared))));
    all.into_iter().map(|g| g.wait().unwrap()).collect()
}

#[gmp::test(worker_threads = 2)]
fn a_channel_keeps_the_order_of_each_kind_of_sender() {
    const EACH: usize = 1000;
    let (tx, mut rx) = mpsc::channel(3);
    let [a, b, c, d] = [tx.clone(), tx.clone(), tx.clone(), tx];
    go(move || (0..EACH).for_each(|n| a.send((0, n)).wait().unwrap()));
    go(move || (0..EACH).for_each(|n| b.blocking_send((1, n)).unwrap()));
    thread::spawn(move || (0..EACH).for_each(|n| c.blocking_send((2, n)).unwrap()));
    spawn(async move {
        for n in 0..EACH {
            d.reserve().await.unwrap().send((3, n));
        }
    });

    let mut next = [0; 4];
    while let Some((sender, n)) = rx.blocking_recv() {
        assert_eq!(n, next[sender]);
        next[sender] += 1;
    }
    assert_eq!(next, [EACH; 4]);
}

#[gmp::test(worker_threads = 2)]
fn a_mutex_can_be_held_across_a_park() {
    let count = Arc::new(Mutex::new(0));
    crowd(8, &count, |count| {
        for round in 0..100 {
            let mut count = if round % 2 == 0 { count.blocking_lock() } else { count.lock().wait() };
            let before = *count;
            gosched();
            *count = before + 1;
        }
    });
    assert_eq!(*count.blocking_lock(), 800);
}

#[gmp::test(worker_threads = 2)]
fn readers_never_see_half_a_write() {
    let pair = Arc::new(RwLock::new((0, 0)));
    crowd(8, &pair, |pair| {
        for _ in 0..50 {
            let mut write = pair.blocking_write();
            write.0 += 1;
            gosched();
            write.1 += 1;
            let written = *write;
            let read = write.downgrade();
            gosched();
            assert_eq!(*read, written);
            drop(read);
            let (a, b) = *pair.blocking_read();
            assert_eq!(a, b);
        }
    });
    assert_eq!(*pair.read().wait(), (400, 400));
}

#[gmp::test(worker_threads = 2)]
fn a_semaphore_bounds_how_many_are_inside() {
    let shared = Arc::new((Semaphore::new(3), AtomicUsize::new(0)));
    crowd(30, &shared, |(semaphore, inside)| {
        let _permit = semaphore.blocking_acquire().unwrap();
        assert!(inside.fetch_add(1, SeqCst) < 3);
        gosched();
        inside.fetch_sub(1, SeqCst);
    });
    assert_eq!(shared.0.available_permits(), 3);
}

#[gmp::test(worker_threads = 2)]
fn a_barrier_has_one_leader_in_each_round() {
    let shared = Arc::new((Barrier::new(5), AtomicUsize::new(0)));
    let led = crowd(5, &shared, |(barrier, arrivals)| {
        let leads = |round: &usize| {
            arrivals.fetch_add(1, SeqCst);
            let leader = barrier.wait().wait().is_leader();
            assert!(arrivals.load(SeqCst) >= 5 * round);
            leader
        };
        Vec::from_iter((1..=20).filter(leads))
    });
    let mut rounds = led.concat();
    rounds.sort();
    assert_eq!(rounds, Vec::from_iter(1..=20));
}

#[gmp::test(worker_threads = 2)]
fn one_goroutine_fills_a_cell() {
    let shared = Arc::new((OnceCell::new(), AtomicUsize::new(0)));
    let seen = crowd(10, &shared, |(cell, runs)| {
        let init = || async {
            gmp::task::yield_now().await;
            runs.fetch_add(1, SeqCst)
        };
        *cell.get_or_init(init).wait()
    });
    assert_eq!((seen, shared.1.load(SeqCst)), (vec![0; 10], 1));
}

#[gmp::test(worker_threads = 1)]
fn a_signal_passes_through_every_kind_of_channel() {
    let (first, first_rx) = oneshot::channel();
    let (second, mut second_rx) = broadcast::channel(1);
    let (third, mut third_rx) = watch::channel(0);
    let end = Arc::new((SetOnce::new(), Notify::new()));
    let last = end.clone();
    go(move || last.0.set(*third_rx.wait_for(|&n| n > 0).wait().unwrap() + 1).map(|()| last.1.notify_one()));
    go(move || third.send(second_rx.blocking_recv().unwrap() + 1));
    go(move || second.send(first_rx.blocking_recv().unwrap() + 1));

    first.send(1).unwrap();
    assert_eq!(end.0.wait().wait(), &4);
    end.1.notified().wait();
}

async fn use_up_the_budget() {
    while gmp::task::coop::has_budget_remaining() {
        gmp::task::coop::consume_budget().await;
    }
}

#[gmp::test]
async fn a_sender_that_is_out_of_budget_joins_the_queue_of_a_full_channel() {
    let (tx, mut rx) = mpsc::channel(1);
    tx.try_send("first").unwrap();
    use_up_the_budget().await;
    let mut early = std::pin::pin!(tx.send("early"));
    assert!(futures::poll!(&mut early).is_pending());
    assert_eq!(rx.try_recv(), Ok("first"));
    assert!(tx.try_send("late").is_err());
    early.await.unwrap();
    assert_eq!(rx.recv().await, Some("early"));
}

#[gmp::test]
async fn a_task_that_is_out_of_budget_and_must_wait_anyway_is_not_woken() {
    let mutex = Mutex::new(());
    let held = mutex.try_lock().unwrap();
    use_up_the_budget().await;
    let waiter = Probe::waiting(mutex.lock());
    assert!(!waiter.is_woken());
    drop(held);
    assert!(waiter.is_woken());
}

/// It may well never poll that future again.
#[gmp::test]
async fn a_task_that_is_out_of_budget_takes_no_free_lock() {
    let mutex = gmp::sync::Mutex::new(());
    use_up_the_budget().await;
    let mut refused = std::pin::pin!(mutex.lock());
    assert!(futures::poll!(&mut refused).is_pending());
    assert!(mutex.try_lock().is_ok());
}
