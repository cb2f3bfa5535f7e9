//! A goroutine that waits for a `std` lock is idle to a paused clock, and shows in reports.

use crate::parked;
use gmp::Wait;
use gmp::time::{Instant, sleep};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

mod when_calls_park {
    use super::*;

    #[gmp::test(start_paused = true)]
    fn a_paused_clock_jumps_while_goroutines_wait_for_a_lock() {
        let (lock, began) = (Mutex::new(()), Instant::now());
        gmp::scope(|s| {
            for _ in 0..5 {
                s.go(|| {
                    let _held = lock.lock().unwrap();
                    sleep(HOUR).wait();
                });
            }
        });
        assert_eq!(began.elapsed(), 5 * HOUR);
    }

    #[gmp::test(start_paused = true)]
    async fn but_not_while_a_futures_wake_is_on_its_way() {
        for _ in 0..200 {
            let (tx, rx) = std::sync::mpsc::channel();
            let receiver = gmp::go(move || rx.recv().unwrap());
            gmp::task::yield_now().await;
            tx.send(()).unwrap();
            gmp::time::timeout(HOUR, receiver).await.unwrap().unwrap();
        }
    }

    #[gmp::test(start_paused = true)]
    fn the_timeouts_of_std_keep_real_time() {
        let (began, really_began, wait) =
            (Instant::now(), std::time::Instant::now(), Duration::from_millis(20));
        let (lock, never) = (Mutex::new(()), Condvar::new());
        assert!(never.wait_timeout_while(lock.lock().unwrap(), wait, |()| true).unwrap().1.timed_out());
        std::thread::sleep(wait);
        assert!(really_began.elapsed() >= 2 * wait);
        assert_eq!(began.elapsed(), Duration::ZERO);
    }

    #[gmp::test(start_paused = true)]
    #[should_panic = "[std::sync wait"]
    fn a_deadlock_under_a_paused_clock_fails_the_test() {
        let locks = [Mutex::new(()), Mutex::new(())];
        let take = |first: usize| {
            let _held = locks[first].lock();
            sleep(HOUR).wait();
            drop(locks[1 - first].lock());
        };
        gmp::scope(|s| _ = (s.go(|| take(0)), s.go(|| take(1))));
    }

    #[inline(never)]
    fn contend(lock: &Mutex<u64>) {
        *lock.lock().unwrap() += 1;
    }

    #[gmp::test]
    fn a_dump_shows_who_waits_for_which_lock() {
        let lock = Arc::new(Mutex::new(0));
        let (held, start) = (lock.lock().unwrap(), Arc::as_ptr(&lock).addr());
        let waiters = [lock.clone(), lock.clone()].map(|lock| gmp::go(move || contend(&lock)));
        waiters.iter().for_each(|waiter| assert_eq!(parked(waiter), "std::sync wait"));
        let dump = gmp::debug::dump();
        for waiter in &waiters {
            let task = dump.tasks().iter().find(|task| task.id() == waiter.id()).unwrap();
            assert!((start..start + size_of::<Mutex<u64>>()).contains(&task.futex().unwrap()));
            assert!(task.backtrace().unwrap().contains("contend"), "{dump}");
            assert!(
                dump.to_string().contains(&format!("waiting on the futex at {:#x}", task.futex().unwrap()))
            );
        }
        drop(held);
        waiters.into_iter().for_each(|waiter| waiter.wait().unwrap());
    }
}
