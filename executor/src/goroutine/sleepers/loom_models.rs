//! Models of the futex table. A lost wake leaves a thread parked, which loom reports as a deadlock.
//!
//! The table has one bucket, so all addresses collide.

use super::table::{Mailbox, Sleeper, Table, Waiter};
use crate::shim::{AtomicUsize, Mutex, Ordering::Relaxed, lock};
use loom::thread::{self, Thread};
use std::sync::Arc;

const ANY: u32 = u32::MAX;

enum Parked {
    Thread(Thread),
    /// One whose flag the model looks at by itself.
    Watched,
    Abandoned,
}

impl Sleeper for Parked {
    fn is_gone(&self) -> bool {
        matches!(self, Parked::Abandoned)
    }
}

struct World {
    table: Table<Parked, 1>,
    words: [AtomicUsize; 2],
    mailbox: Mailbox<Parked>,
}

impl World {
    /// None if the word had changed, and otherwise whether it was woken.
    fn wait(&self, address: usize, gives_up: bool) -> Option<bool> {
        let waiter = Waiter::new(address, ANY, Parked::Thread(thread::current()));
        // SAFETY: this returns once it is woken or withdrawn.
        if !unsafe { self.table.enqueue(&waiter, || self.words[address].load(Relaxed) == 0) } {
            return None;
        }
        if gives_up && self.table.withdraw(&waiter) {
            return Some(false);
        }
        while !waiter.is_woken() {
            thread::park();
        }
        Some(true)
    }

    /// Changes the word, and returns how many it has woken.
    fn wake(&self, address: usize, count: usize) -> usize {
        self.words[address].store(1, Relaxed);
        if !self.table.may_have_parked(address) {
            return 0;
        }
        let woken = self.table.choose(address, ANY, count);
        let count = woken.count;
        woken.for_each(unpark);
        count
    }
}

fn unpark(parked: Parked) {
    if let Parked::Thread(thread) = parked {
        thread.unpark();
    }
}

fn model(f: impl Fn(Arc<World>) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        f(Arc::new(World { table: Table::new(), words: [0.into(), 0.into()], mailbox: Mailbox::default() }))
    });
}

fn spawn<R: 'static>(world: &Arc<World>, f: impl FnOnce(&World) -> R + 'static) -> thread::JoinHandle<R> {
    let world = world.clone();
    thread::spawn(move || f(&world))
}

/// Queues a waiter that stays for as long as the model runs.
fn queue(world: &World, address: usize, sleeper: Parked) -> Box<Waiter<Parked>> {
    let waiter = Box::new(Waiter::new(address, ANY, sleeper));
    // SAFETY: the caller keeps the box until the table is no longer used.
    assert!(unsafe { world.table.enqueue(&waiter, || true) });
    waiter
}

#[test]
fn a_waiter_sees_the_word_or_is_woken() {
    model(|world| {
        let waker = spawn(&world, |world| world.wake(0, 1));
        let waited = world.wait(0, false);
        assert_eq!(waker.join().unwrap(), usize::from(waited.is_some()));
    });
}

#[test]
fn a_wake_is_counted_exactly_if_it_beats_the_timeout() {
    model(|world| {
        let waker = spawn(&world, |world| world.wake(0, 1));
        let waited = world.wait(0, true);
        assert_eq!(waker.join().unwrap(), usize::from(waited == Some(true)));
    });
}

#[test]
fn a_wake_that_one_waiter_has_not_taken_goes_to_the_next() {
    model(|world| {
        let first = Waiter::new(0, ANY, Parked::Watched);
        // SAFETY: it outlives the waker.
        assert!(unsafe { world.table.enqueue(&first, || true) });
        let (other, second) = (queue(&world, 1, Parked::Abandoned), queue(&world, 0, Parked::Watched));
        let waker = spawn(&world, |world| world.wake(0, 1));
        let withdrawn = world.table.withdraw(&first);
        assert_eq!(waker.join().unwrap(), 1);
        assert_eq!((first.is_woken(), second.is_woken(), other.is_woken()), (!withdrawn, withdrawn, false));
    });
}

#[test]
fn addresses_in_one_bucket_keep_their_own_waiters() {
    model(|world| {
        let _gone = queue(&world, 0, Parked::Abandoned);
        let other = spawn(&world, |world| (world.wait(1, true), world.wake(0, 1)));
        let waited = world.wait(0, false);
        assert_eq!(other.join().unwrap(), (Some(false), usize::from(waited.is_some())));
    });
}

#[test]
fn a_thread_on_its_way_to_the_kernel_is_seen_or_sees_the_word() {
    model(|world| {
        // Stands for the kernel's queue, which the thread does not leave before the waker is done.
        let gate = Arc::new(Mutex::new(()));
        let (closed, at_gate) = (lock(&gate), gate.clone());
        let thread = spawn(&world, move |world| {
            world.table.block(0, || (world.words[0].load(Relaxed) == 0, drop(lock(&at_gate))).0)
        });
        world.wake(0, 1);
        let calls_the_kernel = world.table.may_have_blocked(0);
        drop(closed);
        assert!(calls_the_kernel || !thread.join().unwrap());
    });
}

#[test]
fn whatever_is_posted_after_the_relays_last_look_rings_it() {
    model(|world| {
        let waiters = [0, 1].map(|address| queue(&world, address, Parked::Abandoned));
        let post = |address| {
            let relay = thread::current();
            spawn(&world, move |world| {
                if world.mailbox.post(world.table.choose(address, ANY, 1)) {
                    relay.unpark();
                }
            })
        };
        let (posters, mut delivered) = ([post(0), post(1)], 0);
        while delivered < 2 {
            thread::park();
            delivered += world.mailbox.take().count();
        }
        assert!(waiters.iter().all(|waiter| waiter.is_woken()));
        posters.into_iter().for_each(|poster| poster.join().unwrap());
    });
}

#[test]
fn waking_everyone_misses_no_waiter_of_a_changed_word() {
    model(|world| {
        let _other = queue(&world, 1, Parked::Abandoned);
        let relay = spawn(&world, |world| {
            world.words[0].store(1, Relaxed);
            world.table.choose_everyone(&world.mailbox);
            world.mailbox.take().for_each(unpark);
        });
        world.wait(0, false);
        relay.join().unwrap();
    });
}
