//! The engine of a `LocalSet`: Gs that are not `Send`, run by whoever polls the set.

use crate::context::{COARSE_TICK, Core, Locals, Mode};
use crate::shim::{Mutex, lock};
use crate::task::{
    Body, Failure, Home, Join, Kind, Label, Runnable, Slab, UNSTABLE, Watchers, wake_contained,
};
use std::any::Any;
use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::task::Waker;

/// How many Gs one poll of a set runs at most.
const BATCH: usize = 61;

/// The part of a set that wakers reach, from any thread.
#[derive(Default)]
struct Inbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    ready: VecDeque<Runnable>,
    /// Of the task that polls the set.
    waker: Option<Waker>,
}

impl Home for Inbox {
    fn inject(&self, g: Runnable) {
        let mut queue = lock(&self.0);
        queue.ready.push_back(g);
        let waker = queue.waker.take();
        drop(queue);
        waker.into_iter().for_each(wake_contained);
    }
}

impl Inbox {
    fn pop(&self) -> Option<Runnable> {
        lock(&self.0).ready.pop_front()
    }
}

struct Set {
    inbox: Arc<Inbox>,
    slab: Arc<Slab>,
    closed: Cell<bool>,
    watchers: Option<&'static dyn Watchers>,
    stop_on_panic: Cell<bool>,
}

impl Set {
    fn spawn<F: Future<Output: 'static> + 'static>(&self, future: F, label: Label<'_>) -> Join<F::Output> {
        // SAFETY: only `LocalSet` runs or cancels this home's Gs, and it cannot leave this thread.
        let (g, join) =
            unsafe { Body::create(&self.slab, coarse_now(), Kind::Future, label, self.watchers, (), future) };
        if self.closed.get() {
            g.fail(Failure::Cancelled)
        } else {
            self.inbox.inject(g)
        }
        join
    }
}

fn coarse_now() -> u32 {
    Locals::get().core().map_or_else(|| (gmp_reactor::nanotime() / COARSE_TICK) as u32, Core::coarse_now)
}

/// A set of Gs that stay on this thread. Dropping it drops them.
pub struct LocalSet(Rc<Set>);

/// Makes a set the current one until it is dropped.
pub struct LocalSetEntered {
    outer: Option<Rc<dyn Any>>,
}

impl Drop for LocalSetEntered {
    fn drop(&mut self) {
        Locals::get().replace_local_set(self.outer.take());
    }
}

impl LocalSet {
    /// An empty set, which asks `watchers` about each new G.
    pub fn new(watchers: Option<&'static dyn Watchers>) -> LocalSet {
        let inbox = Arc::new(Inbox::default());
        let slab = Slab::new(Arc::downgrade(&inbox) as Weak<Inbox>);
        LocalSet(Rc::new(Set { inbox, slab, closed: false.into(), watchers, stop_on_panic: false.into() }))
    }

    /// Whether `tick` is to panic once a G has. It has no effect without `--cfg tokio_unstable`.
    pub fn set_stop_on_panic(&mut self, stop: bool) {
        self.0.stop_on_panic.set(stop);
    }

    #[inline]
    fn is_stopped_by_panic(&self) -> bool {
        UNSTABLE && self.0.stop_on_panic.get() && self.0.slab.has_panicked()
    }

    /// Adds a future to this set.
    pub fn spawn<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
        label: Label<'_>,
    ) -> Join<F::Output> {
        self.0.spawn(future, label)
    }

    /// Adds a future to the current set, or gives it back if there is none.
    pub fn spawn_on_current<F: Future<Output: 'static> + 'static>(
        future: F,
        label: Label<'_>,
    ) -> Result<Join<F::Output>, F> {
        let locals = Locals::get();
        let Some(set) = locals.replace_local_set(None) else { return Err(future) };
        locals.replace_local_set(Some(set.clone()));
        Ok(set.downcast_ref::<Set>().expect("only `enter` sets it").spawn(future, label))
    }

    /// Makes this the current set.
    pub fn enter(&self) -> LocalSetEntered {
        LocalSetEntered { outer: Locals::get().replace_local_set(Some(self.0.clone())) }
    }

    /// Runs `f` as code of this set, which may not give its thread away.
    pub fn confine<R>(&self, f: impl FnOnce() -> R) -> R {
        let locals = Locals::get();
        let _restore = (self.enter(), locals.set_mode(Mode::Confined, locals.is_limited()));
        f()
    }

    /// Runs a batch of Gs, and has `waker` woken when there are more to run.
    pub fn tick(&self, waker: &Waker) {
        let (locals, inbox, now) = (Locals::get(), &self.0.inbox, coarse_now());
        // Cloned first, as a panic there must not lose the Gs in `yielded`.
        let mut waker = Some(waker.clone());
        let restore = (self.enter(), locals.set_mode(Mode::Confined, true), locals.save_budget());
        let mut yielded = Vec::new();
        for g in std::iter::from_fn(|| (!self.is_stopped_by_panic()).then(|| inbox.pop())?).take(BATCH) {
            locals.renew_budget();
            yielded.extend(g.run(|g| g.note_park(locals.take_reason(), now)));
            if locals.is_nudged() {
                break;
            }
        }
        drop(restore);
        let mut queue = lock(&inbox.0);
        queue.ready.extend(yielded);
        let stale =
            if queue.ready.is_empty() { std::mem::replace(&mut queue.waker, waker.take()) } else { None };
        drop(queue);
        drop(stale);
        waker.into_iter().for_each(Waker::wake);
        // The text is tokio's, since programs match on it.
        assert!(
            !self.is_stopped_by_panic(),
            "a spawned task panicked and the LocalSet is configured to shutdown on unhandled panic"
        );
    }

    /// Tells it from other sets and runtimes.
    pub fn id(&self) -> std::num::NonZeroU64 {
        self.0.slab.id()
    }

    /// Whether every G has ended.
    pub fn is_empty(&self) -> bool {
        self.0.slab.tasks() == 0
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        let (set, _entered) = (&self.0, self.enter());
        let locals = Locals::get();
        let _mode =
            (locals.mode() == Mode::Async).then(|| locals.set_mode(Mode::Confined, locals.is_limited()));
        set.closed.set(true);
        let _stale = lock(&set.inbox.0).waker.take();
        let cancel = |g: Runnable| g.fail(Failure::Cancelled);
        set.slab.cancel_all(cancel, || std::iter::from_fn(|| set.inbox.pop()).for_each(cancel), |_| false);
    }
}
