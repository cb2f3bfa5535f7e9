//! Models of the sleep protocol and of a descriptor's readiness.

use std::sync::Arc;
use std::task::Waker;

use loom::thread;

use super::desc::{Direction, PollDesc};
use super::flag::{READ_CLOSED, READABLE};
use super::sleep::{NEVER, Sleep};
use crate::shim::atomic::AtomicU64;
use crate::shim::atomic::Ordering::Relaxed;

/// Three preemptions unless `LOOM_MAX_PREEMPTIONS` says otherwise: unbounded, three threads take minutes.
fn model(f: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(f);
}

/// Its lock is made on first use, which must come before it is shared.
fn desc() -> PollDesc {
    let desc = PollDesc::default();
    assert!(!desc.has_waiters());
    desc
}

fn spawn<T: Send + Sync + 'static, R: 'static>(
    shared: &Arc<T>,
    f: impl FnOnce(&T) -> R + Send + 'static,
) -> thread::JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || f(&shared))
}

#[test]
fn a_sleep_ends_by_the_earliest_of_racing_timers() {
    model(|| {
        let shared = Arc::new((Sleep::default(), AtomicU64::new(30)));
        let timers = [10, 20].map(|when| {
            spawn(&shared, move |(sleep, earliest)| {
                earliest.fetch_min(when, Relaxed);
                if sleep.would_oversleep(when) {
                    sleep.shorten(when, |alarm| *alarm = when);
                }
            })
        });
        let (sleep, earliest) = &*shared;
        let deadline = sleep.begin(|| earliest.load(Relaxed));
        sleep.shorten(deadline, |alarm| *alarm = deadline);
        timers.into_iter().for_each(|timer| timer.join().unwrap());

        let mut set_for = NEVER;
        sleep.shorten(1, |alarm| set_for = *alarm);
        assert_eq!(set_for, 10);
    });
}

#[test]
fn no_interrupt_is_lost_between_two_sleeps() {
    model(|| {
        let shared = Arc::new((Sleep::default(), AtomicU64::new(0)));
        let interrupters = [(); 2].map(|()| {
            spawn(&shared, |(sleep, work)| {
                work.fetch_add(1, Relaxed);
                sleep.interrupt()
            })
        });
        let (sleep, work) = &*shared;
        sleep.begin(|| NEVER);
        sleep.end();
        let found = work.load(Relaxed);
        let deadline = sleep.begin(|| NEVER);

        let rang = interrupters.map(|thread| thread.join().unwrap()).contains(&true);
        assert!(found == 2 || deadline == 0 || rang);
    });
}

#[test]
fn a_waiter_sees_the_event_or_is_woken() {
    for shut_down in [false, true] {
        model(move || {
            let desc = Arc::new(desc());
            let poller = spawn(&desc, move |desc| {
                let mut ready = Vec::new();
                if shut_down {
                    desc.shut_down(&mut ready)
                } else {
                    desc.deliver(0, READABLE, &mut ready)
                }
                ready.len()
            });
            let slot = desc.poll_slot(Direction::Read, READABLE, Waker::noop());
            let queued = desc.poll_queued(&mut None, READABLE, Waker::noop());
            let waiting = usize::from(slot.is_pending()) + usize::from(queued.is_pending());
            assert_eq!(poller.join().unwrap(), waiting);
        });
    }
}

#[test]
fn clearing_keeps_a_newer_event() {
    model(|| {
        let shared = Arc::new((desc(), AtomicU64::new(0)));
        let (desc, buffered) = &*shared;
        desc.deliver(0, READABLE, &mut Vec::new());
        let poller = spawn(&shared, |(desc, buffered)| {
            buffered.fetch_add(1, Relaxed);
            desc.deliver(0, READABLE, &mut Vec::new());
        });
        let seen = desc.readiness.load();
        let read = buffered.load(Relaxed);
        desc.readiness.clear(seen, READABLE);
        poller.join().unwrap();
        assert!(read == 1 || desc.readiness.load().flags() == READABLE);
    });
}

#[test]
fn a_late_event_leaves_the_next_generation_alone() {
    model(|| {
        let desc = Arc::new(desc());
        let poller = spawn(&desc, |desc| desc.deliver(0, READ_CLOSED, &mut Vec::new()));
        drop(desc.reset(1));
        poller.join().unwrap();
        let seen = desc.readiness.load();
        assert_eq!((seen.generation(), seen.flags()), (1, 0));
    });
}
