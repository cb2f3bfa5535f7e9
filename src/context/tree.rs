//! The tree of contexts.
//!
//! A child owns its parent, so cancellation still passes through a context that nobody else holds.
//! A parent only knows its children, and each takes itself off the list when it is dropped. No two
//! locks are ever held at once, and nothing recurses, however deep the tree.

use super::values::Values;
use super::{Cause, Error};
use crate::sync::Notify;
use crate::time::Instant;
use gmp_lock::Lock;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Weak};

const LIVE: u8 = 0;
const CANCELLED: u8 = 1;
const EXPIRED: u8 = 2;

pub(super) struct Node {
    /// Leaves `LIVE` once, while `children` is locked.
    state: AtomicU8,
    /// No later than the parent's. No timer stands behind it: whoever looks compares it with the clock.
    pub(super) deadline: Option<Instant>,
    pub(super) ended: Notify,
    pub(super) values: Values,
    /// The parent, and this node's key among its children.
    parent: Option<(Arc<Node>, u64)>,
    children: Lock<Children>,
}

#[derive(Default)]
struct Children {
    live: BTreeMap<u64, Weak<Node>>,
    next_key: u64,
    /// What the node was cancelled with, and a later child is too.
    cause: Option<Cause>,
}

impl Node {
    pub(super) fn root() -> Arc<Self> {
        Arc::new(Self::live(None, Values::default(), None))
    }

    fn live(deadline: Option<Instant>, values: Values, parent: Option<(Arc<Node>, u64)>) -> Self {
        Self { state: LIVE.into(), deadline, ended: Notify::new(), values, parent, children: Lock::default() }
    }

    pub(super) fn child(self: &Arc<Self>, deadline: Option<Instant>) -> Arc<Self> {
        self.child_with(deadline, self.values.clone())
    }

    pub(super) fn child_with(self: &Arc<Self>, deadline: Option<Instant>, values: Values) -> Arc<Self> {
        let deadline = deadline.into_iter().chain(self.deadline).min();
        let mut children = self.children.lock();
        let state = self.state.load(Ordering::Relaxed);
        if state != LIVE {
            let mut child = Self::live(deadline, values, None);
            child.state = state.into();
            child.children = Lock::new(Children { cause: children.cause.clone(), ..Children::default() });
            return Arc::new(child);
        }
        let key = children.next_key;
        children.next_key += 1;
        let child = Arc::new(Self::live(deadline, values, Some((self.clone(), key))));
        children.live.insert(key, Arc::downgrade(&child));
        child
    }

    pub(super) fn cause(&self) -> Option<Cause> {
        self.children.lock().cause.clone()
    }

    /// Why this context has ended, if it has.
    pub(super) fn reason(self: &Arc<Self>) -> Option<Error> {
        if self.state.load(Ordering::Acquire) == LIVE && self.deadline.is_some_and(|at| at <= Instant::now())
        {
            self.end(None);
        }
        match self.state.load(Ordering::Acquire) {
            LIVE => None,
            CANCELLED => Some(Error::Cancelled),
            _ => Some(Error::DeadlineExceeded),
        }
    }

    /// Ends this subtree. A node whose deadline has passed has expired; the others are cancelled, for `cause`.
    pub(super) fn end(self: &Arc<Self>, cause: Option<Cause>) {
        let now = Instant::now();
        let (mut to_visit, mut ended) = (vec![(self.clone(), cause)], Vec::new());
        while let Some((node, cause)) = to_visit.pop() {
            let mut children = node.children.lock();
            if node.state.load(Ordering::Relaxed) == LIVE {
                let expired = node.deadline.is_some_and(|at| at <= now);
                node.state.store(if expired { EXPIRED } else { CANCELLED }, Ordering::Release);
                children.cause = cause.as_ref().filter(|_| !expired).cloned();
                ended.push(node.clone());
            }
            // Also below a node that has ended: whoever did that may not have got to them yet.
            to_visit.extend(
                children.live.values().filter_map(|child| Some((child.upgrade()?, children.cause.clone()))),
            );
        }
        // Only now, so that whoever wakes finds the whole subtree ended. A panicking waker strands nobody.
        let panics = ended.iter().filter_map(|node| {
            node.children.lock().live.clear();
            catch_unwind(AssertUnwindSafe(|| node.ended.notify_waiters())).err()
        });
        if let Some(payload) = panics.reduce(|first, _| first) {
            resume_unwind(payload);
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let mut link = self.parent.take();
        while let Some((parent, key)) = link {
            parent.children.lock().live.remove(&key);
            link = Arc::into_inner(parent).and_then(|mut parent| parent.parent.take());
        }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_parent_forgets_children_once_their_subtrees_are_gone() {
        let root = Node::root();
        let kept = root.child(None).child(None);
        for _ in 0..1000 {
            root.child(None).child(None);
        }
        assert_eq!(root.children.lock().live.len(), 1);
        drop(kept);
        assert_eq!(root.children.lock().live.len(), 0);
        assert_eq!((Arc::strong_count(&root), Arc::weak_count(&root)), (1, 0));
    }
}
