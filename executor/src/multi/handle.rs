//! One of this scheduler's Ms, as the other threads see it.

use super::lease::Lease;
use crate::context::MStatus;
use crate::lanes::Lane;
use crate::shim::{Mutex, lock};
use crate::task::Counter;
use crate::threads::Mailbox;
use crossbeam_utils::CachePadded;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What an idle M is told to do. `P` is the right to use a P.
pub(super) enum Order<P> {
    Schedule {
        p: P,
        spinning: bool,
    },
    /// Run the Gs that wait here.
    Lane(Arc<Lane>),
    /// Give the thread back.
    Leave,
}

/// An M's place in a lane.
#[derive(Clone)]
pub(super) struct Post {
    pub(super) lane: Arc<Lane>,
    /// When sysmon put it there, if it is still in the run that lost its P.
    pub(super) caught_at: Option<u64>,
}

pub(super) struct Handle<P> {
    status: Arc<MStatus>,
    lease: CachePadded<Lease>,
    mailbox: Mailbox<Order<P>>,
    post: Mutex<Option<Post>>,
    /// Only the M writes these two.
    spinning: AtomicBool,
    /// Whether it keeps a P that it is given. See `m/stand_in.rs`.
    regular: AtomicBool,
    /// How often it has run out of work or lost its P.
    stops: Counter,
}

impl<P> PartialEq for Handle<P> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<P> Handle<P> {
    pub(super) fn new(status: Arc<MStatus>) -> Arc<Self> {
        let (lease, post, spinning, regular, stops) = Default::default();
        Arc::new(Handle { status, lease, mailbox: Mailbox::new(), post, spinning, regular, stops })
    }

    pub(super) fn status(&self) -> &MStatus {
        &self.status
    }

    #[inline]
    pub(super) fn lease(&self) -> &Lease {
        &self.lease
    }

    pub(super) fn mailbox(&self) -> &Mailbox<Order<P>> {
        &self.mailbox
    }

    /// Sysmon seizes the M's P in here, so an M that finds its P gone finds its new post too.
    pub(super) fn with_post<R>(&self, f: impl FnOnce(&mut Option<Post>) -> R) -> R {
        f(&mut lock(&self.post))
    }

    #[inline]
    pub(super) fn is_spinning(&self) -> bool {
        self.spinning.load(Relaxed)
    }

    /// Returns what it was.
    #[inline]
    pub(super) fn set_spinning(&self, spinning: bool) -> bool {
        let before = self.is_spinning();
        self.spinning.store(spinning, Relaxed);
        before
    }

    #[inline]
    pub(super) fn is_regular(&self) -> bool {
        self.regular.load(Relaxed)
    }

    pub(super) fn make_regular(&self) {
        self.regular.store(true, Relaxed);
    }

    pub(super) fn count_stop(&self) {
        self.stops.add(1);
    }

    /// Stays the same for as long as it is in one run.
    pub(super) fn progress(&self) -> u64 {
        self.status.runs() + self.stops.get()
    }
}
