//! One thread of a runtime, as the others see it.

use super::mailbox::Mailbox;
use crate::context::MStatus;
use crate::lanes::Lane;
use crate::task::{Home, Runnable};
use gmp_sys::thread::ThreadState;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

/// A scheduler's use of a thread. It is told the thread's settings as the start hook left them.
pub(crate) type Schedule = Box<dyn FnOnce(Arc<MStatus>, &ThreadState) -> Afterwards + Send>;

/// What a thread is told to do.
pub(crate) enum Order {
    Schedule(Schedule),
    /// Run this goroutine, and nothing else until it ends.
    Locked(Runnable),
    /// Run the jobs that wait here.
    Jobs(Arc<Lane>),
    /// Give back the memory of a past burst.
    Trim,
    Exit,
}

/// The kinds of order that have a limit each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duty {
    Schedule,
    Locked,
    Jobs,
    Trim,
}

impl Order {
    pub(super) fn duty(&self) -> Option<Duty> {
        Some(match self {
            Order::Schedule(_) => Duty::Schedule,
            Order::Locked(_) => Duty::Locked,
            Order::Jobs(_) => Duty::Jobs,
            Order::Trim => Duty::Trim,
            Order::Exit => return None,
        })
    }
}

/// What becomes of a thread that has carried out its order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Afterwards {
    Reuse,
    /// It is not needed, or user code has changed it.
    Exit,
    /// Its thread-locals must outlive it: abandoned frames, or a goroutine's output, may use them.
    Stay,
}

pub(crate) struct Thread {
    status: Arc<MStatus>,
    mailbox: Mailbox<Order>,
    /// It is tied to a goroutine.
    locked: AtomicBool,
    /// Above zero while that is not parked.
    locked_awake: AtomicUsize,
}

impl Thread {
    pub(super) fn new(id: u64) -> Arc<Thread> {
        Arc::new(Thread {
            status: MStatus::new(id),
            mailbox: Mailbox::new(),
            locked: false.into(),
            locked_awake: 0.into(),
        })
    }

    pub(crate) fn status(&self) -> &Arc<MStatus> {
        &self.status
    }

    pub(super) fn mailbox(&self) -> &Mailbox<Order> {
        &self.mailbox
    }

    /// Counts the goroutine of a `Locked` order as awake, before the thread can see that order.
    pub(super) fn expect(&self, order: &Order) {
        if matches!(order, Order::Locked(_)) {
            self.locked_awake.fetch_add(1, SeqCst);
        }
    }

    pub(super) fn post(&self, order: Order) {
        self.expect(&order);
        self.mailbox.post(order);
    }

    pub(super) fn set_locked(&self, locked: bool) {
        self.locked.store(locked, Relaxed);
    }

    pub(super) fn locked_goes_to_sleep(&self) {
        self.status.clear_curg();
        self.locked_awake.fetch_sub(1, SeqCst);
    }

    pub(crate) fn runs_locked(&self) -> bool {
        self.locked_awake.load(SeqCst) > 0
    }

    pub(crate) fn waits_for_locked(&self) -> bool {
        self.locked.load(Relaxed) && !self.runs_locked()
    }
}

/// For the one goroutine that it is tied to.
impl Home for Thread {
    fn inject(&self, g: Runnable) {
        self.post(Order::Locked(g));
    }
}
