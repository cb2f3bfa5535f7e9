//! Models of the lock, and of the wait queue through the primitives that are built on it.
//!
//! Loom's threads share the executor's thread-local state. With no runtime there is no budget, so all that
//! they do to it is record a wait reason.

use super::{Mutex, Notify, Semaphore, SetOnce, mpsc, oneshot, watch};
use gmp_lock::Lock;
use loom::cell::Cell;
use loom::thread;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

/// Three preemptions unless `LOOM_MAX_PREEMPTIONS` says otherwise.
fn model(f: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(f);
}

fn spawn<T: 'static, R: 'static>(
    shared: &Arc<T>,
    f: impl FnOnce(&T) -> R + 'static,
) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || f(&shared))
}

/// A lost wake-up leaves this waiting for ever, which loom reports as a deadlock.
fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(thread::Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Polls `future` once, and leaves it waiting.
fn queued<F: Future>(future: F) -> impl Future {
    let mut future = Box::pin(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    future
}

#[test]
fn the_lock_excludes_and_publishes() {
    model(|| {
        let lock = Arc::new(Lock::new(Cell::new(0)));
        let add = |lock: &Lock<Cell<u32>>| lock.with(|count, _| count.set(count.get() + 1));
        add(&lock);
        let other = spawn(&lock, add);
        add(&lock);
        other.join().unwrap();
        assert_eq!(lock.lock().get(), 3);
    });
}

#[test]
fn a_mutex_hands_over_what_was_written_under_it() {
    model(|| {
        let mutex = Arc::new(Mutex::new(Cell::new(0)));
        let add = |mutex: &Mutex<Cell<u32>>| {
            let count = block_on(mutex.lock());
            count.set(count.get() + 1);
        };
        add(&mutex);
        let other = spawn(&mutex, add);
        add(&mutex);
        other.join().unwrap();
        assert_eq!(mutex.try_lock().unwrap().get(), 3);
    });
}

#[test]
fn permits_reach_the_next_waiter_when_serving_races_with_cancelling() {
    for asked in [1, 2] {
        model(move || {
            let semaphore = Arc::new(Semaphore::new(0));
            let first = queued(semaphore.acquire_many(asked));
            let other = spawn(&semaphore, |semaphore| {
                semaphore.add_permits(1);
                drop(block_on(semaphore.acquire()).unwrap());
            });
            drop(first);
            other.join().unwrap();
            assert_eq!(semaphore.available_permits(), 1);
        });
    }
}

#[test]
fn a_notification_reaches_the_next_waiter_when_serving_races_with_cancelling() {
    model(|| {
        let notify = Arc::new(Notify::new());
        let first = queued(notify.notified());
        let other = spawn(&notify, |notify| {
            notify.notify_one();
            block_on(notify.notified());
        });
        drop(first);
        other.join().unwrap();
        assert!(!pin!(notify.notified()).enable());
    });
}

/// `notified` reads the epoch without the lock.
#[test]
fn notify_waiters_reaches_a_future_made_before_the_condition_was_checked() {
    use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
    model(|| {
        let shared = Arc::new((Notify::new(), AtomicBool::new(false)));
        shared.0.notify_waiters();
        let other = spawn(&shared, |(notify, flag)| {
            let notified = notify.notified();
            if !flag.load(Relaxed) {
                block_on(notified);
            }
        });
        shared.1.store(true, Relaxed);
        shared.0.notify_waiters();
        other.join().unwrap();
    });
}

/// Each of its atomics has been used, as a model needs before it shares them.
fn watch_in_use() -> (watch::Sender<u8>, watch::Receiver<u8>) {
    let (tx, mut rx) = watch::channel(0);
    drop(queued(rx.changed()));
    (tx, rx)
}

/// A watch's version is written outside the lock of its wait queue.
#[test]
fn a_watch_wakes_a_receiver_that_races_with_the_change() {
    model(|| {
        let (tx, mut rx) = watch_in_use();
        let other = thread::spawn(move || block_on(rx.changed()).unwrap());
        tx.send_replace(1);
        other.join().unwrap();
    });
}

#[test]
fn a_closed_channel_ends_when_a_served_sender_gives_up() {
    model(|| {
        let (tx, mut rx) = mpsc::channel(1);
        tx.try_send(1).unwrap();
        let second = queued(tx.send(2));
        let other = thread::spawn(move || {
            assert_eq!(rx.try_recv(), Ok(1));
            rx.close();
            assert_eq!(block_on(rx.recv()), None);
        });
        drop(second);
        other.join().unwrap();
    });
}

/// Its senders are counted outside the lock.
#[test]
fn a_channel_gives_what_its_last_sender_sent_and_then_ends() {
    model(|| {
        let (tx, mut rx) = mpsc::channel(1);
        assert!(!rx.is_closed() && rx.try_recv().is_err());
        let other = thread::spawn(move || tx.try_send(1).unwrap());
        assert_eq!([(); 2].map(|()| block_on(rx.recv())), [Some(1), None]);
        other.join().unwrap();
    });
}

/// So are a watch's.
#[test]
fn a_watch_gives_its_last_change_before_it_ends() {
    model(|| {
        let (tx, mut rx) = watch_in_use();
        let other = thread::spawn(move || tx.send_replace(1));
        assert_eq!([(); 2].map(|()| block_on(rx.changed()).is_ok()), [true, false]);
        other.join().unwrap();
    });
}

#[test]
fn a_oneshot_that_is_closed_by_its_gauge_has_its_value() {
    model(|| {
        let (tx, mut rx) = oneshot::channel();
        assert!(
            rx.is_empty()
                && std::pin::Pin::new(&mut rx).poll(&mut Context::from_waker(Waker::noop())).is_pending()
        );
        let other = thread::spawn(move || tx.send(1).unwrap());
        let early = rx.try_recv();
        other.join().unwrap();
        assert_ne!(early, Err(oneshot::error::TryRecvError::Closed));
        assert_eq!(early.or_else(|_| rx.try_recv()), Ok(1));
    });
}

#[test]
fn a_cell_keeps_one_of_two_values_and_wakes_its_waiter() {
    model(|| {
        let cell = Arc::new(SetOnce::new());
        // As with `watch_in_use`.
        drop(queued(cell.wait()));
        let setters =
            [1, 2].map(|value| spawn(&cell, move |cell| (cell.set(value).is_ok(), cell.get().copied())));
        let kept = *block_on(cell.wait());
        let expected = [1, 2].map(|value| (value == kept, Some(kept)));
        assert_eq!(setters.map(|setter| setter.join().unwrap()), expected);
    });
}
