//! Slack and postponing, with the test in the place of the sleeping thread and of the clock.

use super::{Timer, TimerHeap};
use crate::{Clock, Netpoller};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

const US: u64 = 1_000;
const MS: u64 = 1_000 * US;

/// Runs tickers, each a first deadline and a period, on `procs` heaps for a second. Returns the number of
/// wake-ups, and the worst lateness of each ticker.
fn simulate(procs: usize, tickers: &[(u64, u64)]) -> (u64, Vec<u64>) {
    let (clock, poller) = (Clock::new(false, false), Netpoller::new(1, 1, true).unwrap());
    let heaps: Vec<_> = (0..procs).map(|_| TimerHeap::new(clock.clone(), Arc::clone(&poller))).collect();
    let arm = |index: usize, deadline| {
        let mut timer = Timer::new(heaps[index % procs].clone(), deadline);
        timer.set_wait(Duration::from_nanos(tickers[index].1));
        assert!(timer.poll(Waker::noop()).is_pending());
        timer
    };
    let mut timers: Vec<_> = tickers.iter().enumerate().map(|(index, ticker)| arm(index, ticker.0)).collect();
    let (mut wakeups, mut worst, mut now) = (0, vec![0; tickers.len()], 0);
    while now < 1_000 * MS {
        now = heaps.iter().map(|heap| heap.wake_at()).min().unwrap();
        wakeups += 1;
        heaps.iter().for_each(|heap| heap.expire(now, &mut Vec::new()));
        for (index, timer) in timers.iter_mut().enumerate() {
            assert_eq!(timer.has_fired(), timer.deadline <= now);
            if timer.deadline <= now {
                worst[index] = worst[index].max(now - timer.deadline);
                *timer = arm(index, timer.deadline + tickers[index].1);
            }
        }
    }
    (wakeups, worst)
}

/// A ticker for every 100 µs of `period`.
fn crowd(period: u64) -> Vec<(u64, u64)> {
    (0..period / (100 * US)).map(|index| (period + index * 100 * US, period)).collect()
}

#[test]
fn a_lone_timer_of_any_length_is_on_time() {
    for period in [50 * US, MS, 2 * MS, 2 * MS + 1, 3 * MS, 20 * MS, 500 * MS] {
        assert_eq!(simulate(1, &[(period, period)]).1, [0], "{period}");
    }
}

#[test]
fn a_crowd_shares_wakeups_within_its_slack_on_any_number_of_heaps() {
    for (procs, period) in [(1, 200 * MS), (64, 20 * MS), (2, 8 * MS)] {
        let ((wakeups, worst), slack) = (simulate(procs, &crowd(period)), (period / 8).min(2 * MS));
        assert!(wakeups <= 1_000 * MS / slack + 1, "{wakeups} wake-ups at {period}");
        assert!(worst.iter().all(|&late| late <= slack), "{period}");
    }
}

#[test]
fn short_timers_keep_their_own_slack_in_a_crowd() {
    let tickers = [vec![(230 * US, 200 * US), (4_010 * US, 4 * MS)], crowd(20 * MS)].concat();
    let (wakeups, worst) = simulate(1, &tickers);
    assert!(worst[0] == 0 && worst[1] <= 500 * US, "{worst:?}");
    assert!(wakeups <= 5_001, "the crowd added to the wake-ups: {wakeups}");
}

#[test]
fn a_paused_clock_has_no_slack() {
    let heap = TimerHeap::new(Clock::new(true, true), Netpoller::new(1, 1, true).unwrap());
    let start = heap.clock.now();
    let mut timers = [100, 101].map(|wait| Timer::new(heap.clone(), start + wait * MS));
    assert!(timers.iter_mut().all(|timer| !timer.arm()));
    heap.expire(start + 100 * MS, &mut Vec::new());
    assert_eq!(heap.wake_at(), start + 101 * MS);
}

#[test]
fn a_timer_that_is_pushed_back_fires_once_and_in_order() {
    struct Named(u8, Arc<Mutex<Vec<u8>>>);
    impl Wake for Named {
        fn wake(self: Arc<Self>) {
            self.1.lock().unwrap().push(self.0);
        }
    }
    for poll_between in [false, true] {
        let heap = TimerHeap::new(Clock::new(false, false), Netpoller::new(1, 1, true).unwrap());
        let log = Arc::new(Mutex::new(Vec::new()));
        let wakers = [0, 1].map(|name| Waker::from(Arc::new(Named(name, log.clone()))));
        let mut timers = [100 * MS, 105 * MS].map(|deadline| Timer::new(heap.clone(), deadline));
        for (timer, waker) in timers.iter_mut().zip(&wakers) {
            timer.set_wait(Duration::from_millis(100));
            assert!(timer.poll(waker).is_pending());
        }
        let expire = |now| {
            let mut ready = Vec::new();
            heap.expire(now, &mut ready);
            ready.into_iter().for_each(Waker::wake);
            log.lock().unwrap().clone()
        };
        assert!((101..=110).all(|deadline| timers[0].reset(deadline * MS).is_none()));
        assert_eq!(heap.earliest(), 101 * MS, "only the first step went to the heap");
        if poll_between {
            assert_eq!(expire(102 * MS), []);
            assert!(!timers[0].has_fired() && timers[0].poll(&wakers[0]).is_pending());
        }
        assert_eq!(expire(110 * MS), [1, 0]);
        assert_eq!((timers[0].poll(&wakers[0]), heap.len()), (Poll::Ready(Ok(())), 0));
    }
}
