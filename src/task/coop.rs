//! The budget that makes a task yield although everything it asks for is ready.
//!
//! Each time that a task runs it may complete 128 of gmp's operations. After that, or once sysmon has
//! asked it to make way, they return `Pending` and wake it again. That lets the other tasks of its P
//! run, and a `timeout` or `select!` around a busy loop fire. This module lets other futures take part.

use gmp_executor::Charge;
use pin_project_lite::pin_project;
use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub(crate) use gmp_executor::unconstrained as with_unconstrained;

/// Whether the running task may start another operation without yielding.
#[inline]
pub fn has_budget_remaining() -> bool {
    gmp_executor::has_budget()
}

/// Takes one unit of budget, or arranges a yield. The unit is given back unless the caller reports
/// [progress](RestoreOnPending::made_progress).
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    gmp_executor::poll_charge(cx)
        .map(|charge| RestoreOnPending { charge: Some(charge).into(), thread: PhantomData })
}

/// A unit of budget from [`poll_proceed`], which is given back when this is dropped.
#[derive(Debug)]
#[must_use = "dropping this gives the budget back"]
pub struct RestoreOnPending {
    charge: Cell<Option<Charge>>,
    thread: PhantomData<*mut ()>,
}

impl RestoreOnPending {
    /// Keeps the unit spent.
    #[inline]
    pub fn made_progress(&self) {
        self.charge.set(None);
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        self.charge.get().into_iter().for_each(Charge::refund);
    }
}

/// Spends one unit of budget, so it yields only now and then. For loops that compute.
pub async fn consume_budget() {
    poll_fn(|cx| gmp_executor::poll_charge(cx).map(drop)).await;
}

pin_project! {
    /// From [`cooperative`].
    #[derive(Debug)]
    #[must_use = "this does nothing until you add `.await`, or `.wait()` in a goroutine"]
    pub struct Coop<F> {
        #[pin]
        future: F,
    }
}

/// Makes `future` count as one operation.
pub fn cooperative<F: Future>(future: F) -> Coop<F> {
    Coop { future }
}

impl<F: Future> Future for Coop<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let unit = ready!(poll_proceed(cx));
        let output = ready!(self.project().future.poll(cx));
        unit.made_progress();
        Poll::Ready(output)
    }
}

pin_project! {
    /// From [`unconstrained`].
    #[must_use = "this does nothing until you add `.await`, or `.wait()` in a goroutine"]
    pub struct Unconstrained<F> {
        #[pin]
        future: F,
    }
}

/// Exempts `future` from the budget. If it never waits, sysmon treats it as computing.
pub fn unconstrained<F>(future: F) -> Unconstrained<F> {
    Unconstrained { future }
}

impl<F: Future> Future for Unconstrained<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        with_unconstrained(|| self.project().future.poll(cx))
    }
}
