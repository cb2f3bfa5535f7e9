//! Random operations, with cancellation, checked at each step against a plain model.

use crate::probe::Probe;
use gmp::sync::broadcast::error::TryRecvError;
use gmp::sync::{Notify, Semaphore, broadcast, mpsc};
use std::collections::VecDeque;
use std::task::Poll;

struct Dice(u64);

impl Dice {
    fn below(&mut self, n: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % n
    }
}

const STEPS: usize = 400;

fn for_each_seed(run: impl Fn(&mut Dice)) {
    for seed in 0..30 {
        println!("seed {seed}");
        run(&mut Dice(seed));
    }
}

/// A request for permits, and how many of them the model says that it has.
struct Request<'a, T> {
    probe: Probe<'a, T>,
    wants: usize,
    has: usize,
}

/// Shares out what is free among the requests, oldest first. Exactly those that are met must be awake.
fn share<T>(free: &mut usize, requests: &mut [Request<T>]) {
    for request in requests {
        let share = (request.wants - request.has).min(*free);
        request.has += share;
        *free -= share;
        assert_eq!(request.probe.is_woken(), request.has == request.wants);
    }
}

/// Polls a new request, which is met at once or else joins `requests`.
fn ask<'a, T>(
    future: impl Future<Output = T> + 'a,
    wants: usize,
    free: &mut usize,
    requests: &mut Vec<Request<'a, T>>,
) -> Option<T> {
    let mut probe = Probe::new(future);
    let poll = probe.poll();
    assert_eq!(poll.is_ready(), wants <= *free);
    if let Poll::Ready(output) = poll {
        *free -= wants;
        return Some(output);
    }
    requests.push(Request { probe, wants, has: 0 });
    None
}

/// Polls a waiting request again, and removes it if it is met.
fn repoll<T>(requests: &mut Vec<Request<T>>, at: usize) -> Option<T> {
    let poll = requests[at].probe.poll();
    assert_eq!(poll.is_ready(), requests[at].has == requests[at].wants);
    let Poll::Ready(output) = poll else { return None };
    requests.remove(at);
    Some(output)
}

#[test]
fn a_semaphore_serves_in_order_and_loses_no_permit() {
    for_each_seed(|dice| {
        let semaphore = Semaphore::new(5);
        let (mut free, mut requests, mut held) = (5, Vec::new(), Vec::new());
        for _ in 0..STEPS {
            match dice.below(5) {
                0 => {
                    let n = dice.below(5);
                    held.extend(ask(semaphore.acquire_many(n as u32), n, &mut free, &mut requests));
                }
                1 if !held.is_empty() => {
                    free += held.swap_remove(dice.below(held.len())).unwrap().num_permits()
                }
                2 if !requests.is_empty() && dice.below(2) == 0 => {
                    free += requests.remove(dice.below(requests.len())).has;
                }
                3 if !requests.is_empty() => {
                    let at = dice.below(requests.len());
                    held.extend(repoll(&mut requests, at));
                }
                _ => assert_eq!(semaphore.try_acquire().is_ok(), free > 0),
            }
            share(&mut free, &mut requests);
            assert_eq!(semaphore.available_permits(), free);
        }
        drop((requests, held));
        assert_eq!(semaphore.available_permits(), 5);
    });
}

#[test]
fn a_channel_delivers_what_was_sent_and_nothing_that_was_cancelled() {
    for_each_seed(|dice| {
        let capacity = 1 + dice.below(4);
        let (tx, mut rx) = mpsc::channel(capacity);
        let tx = &tx;
        let (mut free, mut requests, mut sent) = (capacity, Vec::new(), VecDeque::new());
        for step in 0..STEPS {
            match dice.below(7) {
                0 | 1 => {
                    let n = dice.below(capacity + 1);
                    let send = async move {
                        match n {
                            0 => tx.send(step).await.unwrap(),
                            _ => tx.reserve_many(n).await.unwrap().for_each(|permit| permit.send(step)),
                        }
                        vec![step; n.max(1)]
                    };
                    sent.extend(ask(send, n.max(1), &mut free, &mut requests).into_iter().flatten());
                }
                2 if !requests.is_empty() => free += requests.remove(dice.below(requests.len())).has,
                3 | 4 if !requests.is_empty() => {
                    let at = dice.below(requests.len());
                    sent.extend(repoll(&mut requests, at).into_iter().flatten());
                }
                5 => {
                    let (limit, mut got) = (1 + dice.below(3), Vec::new());
                    let poll = Probe::new(rx.recv_many(&mut got, limit)).poll();
                    assert_eq!(poll.is_pending(), sent.is_empty());
                    assert_eq!(got, Vec::from_iter(sent.drain(..limit.min(sent.len()))));
                    free += got.len();
                }
                _ => {
                    free += usize::from(!sent.is_empty());
                    assert_eq!(rx.try_recv().ok(), sent.pop_front());
                }
            }
            share(&mut free, &mut requests);
            assert_eq!((tx.capacity(), rx.len()), (free, sent.len()));
        }
    });
}

/// `Notify` uses the wait queue from both ends and from the middle.
#[test]
fn the_wait_queue_keeps_its_order_under_removal_from_anywhere() {
    #[derive(Clone, Copy, PartialEq)]
    enum Served {
        No,
        Oldest,
        Newest,
        All,
    }

    fn serve(how: Served, waiters: &mut [(Probe<()>, Served)], permit: &mut bool) {
        let mut queued = waiters.iter_mut().map(|(_, served)| served).filter(|served| **served == Served::No);
        let next = match how {
            Served::Oldest => queued.next(),
            Served::Newest => queued.next_back(),
            Served::No | Served::All => return,
        };
        next.map_or_else(|| *permit = true, |served| *served = how);
    }

    for_each_seed(|dice| {
        let notify = Notify::new();
        let (mut waiters, mut permit) = (Vec::new(), false);
        for _ in 0..STEPS {
            match dice.below(32) {
                0..12 => {
                    let mut probe = Probe::new(notify.notified());
                    assert_eq!(probe.poll().is_ready(), permit);
                    if !std::mem::take(&mut permit) {
                        waiters.push((probe, Served::No));
                    }
                }
                12..15 => {
                    notify.notify_one();
                    serve(Served::Oldest, &mut waiters, &mut permit);
                }
                15..18 => {
                    notify.notify_last();
                    serve(Served::Newest, &mut waiters, &mut permit);
                }
                18 => {
                    notify.notify_waiters();
                    let queued = waiters.iter_mut().filter(|(_, served)| *served == Served::No);
                    queued.for_each(|(_, served)| *served = Served::All);
                }
                _ if waiters.is_empty() => {}
                19..25 => {
                    let served = waiters.remove(dice.below(waiters.len())).1;
                    serve(served, &mut waiters, &mut permit);
                }
                _ => {
                    let at = dice.below(waiters.len());
                    let ready = waiters[at].0.poll().is_ready();
                    assert_eq!(ready, waiters[at].1 != Served::No);
                    if ready {
                        waiters.remove(at);
                    }
                }
            }
            assert!(waiters.iter().all(|(probe, served)| probe.is_woken() == (*served != Served::No)));
        }
    });
}

#[test]
fn a_broadcast_keeps_just_what_some_receiver_can_still_get() {
    const CAPACITY: usize = 4;
    for_each_seed(|dice| {
        let tx = broadcast::Sender::new(CAPACITY);
        let (mut sent, mut receivers) = (0_usize, Vec::new());
        for _ in 0..STEPS {
            let oldest = sent.saturating_sub(CAPACITY);
            match dice.below(12) {
                0 if receivers.len() < 4 => receivers.push((tx.subscribe(), sent)),
                _ if receivers.is_empty() => assert!(tx.send(sent).is_err()),
                1 => drop(receivers.swap_remove(dice.below(receivers.len()))),
                2..6 => {
                    assert_eq!(tx.send(sent).unwrap(), receivers.len());
                    sent += 1;
                }
                _ => {
                    let at = dice.below(receivers.len());
                    let (rx, next) = &mut receivers[at];
                    let (expected, after) = match *next {
                        next if next < oldest => (Err(TryRecvError::Lagged((oldest - next) as u64)), oldest),
                        next if next == sent => (Err(TryRecvError::Empty), next),
                        next => (Ok(next), next + 1),
                    };
                    assert_eq!(rx.try_recv(), expected);
                    *next = after;
                }
            }
            let behind = receivers.iter().map(|(_, next)| sent - next).max().unwrap_or(0);
            assert_eq!(tx.len(), behind.min(CAPACITY));
        }
    });
}
