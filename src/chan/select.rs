//! How [`chan::select!`](crate::chan::select) makes exactly one arm fire.
//!
//! A select goes round three steps:
//!
//! 1. **Attempt** each arm, in random order. No channel knows of the select yet, so an arm that
//!    completes, even an arbitrary future, is the only one.
//! 2. **Enlist** the channel arms in their channels' queues, and park. Their entries share a [`Claim`],
//!    which whoever would serve one must win first. An arm that has become ready meanwhile is not
//!    completed here, which would take two claims at once: the select just does not park.
//! 3. **Withdraw** every entry. If one was served, that arm has fired.

use super::{RecvFuture, SendFromFuture, SendFuture};
use crate::Wait;
use crate::context::ambient::interruption;
use gmp_executor::{WaitReason, choose, poll_op, unconstrained};
use pin_project_lite::pin_project;
use std::future::poll_fn;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};

/// A flag on the stack of a select, raised by whoever serves one of its entries. It publishes
/// nothing: values pass under the channel's lock.
pub struct Claim(NonNull<AtomicBool>);

// SAFETY: it is a shared reference to an atomic.
unsafe impl Send for Claim {}

impl Claim {
    fn flag(&self) -> &AtomicBool {
        // SAFETY: only `Round::enlist` makes a claim, for an entry that the `Round` withdraws, under
        // the lock that our caller holds, before its borrow of the flag ends.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn win(&self) -> bool {
        !self.flag().swap(true, Relaxed)
    }

    /// Whether the select that has `other` could win this one. It cannot meet itself.
    pub(super) fn is_open_to(&self, other: &Claim) -> bool {
        self.0 != other.0 && !self.flag().load(Relaxed)
    }
}

/// What an arm waits for. Other crates cannot name this trait, so they cannot keep a [`Claim`].
pub trait Operation {
    type Output;

    fn is_on(&self) -> bool {
        true
    }

    /// Completes, or else leaves nothing behind that others could complete.
    fn attempt(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Option<Self::Output>;

    /// Returns false if another attempt should be made at once.
    fn enlist(self: Pin<&mut Self>, _: Claim, _: &Waker) -> bool {
        true
    }

    /// The output for a select that is interrupted, if this can fail.
    fn fail(self: Pin<&mut Self>) -> Option<Self::Output> {
        None
    }

    /// Undoes `enlist`, if there was one. Returns the output if the entry was served.
    fn withdraw(self: Pin<&mut Self>) -> Option<Self::Output> {
        None
    }
}

pin_project! {
    /// A future that is no channel operation. It completes only when it is polled.
    pub struct Foreign<F> {
        #[pin]
        future: F,
    }
}

impl<F: Future> Operation for Foreign<F> {
    type Output = F::Output;

    fn attempt(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Option<F::Output> {
        match self.project().future.poll(cx) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }
}

/// Tells channel operations from other futures: their inherent `operation` hides [`AnyFuture`]'s.
pub struct Given<F>(pub F);

/// Makes an arm of any future.
pub trait AnyFuture<F: IntoFuture> {
    /// What the arm waits for.
    fn operation(self) -> Foreign<F::IntoFuture>;
}

impl<F: IntoFuture> AnyFuture<F> for Given<F> {
    fn operation(self) -> Foreign<F::IntoFuture> {
        Foreign { future: self.0.into_future() }
    }
}

macro_rules! channel_operations {
    ($($future:ident),*) => {$(
        impl<'a, T> Given<$future<'a, T>> {
            /// What the arm waits for.
            pub fn operation(self) -> $future<'a, T> {
                self.0
            }
        }
    )*};
}

channel_operations!(SendFuture, SendFromFuture, RecvFuture);

pin_project! {
    /// An arm, with room for its output.
    pub struct Case<O: Operation> {
        #[pin]
        operation: Option<O>,
        output: Option<O::Output>,
    }
}

impl<O: Operation> Case<O> {
    /// With `None`, the arm is off.
    pub fn new(operation: Option<O>) -> Self {
        Case { operation: operation.filter(O::is_on), output: None }
    }

    /// The arm as [`select`] takes it, unless it is off.
    pub fn arm<'a>(self: Pin<&'a mut Self>) -> Option<Pin<&'a mut (dyn Arm + 'a)>> {
        if self.operation.is_some() { Some(self) } else { None }
    }

    /// The output of an arm that has fired. It is off from now on.
    pub fn finish(self: Pin<&mut Self>) -> O::Output {
        let mut this = self.project();
        this.operation.set(None);
        this.output.take().expect("the arm has fired")
    }

    fn step(self: Pin<&mut Self>, step: impl FnOnce(Pin<&mut O>) -> Option<O::Output>) -> bool {
        let this = self.project();
        *this.output = this.operation.as_pin_mut().and_then(step);
        this.output.is_some()
    }
}

/// An [`Operation`] whose type is erased. `attempt`, `fail` and `withdraw` return whether it fired.
pub trait Arm {
    fn attempt(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool;
    fn enlist(self: Pin<&mut Self>, claim: Claim, waker: &Waker) -> bool;
    fn fail(self: Pin<&mut Self>) -> bool;
    fn withdraw(self: Pin<&mut Self>) -> bool;
}

impl<O: Operation> Arm for Case<O> {
    fn attempt(self: Pin<&mut Self>, cx: &mut Context<'_>) -> bool {
        self.step(|operation| operation.attempt(cx))
    }

    fn enlist(self: Pin<&mut Self>, claim: Claim, waker: &Waker) -> bool {
        self.project().operation.as_pin_mut().is_none_or(|operation| operation.enlist(claim, waker))
    }

    fn fail(self: Pin<&mut Self>) -> bool {
        self.step(O::fail)
    }

    fn withdraw(self: Pin<&mut Self>) -> bool {
        self.step(O::withdraw)
    }
}

/// How a select ended.
pub enum Selected {
    /// The arm with this index fired.
    Fired(usize),
    /// No arm was ready, and there is a default.
    NoneReady,
    /// Every arm is off.
    NoneOn,
}

/// An arm's place in the source, and the arm unless it is off.
type Numbered<'a> = (usize, Option<Pin<&'a mut (dyn Arm + 'a)>>);

struct Round<'a, 'arm> {
    arms: &'a mut [Numbered<'arm>],
    claimed: &'a AtomicBool,
    /// How many arms, from the first, may have an entry.
    enlisted: usize,
}

impl Round<'_, '_> {
    /// Shuffles as it goes, so an arm that is ready early saves the rest of the work.
    fn attempt(&mut self, cx: &mut Context<'_>) -> Option<usize> {
        (0..self.arms.len()).find_map(|at| {
            let left = self.arms.len() - at;
            if left > 1 {
                self.arms.swap(at, at + choose(left as u32) as usize);
            }
            let (index, arm) = &mut self.arms[at];
            arm.as_mut()?.as_mut().attempt(cx).then_some(*index)
        })
    }

    /// Fires the first arm that can fail, in the order that `attempt` has left.
    #[cold]
    fn fail(&mut self) -> Option<usize> {
        self.arms.iter_mut().find_map(|(index, arm)| arm.as_mut()?.as_mut().fail().then_some(*index))
    }

    /// Returns whether every arm has to wait.
    fn enlist(&mut self, waker: &Waker) -> bool {
        self.claimed.store(false, Relaxed);
        self.arms.iter_mut().all(|(_, arm)| {
            self.enlisted += 1;
            arm.as_mut().is_none_or(|arm| arm.as_mut().enlist(Claim(self.claimed.into()), waker))
        })
    }

    fn withdraw(&mut self) -> Option<usize> {
        let mut fired = None;
        for (index, arm) in &mut self.arms[..std::mem::take(&mut self.enlisted)] {
            if arm.as_mut().is_some_and(|arm| arm.as_mut().withdraw()) {
                fired = Some(*index);
            }
        }
        fired
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<usize> {
        loop {
            if let Some(index) = self.withdraw().or_else(|| self.attempt(cx)) {
                return Poll::Ready(index);
            }
            if let Some(index) = interruption(cx, WaitReason::Select).and_then(|_| self.fail()) {
                return Poll::Ready(index);
            }
            if self.enlist(cx.waker()) {
                return Poll::Pending;
            }
        }
    }
}

impl Drop for Round<'_, '_> {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// Waits until one of `arms` fires. With a default, gives each one chance instead.
pub fn select(arms: &mut [Numbered<'_>], has_default: bool) -> Selected {
    if arms.iter().all(|(_, arm)| arm.is_none()) {
        // A loop around this must let others run too.
        poll_fn(|cx| poll_op(cx, WaitReason::Select, |_| Poll::Ready(()))).wait();
        return Selected::NoneOn;
    }
    let claimed = AtomicBool::new(false);
    let mut round = Round { arms, claimed: &claimed, enlisted: 0 };
    let mut poll = |cx: &mut Context<'_>| {
        if has_default {
            // An arm that is ready must not look pending for want of budget.
            Poll::Ready(unconstrained(|| round.attempt(cx)).map_or(Selected::NoneReady, Selected::Fired))
        } else {
            round.poll(cx).map(Selected::Fired)
        }
    };
    poll_fn(|cx| poll_op(cx, WaitReason::Select, &mut poll)).wait()
}
