//! The engine of a `LocalSet`: Gs that are not `Send`, run by whoever polls the set.

use crate::g::body::Body;
use crate::g::join::Join;
use crate::g::slab::{Home, Slab};
use crate::g::waker::wake_contained;
use crate::g::{Failure, Kind, Runnable, Site};
use crate::local::{Local, Mode};
use crate::sched::{COARSE_TICK, Sched};
use crate::shim::{Mutex, lock};
use crate::wait::OuterBudget;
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
        waker.into_iter().for_each(|waker| wake_contained(waker, Local::get()));
    }
}

impl Inbox {
    fn pop(&self) -> Option<Runnable> {
        lock(&self.0).ready.pop_front()
    }
}

pub(crate) struct Set {
    inbox: Arc<Inbox>,
    slab: Arc<Slab>,
    closed: Cell<bool>,
}

impl Set {
    fn spawn<F: Future<Output: 'static> + 'static>(&self, future: F, site: Site) -> Join<F::Output> {
        self.slab.count_tasks(1);
        let slot = self.slab.get(Body::<(), F>::CLASS, coarse_now());
        // SAFETY: only `Pinned` runs or cancels this home's Gs, and it cannot leave this thread.
        let (g, join) = unsafe { Body::create(slot, Kind::Future, site, (), future) };
        if self.closed.get() {
            g.fail(Failure::Cancelled)
        } else {
            self.inbox.inject(g)
        }
        join
    }
}

fn coarse_now() -> u32 {
    Local::get().sched().map_or_else(|| (gmp_reactor::nanotime() / COARSE_TICK) as u32, Sched::coarse_now)
}

/// A set of Gs that stay on this thread. Dropping it drops them.
pub struct Pinned(Rc<Set>);

/// Makes a set the current one until it is dropped.
pub struct PinnedEntered {
    outer: Option<Rc<Set>>,
}

impl Drop for PinnedEntered {
    fn drop(&mut self) {
        Local::get().replace_set(self.outer.take());
    }
}

impl Default for Pinned {
    fn default() -> Pinned {
        let inbox = Arc::new(Inbox::default());
        let slab = Slab::new(Arc::downgrade(&inbox) as Weak<Inbox>);
        Pinned(Rc::new(Set { inbox, slab, closed: false.into() }))
    }
}

impl Pinned {
    /// Adds a future to this set.
    pub fn spawn<F: Future<Output: 'static> + 'static>(&self, future: F, site: Site) -> Join<F::Output> {
        self.0.spawn(future, site)
    }

    /// Adds a future to the current set, or gives it back if there is none.
    pub fn spawn_on_current<F: Future<Output: 'static> + 'static>(
        future: F,
        site: Site,
    ) -> Result<Join<F::Output>, F> {
        let local = Local::get();
        let Some(set) = local.replace_set(None) else { return Err(future) };
        local.replace_set(Some(set.clone()));
        Ok(set.spawn(future, site))
    }

    /// Makes this the current set.
    pub fn enter(&self) -> PinnedEntered {
        PinnedEntered { outer: Local::get().replace_set(Some(self.0.clone())) }
    }

    /// Runs `f` as code of this set, which may not give its thread away.
    pub fn confine<R>(&self, f: impl FnOnce() -> R) -> R {
        let local = Local::get();
        let _restore = (self.enter(), local.set_mode(Mode::Confined, local.limited.get()));
        f()
    }

    /// Runs a batch of Gs, and has `waker` woken when there are more to run.
    pub fn tick(&self, waker: &Waker) {
        let (local, inbox, now) = (Local::get(), &self.0.inbox, coarse_now());
        // Cloned first, as a panic there must not lose the Gs in `yielded`.
        let mut waker = Some(waker.clone());
        let restore = (self.enter(), local.set_mode(Mode::Confined, true), OuterBudget::save(local));
        let mut yielded = Vec::new();
        for g in std::iter::from_fn(|| inbox.pop()).take(BATCH) {
            yielded.extend(g.run(local, now, |_| {}));
            if local.requests().is_nudged() {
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
    }

    /// Tells it from other sets and runtimes.
    pub fn id(&self) -> std::num::NonZeroU64 {
        self.0.slab.id
    }

    /// Whether every G has ended.
    pub fn is_empty(&self) -> bool {
        self.0.slab.tasks() == 0
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let (set, _entered) = (&self.0, self.enter());
        let local = Local::get();
        let _mode =
            (local.mode.get() == Mode::Async).then(|| local.set_mode(Mode::Confined, local.limited.get()));
        set.closed.set(true);
        let _stale = lock(&set.inbox.0).waker.take();
        let cancel = |g: Runnable| g.fail(Failure::Cancelled);
        crate::shutdown::cancel_all(
            &set.slab,
            cancel,
            || std::iter::from_fn(|| set.inbox.pop()).for_each(cancel),
            |_| false,
        );
    }
}
