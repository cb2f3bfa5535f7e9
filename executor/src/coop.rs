//! The budget that bounds a G whose operations are always ready, and the reasons why Gs wait.

use crate::local::Local;
use std::task::{Context, Poll, Waker};

/// How many operations a G may complete before it must let others run.
pub(crate) const BUDGET: u8 = 128;

/// After this many refusals with no return to the scheduler, the G is evidently running an executor
/// of its own, which would spin for ever. It gets a new budget, and hand-off protects the others.
const MAX_REFUSALS: u16 = 1024;

/// What a parked G waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum WaitReason {
    /// A future that is not gmp's.
    #[default]
    Unknown,
    /// A value from a channel.
    ChanReceive,
    /// Room in a channel.
    ChanSend,
    /// Any arm of a select.
    Select,
    /// A timer.
    Sleep,
    /// The netpoller.
    IoWait,
    /// Permits of a semaphore.
    Semacquire,
    /// A mutex.
    MutexLock,
    /// Shared access to a read-write lock.
    RwLockRead,
    /// Sole access to a read-write lock.
    RwLockWrite,
    /// A notification.
    Notify,
    /// The others at a barrier.
    Barrier,
    /// The members of a wait group.
    WaitGroup,
    /// The end of another G.
    Join,
    /// A signal.
    Signal,
    /// The end of a child process.
    Process,
    /// The cancellation of a context.
    Context,
}

impl WaitReason {
    /// In the order of their codes, with Go's words where Go has the same wait.
    const ALL: [(WaitReason, &str); 17] = [
        (Self::Unknown, "future"),
        (Self::ChanReceive, "chan receive"),
        (Self::ChanSend, "chan send"),
        (Self::Select, "select"),
        (Self::Sleep, "sleep"),
        (Self::IoWait, "IO wait"),
        (Self::Semacquire, "semacquire"),
        (Self::MutexLock, "sync.Mutex.Lock"),
        (Self::RwLockRead, "sync.RWMutex.RLock"),
        (Self::RwLockWrite, "sync.RWMutex.Lock"),
        (Self::Notify, "sync.Notify"),
        (Self::Barrier, "sync.Barrier.Wait"),
        (Self::WaitGroup, "sync.WaitGroup.Wait"),
        (Self::Join, "join"),
        (Self::Signal, "signal"),
        (Self::Process, "child process"),
        (Self::Context, "context"),
    ];

    pub(crate) fn from_code(code: u8) -> WaitReason {
        Self::ALL[usize::from(code)].0
    }

    /// As dumps and traces show it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

const _: () = {
    let mut code = 0;
    while code <= WaitReason::Context as usize {
        assert!(WaitReason::ALL[code].0 as usize == code);
        code += 1;
    }
};

impl Local {
    #[inline]
    fn has_budget(&self) -> bool {
        !self.limited.get() || self.budget.get() > 0
    }

    /// For a G that has no budget. Returns whether it must yield instead of starting an operation.
    #[cold]
    fn refuse(&self, cx: &Context<'_>) -> bool {
        self.refusals.set(self.refusals.get() + 1);
        if self.refusals.get() > MAX_REFUSALS {
            self.budget.set(BUDGET);
            self.refusals.set(0);
            return false;
        }
        cx.waker().wake_by_ref();
        true
    }

    #[inline]
    fn charge(&self) {
        if self.limited.get() {
            self.budget.set(self.budget.get().saturating_sub(1));
            self.refusals.set(0);
        }
    }
}

/// Polls one leaf operation: yields instead if the budget is spent, charges the budget
/// if `f` is ready, and records `reason` if it is not.
#[inline]
pub fn poll_op<T>(
    cx: &mut Context<'_>,
    reason: WaitReason,
    f: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    poll_fair_op(cx, reason, &mut (), |(), _| false, |(), cx| f(cx))
}

/// [`poll_op`] for an operation whose waiters are served in the order of their arrival.
///
/// A G that would have to yield first tries `queue`, which returns whether it has made the G a waiter.
/// If so the G keeps its place, and sleeps until it is served. Both closures work on `state`.
#[inline]
pub fn poll_fair_op<S, T>(
    cx: &mut Context<'_>,
    reason: WaitReason,
    state: &mut S,
    queue: impl FnOnce(&mut S, &Waker) -> bool,
    f: impl FnOnce(&mut S, &mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let local = Local::get();
    if !local.has_budget() {
        if queue(state, cx.waker()) {
            local.reason.set(reason);
            return Poll::Pending;
        }
        if local.refuse(cx) {
            return Poll::Pending;
        }
    }
    let poll = f(state, cx);
    // `f` may run code of the user's, and that may park.
    let local = Local::get();
    if poll.is_ready() {
        local.charge();
    } else {
        local.reason.set(reason);
    }
    poll
}

/// Records what the running G is about to wait for.
#[inline]
pub fn note_wait(reason: WaitReason) {
    Local::get().reason.set(reason);
}

/// Whether the running G may start another operation.
#[inline]
pub fn has_budget() -> bool {
    Local::get().has_budget()
}

/// One unit of budget, taken in advance.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    before: Option<u8>,
}

impl Charge {
    /// Gives back the unit, and whatever was spent since.
    pub fn refund(self) {
        if let Some(before) = self.before {
            Local::get().budget.set(before);
        }
    }
}

/// Takes one unit of budget, or yields.
#[inline]
pub fn poll_charge(cx: &Context<'_>) -> Poll<Charge> {
    let local = Local::get();
    if !local.has_budget() && local.refuse(cx) {
        return Poll::Pending;
    }
    let before = local.limited.get().then(|| local.budget.get());
    local.charge();
    Poll::Ready(Charge { before })
}

/// Runs `f` with no budget.
#[inline]
pub fn unconstrained<R>(f: impl FnOnce() -> R) -> R {
    let local = Local::get();
    let _limited = local.set_mode(local.mode.get(), false);
    f()
}
