//! The budget that bounds a G whose operations are always ready.

use super::counts::Count;
use super::locals::Locals;
use super::reason::WaitReason;
use crate::task::UNSTABLE;
use std::task::{Context, Poll, Waker};

/// How many operations a G may complete before it must let others run.
const BUDGET: u8 = 128;

/// After this many refusals with no return to the scheduler, the G is evidently running an executor
/// of its own, which would spin for ever. It gets a new budget, and hand-off protects the others.
const MAX_REFUSALS: u16 = 1024;

/// Restores the budget of code that has run other code in its own turn.
pub(crate) struct SavedBudget(u8);

impl Drop for SavedBudget {
    fn drop(&mut self) {
        Locals::get().budget.set(self.0);
    }
}

impl Locals {
    #[inline]
    pub(crate) fn renew_budget(&self) {
        self.budget.set(BUDGET);
        self.refusals.set(0);
    }

    pub(crate) fn save_budget(&self) -> SavedBudget {
        SavedBudget(self.budget.get())
    }

    /// Whether code that can yield unnoticed should do so now.
    #[inline]
    pub(crate) fn should_yield(&self) -> bool {
        self.budget.get() == 0 || self.is_nudged()
    }

    #[inline]
    pub(crate) fn is_nudged(&self) -> bool {
        self.base().is_some_and(|base| base.status().is_nudged())
    }

    /// Charges for an operation that is no future. Returns whether its G should yield first.
    #[inline]
    pub(crate) fn spend(&self) -> bool {
        self.budget.set(self.budget.get().saturating_sub(1));
        self.should_yield()
    }

    /// The code of what the running G is about to wait for.
    #[inline]
    pub(crate) fn take_reason(&self) -> u8 {
        self.reason.take() as u8
    }

    #[inline]
    fn has_budget(&self) -> bool {
        !self.limited.get() || self.budget.get() > 0
    }

    /// For a G that has no budget. Returns whether it must yield instead of starting an operation.
    #[cold]
    fn refuse(&self, cx: &Context<'_>) -> bool {
        self.refusals.set(self.refusals.get() + 1);
        if self.refusals.get() > MAX_REFUSALS {
            self.renew_budget();
            return false;
        }
        cx.waker().wake_by_ref();
        true
    }

    #[inline]
    fn charge(&self) {
        if self.limited.get() {
            if UNSTABLE && self.budget.get() == 1 {
                self.count(Count::SpentBudgets);
            }
            self.budget.set(self.budget.get().saturating_sub(1));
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
    let locals = Locals::get();
    if !locals.has_budget() {
        if queue(state, cx.waker()) {
            locals.reason.set(reason);
            return Poll::Pending;
        }
        if locals.refuse(cx) {
            return Poll::Pending;
        }
    }
    // In advance, which spares an operation that is ready a second look-up.
    locals.charge();
    let poll = f(state, cx);
    if poll.is_pending() {
        // `f` may run code of the user's, and that may park.
        let locals = Locals::get();
        locals.budget.set(locals.budget.get().saturating_add(locals.limited.get().into()));
        locals.reason.set(reason);
    }
    poll
}

/// Records what the running G is about to wait for.
#[inline]
pub fn note_wait(reason: WaitReason) {
    Locals::get().reason.set(reason);
}

/// Whether the running G may start another operation.
#[inline]
pub fn has_budget() -> bool {
    Locals::get().has_budget()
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
            Locals::get().budget.set(before);
        }
    }
}

/// Takes one unit of budget, or yields.
#[inline]
pub fn poll_charge(cx: &Context<'_>) -> Poll<Charge> {
    let locals = Locals::get();
    if !locals.has_budget() && locals.refuse(cx) {
        return Poll::Pending;
    }
    let before = locals.limited.get().then(|| locals.budget.get());
    locals.charge();
    Poll::Ready(Charge { before })
}

/// Runs `f` with no budget.
#[inline]
pub fn unconstrained<R>(f: impl FnOnce() -> R) -> R {
    let locals = Locals::get();
    let _limited = locals.set_mode(locals.mode(), false);
    f()
}
