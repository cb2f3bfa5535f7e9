//! A timer against the thread that expires its heap.

use super::{ShutDown, Timer, TimerHeap};
use crate::{Clock, Netpoller};
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

struct Task;

impl Wake for Task {
    fn wake(self: Arc<Self>) {}
}

/// Runs `owner` on a timer for time 10, while another thread does `other` to its heap. Passes to `check`
/// the timer, what `owner` returned, and how many wakes `other` made.
fn race<R>(
    other: fn(&TimerHeap, &mut Vec<Waker>),
    owner: impl Fn(&mut Option<Timer>, &Waker) -> R + Send + Sync + 'static,
    check: impl Fn(&TimerHeap, R, usize) + Send + Sync + 'static,
) {
    loom::model(move || {
        let heap = TimerHeap::new(Clock::new(false, false), Netpoller::new(1, 1, true).unwrap());
        assert!(heap.is_empty());
        let (task, shared) = (Arc::new(Task), heap.clone());
        let mut timer = Some(Timer::new(heap.clone(), 10));
        let thread = loom::thread::spawn(move || {
            let mut ready = Vec::new();
            other(&shared, &mut ready);
            ready.len()
        });
        let result = owner(&mut timer, &task.clone().into());
        check(&heap, result, thread.join().unwrap());
        drop(timer);
        assert_eq!((Arc::strong_count(&task), heap.len(), heap.earliest()), (1, 0, u64::MAX));
    });
}

fn expire(heap: &TimerHeap, ready: &mut Vec<Waker>) {
    heap.expire(10, ready);
}

fn poll(timer: &mut Option<Timer>, waker: &Waker) -> Poll<Result<(), ShutDown>> {
    timer.as_mut().unwrap().poll(waker)
}

#[test]
fn a_timer_is_ready_or_is_woken() {
    for other in [expire, TimerHeap::shutdown] {
        race(other, poll, |_, poll, wakes| assert_eq!(wakes, usize::from(poll.is_pending())));
    }
}

#[test]
fn a_timer_that_is_cancelled_as_it_fires_leaves_nothing_behind() {
    let poll_and_drop = |timer: &mut _, waker: &_| poll(&mut Option::take(timer), waker);
    race(expire, poll_and_drop, |heap, _, wakes| assert!(heap.is_empty() && wakes <= 1));
}

#[test]
fn a_timer_that_is_reset_as_it_fires_waits_for_its_new_deadline() {
    let poll_and_reset = |timer: &mut Option<Timer>, waker: &_| {
        let _first = poll(timer, waker);
        assert!(timer.as_mut().unwrap().reset(20).is_none());
        poll(timer, waker)
    };
    race(expire, poll_and_reset, |heap, poll, _| assert_eq!((poll, heap.earliest()), (Poll::Pending, 20)));
}

#[test]
fn a_timer_that_is_postponed_as_it_fires_is_armed_or_woken() {
    let postpone = |timer: &mut Option<Timer>, waker: &_| {
        let mut timer = timer.take().unwrap();
        assert!(timer.reset(8).is_none());
        timer.set_wait(std::time::Duration::from_secs(1));
        let _first = timer.poll(waker);
        drop(timer.reset(9));
        assert!(timer.reset(20).is_none());
        assert_eq!(timer.poll(waker), Poll::Pending);
        (timer, waker.clone())
    };
    race(expire, postpone, |heap, (mut timer, waker), wakes| {
        assert!(heap.len() == 1 || wakes == 1);
        assert_eq!((timer.poll(&waker), heap.earliest()), (Poll::Pending, 20));
    });
}
