//! Puts blocks in glibc's list of threads, through which `dlopen` initialises a library's static
//! thread-locals and `dlclose` waits for symbol look-ups.
//!
//! glibc's lock for that list is out of reach. But it only ever changes the links next to the head or to a
//! thread that it removes, so the links between two threads that stay for ever are ours. Its walkers go
//! forwards, and see a new node whole or not at all. Nothing could tell us when they have left a node,
//! which is why none is ever unlinked.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::setxid;

/// glibc's `list_t`.
#[repr(C)]
pub(super) struct Node {
    next: AtomicPtr<Node>,
    previous: AtomicPtr<Node>,
}

impl Node {
    fn next(&self) -> &'static Node {
        // SAFETY: callers follow only links to anchors and blocks, which are never freed, or hold the
        // process's only thread.
        unsafe { &*self.next.load(Relaxed) }
    }

    /// Puts the chain from `first` to `last` after this node.
    fn splice(&self, first: &Node, last: &Node) {
        let address = |node: &Node| ptr::from_ref(node).cast_mut();
        let next = self.next();
        first.previous.store(address(self), Relaxed);
        last.next.store(address(next), Relaxed);
        next.previous.store(address(last), Relaxed);
        self.next.store(address(first), Release);
    }
}

struct Chain {
    head: &'static Node,
    first: &'static Node,
    last: &'static Node,
}

static CHAIN: Mutex<Option<Chain>> = Mutex::new(None);

/// Holds the chain still.
pub(crate) struct Frozen(MutexGuard<'static, Option<Chain>>);

pub(crate) fn freeze() -> Frozen {
    Frozen(CHAIN.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Frozen {
    /// `fork` has emptied glibc's list of all but the caller. The blocks live on, so put them back.
    ///
    /// # Safety
    /// The caller is the only thread of a new child, and took `self` before the fork.
    pub(crate) unsafe fn thaw_in_child(self) {
        setxid::forget_other_threads();
        if let Some(chain) = &*self.0 {
            chain.head.splice(chain.first, chain.last);
        }
    }
}

/// Makes two nodes the ends of the chain, if they are neighbours.
///
/// # Safety
/// Both stay for ever in the list whose head is at `head`.
pub(super) unsafe fn anchor(first: *mut Node, last: *mut Node, head: usize) -> bool {
    // SAFETY: the caller's.
    let chain = unsafe { Chain { head: &*ptr::with_exposed_provenance(head), first: &*first, last: &*last } };
    let adjacent = chain.first.next.load(Relaxed) == last && chain.last.previous.load(Relaxed) == first;
    if adjacent {
        *freeze().0 = Some(chain);
    }
    adjacent
}

/// # Safety
/// `node` is in a complete descriptor that is in no list and is never freed.
pub(super) unsafe fn link(node: *mut Node) {
    // SAFETY: the caller's.
    let node = unsafe { &*node };
    freeze().0.as_ref().expect("a template implies anchors").first.splice(node, node);
}
