//! The ring, a P's whole queue, hand-off, and the closing of the global queue.

use crate::context::PInfo;
use crate::multi::lease::Lease;
use crate::multi::p::ring::{CAPACITY, Ring};
use crate::multi::p::{Loan, Owner, P};
use crate::shim::model::{model, spawn};
use crate::task::{Runnable, SharedQueue};
use gmp_reactor::{Clock, Netpoller, TimerHeap};
use loom::cell::Cell;
use std::iter::from_fn;
use std::ptr::{self, NonNull};
use std::sync::{Arc, LazyLock};

/// Queues never look inside a G, so a number will do.
fn g(number: usize) -> Runnable {
    // SAFETY: nothing here follows the pointer.
    unsafe { Runnable::from_ptr(NonNull::new(ptr::without_provenance_mut(number)).unwrap()) }
}

fn number(g: Runnable) -> usize {
    g.as_ptr().addr().get()
}

fn p(id: usize) -> Owner {
    static TIMERS: LazyLock<Arc<TimerHeap>> =
        LazyLock::new(|| TimerHeap::new(Clock::new(false, false), Netpoller::new(1, 1, true).unwrap()));
    P::create(id, PInfo::new(TIMERS.clone()))
}

fn take_all(global: &SharedQueue) -> Vec<usize> {
    let mut numbers = Vec::new();
    global.take(usize::MAX, |g| numbers.push(number(g)));
    numbers
}

fn drain(mut p: Owner) -> Vec<usize> {
    let global = SharedQueue::default();
    p.drain(&global);
    take_all(&global)
}

#[track_caller]
fn assert_each_once(parts: impl IntoIterator<Item = Vec<usize>>, count: usize) {
    let mut numbers: Vec<_> = parts.into_iter().flatten().collect();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(1..=count));
}

#[test]
#[expect(clippy::arc_with_non_send_sync, reason = "loom checks each use of the cell")]
fn a_thief_sees_what_the_owner_wrote_before_a_push() {
    model(|| {
        let shared = Arc::new((Ring::<Cell<usize>>::new(), Cell::new(0)));
        let thief = spawn(&shared, |(victim, _)| {
            let own = Ring::new();
            // SAFETY: this thread owns `own`, and the entry outlives it.
            unsafe { (own.steal_from(victim) > 0).then(|| own.pop().unwrap().as_ref().get()) }
        });
        let (ring, cell) = &*shared;
        cell.set(7);
        // SAFETY: this thread owns the ring.
        let kept = unsafe {
            assert!(ring.push(cell.into(), 0));
            ring.pop().map(|entry| entry.as_ref().get())
        };
        assert_eq!(kept.xor(thief.join().unwrap()), Some(7));
    });
}

#[test]
fn the_ring_wraps_round_under_two_thieves() {
    model(|| {
        let mut owner = p(0);
        (1..=CAPACITY).for_each(|number| owner.push(g(number)));
        let thieves = [1, 2].map(|id| {
            spawn(&owner, move |victim| {
                let mut own = p(id);
                own.steal_from(victim);
                from_fn(|| own.pop().map(number)).collect()
            })
        });
        let popped = owner.pop().map(number).into_iter().collect();
        owner.push(g(CAPACITY + 1));
        let stolen = thieves.map(|thief| thief.join().unwrap());
        assert_each_once(stolen.into_iter().chain([popped, drain(owner)]), CAPACITY + 1);
    });
}

#[test]
fn a_rescue_fills_a_ring_that_is_being_stolen_from() {
    model(|| {
        let (mut stalled, mut owner) = (p(0), p(1));
        (1..=CAPACITY).for_each(|number| stalled.push(g(number)));
        (1..=CAPACITY / 2).for_each(|number| owner.push(g(CAPACITY + number)));
        let thief = spawn(&owner, |victim| {
            let mut own = p(2);
            own.steal_from(victim);
            drain(own)
        });
        assert!(owner.rescue(&stalled) > 0);
        assert_each_once([thief.join().unwrap(), drain(owner), drain(stalled)], CAPACITY + CAPACITY / 2);
    });
}

#[test]
fn an_overflow_keeps_its_order_while_a_thief_takes_from_it() {
    const COUNT: usize = 2 * CAPACITY + 1;
    for take in [Owner::relieve, Owner::steal_from] {
        model(move || {
            let (mut owner, mut own, global) = (p(0), p(1), SharedQueue::default());
            (1..=COUNT).for_each(|number| owner.push(g(number)));
            let mut ran: Vec<_> = from_fn(|| owner.pop().map(number)).take(CAPACITY - 1).collect();
            let thief = spawn(&owner, move |victim| {
                take(&mut own, victim);
                own
            });
            owner.refill(&global, 2);
            ran.extend(owner.pop().map(number));
            let stolen = drain(thief.join().unwrap());
            ran.extend(drain(owner));
            assert!(ran.is_sorted());
            assert_each_once([ran, stolen], COUNT);
        });
    }
}

fn lend(mut p: Owner, lease: &Lease, light: bool) -> Loan {
    let terms = p.next_terms(light);
    p.lend(lease, terms)
}

#[test]
fn sysmon_takes_a_p_from_an_m_that_is_spawning_and_waking() {
    for light in [false, true] {
        model(move || {
            let (owner, global, lease) = (p(0), SharedQueue::default(), Arc::new(Lease::default()));
            let watched = Arc::clone(&owner);
            let sysmon = spawn(&lease, move |lease| {
                let tries = [(); 2].map(|()| watched.seize(lease, lease.peek()));
                tries.into_iter().flatten().map(drain).collect::<Vec<_>>()
            });
            let mut loan = Some(lend(owner, &lease, light));
            for g in [1, 2].map(g) {
                let queued = match loan {
                    Some(loan) => loan.put(&lease, g, true),
                    None => Err(g),
                };
                loan = queued.map(|(loan, _)| loan).map_err(|g| global.push(g)).ok();
            }
            let loan = loan.and_then(|loan| loan.announce(&lease, true)?.announce(&lease, false));
            let kept = loan.and_then(|loan| loan.reclaim(&lease)).map(drain);
            let holders: Vec<_> = sysmon.join().unwrap().into_iter().chain(kept).collect();
            assert_eq!(holders.len(), 1);
            assert_each_once(holders.into_iter().chain([take_all(&global)]), 2);
        });
    }
}

#[test]
fn sysmon_takes_a_p_only_from_the_run_that_it_judged() {
    model(|| {
        let (owner, lease) = (p(0), Arc::new(Lease::default()));
        let watched = Arc::clone(&owner);
        let loan = lend(owner, &lease, false);
        let seen = lease.peek();
        let sysmon = spawn(&lease, move |lease| watched.seize(lease, seen).is_some());
        let kept = loan.reclaim(&lease);
        let lost = kept.is_none();
        // An M that has lost its P goes on with another.
        assert!(lend(kept.unwrap_or_else(|| p(1)), &lease, false).reclaim(&lease).is_some());
        assert_eq!(lost, sysmon.join().unwrap());
    });
}

#[test]
fn a_g_that_is_queued_during_shutdown_is_disposed_of_once() {
    model(|| {
        let global = Arc::new(SharedQueue::default());
        let waker = spawn(&global, |global| {
            let mut disposed = Vec::new();
            global.push_or_dispose(g(1), |g| disposed.push(number(g)));
            disposed
        });
        let last = global.take_all(true).into_iter().map(number).collect();
        assert_each_once([last, waker.join().unwrap()], 1);
    });
}
