//! A list that signal handlers can read.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{iter, ptr};

/// A list that only grows. Reading it takes no lock and allocates nothing.
#[repr(transparent)]
pub(crate) struct Roster<T>(AtomicPtr<Node<T>>);

/// A debugger reads it too.
#[repr(C)]
struct Node<T> {
    value: T,
    next: *const Node<T>,
}

impl<T: Sync> Roster<T> {
    pub(crate) const fn new() -> Self {
        Roster(AtomicPtr::new(ptr::null_mut()))
    }

    pub(crate) fn push(&'static self, value: T) -> &'static T {
        let node = Box::into_raw(Box::new(Node { value, next: ptr::null() }));
        let _ = self.0.fetch_update(Release, Relaxed, |head| {
            // SAFETY: the node is ours until the exchange succeeds.
            unsafe { (*node).next = head };
            Some(node)
        });
        // SAFETY: a published node is never changed or freed.
        unsafe { &(*node).value }
    }

    pub(crate) fn iter(&'static self) -> impl Iterator<Item = &'static T> {
        // SAFETY: a published node is never changed or freed. Every write to the head is a releasing
        // exchange, so acquiring the newest node acquires all older ones.
        let follow = |node: *const Node<T>| unsafe { node.as_ref() };
        iter::successors(follow(self.0.load(Acquire)), move |node| follow(node.next)).map(|node| &node.value)
    }
}
