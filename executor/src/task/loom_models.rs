//! A G's state word, through real Gs: waking, parking, joining, aborting, and being freed.

use super::Label;
use super::{Body, Failure, Home, Join, Kind, Runnable, Slab};
use crate::shim::model::model;
use crate::shim::{AtomicUsize, Ordering::Relaxed};
use loom::cell::Cell;
use loom::thread;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Wake, Waker};

/// A runtime without queues: whoever wakes a G runs it. So only the state word orders its runs.
struct Inline;

impl Home for Inline {
    fn inject(&self, g: Runnable) {
        let mut again = Some(g);
        while let Some(g) = again {
            again = g.run(|_| {});
        }
    }
}

/// Runs `f` with a slab, and checks that each of its Gs is freed, once.
fn with_slab(f: impl Fn(&Arc<Slab>) + Send + Sync + 'static) {
    model(move || {
        let home = Arc::new(Inline);
        let slab = Slab::new(Arc::downgrade(&home) as Weak<Inline>);
        f(&slab);
        slab.close();
        assert_eq!(Arc::strong_count(&slab), 1, "a G has leaked");
    });
}

fn create<F: Future + 'static>(slab: &Arc<Slab>, future: F) -> (Runnable, Join<F::Output>) {
    // SAFETY: loom's threads share one real thread.
    unsafe { Body::create(slab, 0, Kind::Future, Label::of::<F>(None), None, (), future) }
}

/// Counts its drops in a cell, so that loom also objects to a drop that races with a use.
#[derive(Clone)]
struct Tracked(Rc<Cell<usize>>);

impl Tracked {
    fn new() -> (Tracked, Rc<Cell<usize>>) {
        let drops = Rc::new(Cell::new(0));
        (Tracked(drops.clone()), drops)
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.0.set(self.0.get() + 1);
    }
}

#[derive(Default)]
struct Joiner(AtomicBool);

impl Wake for Joiner {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A G that has parked once, and its waker. Each later poll calls `done`.
fn parked(slab: &Arc<Slab>, mut done: impl FnMut() -> bool + 'static) -> (Join<()>, Waker) {
    let slot = Rc::new(Mutex::new(None));
    let mut first = Some(slot.clone());
    let (g, join) = create(
        slab,
        poll_fn(move |cx| match first.take() {
            Some(slot) => {
                *slot.lock().unwrap() = Some(cx.waker().clone());
                Poll::Pending
            }
            None if done() => Poll::Ready(()),
            None => Poll::Pending,
        }),
    );
    Inline.inject(g);
    (join, slot.lock().unwrap().take().unwrap())
}

#[test]
fn racing_wakes_are_not_lost_and_never_run_a_g_twice_at_once() {
    with_slab(|slab| {
        let (news, polls) = (Rc::new(AtomicUsize::new(0)), Cell::new(0));
        let seen = news.clone();
        let (join, waker) = parked(slab, move || {
            polls.set(polls.get() + 1);
            seen.load(Relaxed) == 2
        });
        let (other_news, other_waker) = (news.clone(), waker.clone());
        let other = thread::spawn(move || {
            other_news.fetch_add(1, Relaxed);
            other_waker.wake();
        });
        news.fetch_add(1, Relaxed);
        waker.wake_by_ref();
        drop(waker);
        other.join().unwrap();
        assert!(join.g().is_finished());
    });
}

#[test]
fn wakers_that_a_g_clones_for_itself_are_all_counted() {
    with_slab(|slab| {
        let threads = Rc::new(Mutex::new(Vec::new()));
        let started = threads.clone();
        let (g, join) = create(
            slab,
            poll_fn(move |cx| {
                let [woken, dropped, kept] = [(); 3].map(|()| cx.waker().clone());
                started.lock().unwrap().push(thread::spawn(move || woken.wake()));
                started.lock().unwrap().push(thread::spawn(move || drop(dropped)));
                drop(kept);
                Poll::Ready(())
            }),
        );
        drop(join);
        Inline.inject(g);
        let threads = std::mem::take(&mut *threads.lock().unwrap());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn a_join_gets_the_output_or_its_latest_waker_is_woken() {
    with_slab(|slab| {
        let (output, drops) = Tracked::new();
        let (g, mut join) = create(slab, async move { drop(output.clone()) });
        let runner = thread::spawn(move || Inline.inject(g));
        let joiners = [(); 2].map(|()| Arc::new(Joiner::default()));
        let ended = joiners.iter().any(|joiner| join.poll(&joiner.clone().into()).is_ready());
        if ended {
            assert_eq!(drops.get(), 2);
        }
        runner.join().unwrap();
        assert!(ended || joiners[1].0.load(SeqCst));
        drop(join);
        assert_eq!(joiners.map(|joiner| Arc::strong_count(&joiner)), [1, 1]);
    });
}

#[test]
fn an_output_is_dropped_once_when_its_handle_goes_as_the_g_ends() {
    for waiting in [false, true] {
        with_slab(move |slab| {
            let ((output, drops), joiner) = (Tracked::new(), Arc::new(Joiner::default()));
            let (g, mut join) = create(slab, async move {
                output.0.set(10);
                output
            });
            if waiting {
                assert!(join.poll(&joiner.clone().into()).is_pending());
            }
            let runner = thread::spawn(move || Inline.inject(g));
            drop(join);
            runner.join().unwrap();
            assert_eq!((drops.get(), Arc::strong_count(&joiner)), (11, 1));
        });
    }
}

#[test]
fn an_abort_or_a_shutdown_ends_a_g_that_is_being_woken() {
    for shut_down in [false, true] {
        with_slab(move |slab| {
            let (owned, drops) = Tracked::new();
            let (mut join, waker) = parked(slab, move || owned.0.get() > 0);
            let waking = thread::spawn(move || waker.wake());
            if shut_down {
                slab.cancel_all(|g| g.fail(Failure::Cancelled), thread::yield_now, |_| false);
            } else {
                join.g().abort();
            }
            waking.join().unwrap();
            assert!(matches!(join.poll(Waker::noop()), Poll::Ready(Err(Failure::Cancelled))));
            assert_eq!(drops.get(), 1);
        });
    }
}

#[test]
fn a_dump_may_walk_the_slab_while_a_g_is_born_and_freed() {
    with_slab(|slab| {
        drop(slab.live());
        let (g, join) = create(slab, async {});
        let (id, walked) = (join.g().id(), slab.clone());
        drop(join);
        let dump = thread::spawn(move || walked.live().iter().all(|g| g.id() == id));
        Inline.inject(g);
        assert!(dump.join().unwrap());
    });
}
