//! A fair count of permits: the state of a semaphore, of the locks, and of the room in an `mpsc` channel.

use super::error::error;
use super::shim::AtomicUsize;
use super::wait_queue::{Cancelled, Ticket, WaitQueue};
use gmp_executor::{WaitReason, poll_fair_op};
use gmp_lock::{Gauge, Lock, Wakeups};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Waker};

/// The semaphore has been closed.
#[derive(Debug)]
pub struct AcquireError(());

/// Why permits could not be had at once.
#[derive(Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// The semaphore has been closed.
    Closed,
    /// Too few permits are free.
    NoPermits,
}

error!(AcquireError { _ => "semaphore closed"; });
error!(TryAcquireError { Self::Closed => "semaphore closed"; Self::NoPermits => "no permits available"; });

/// Permits go to the oldest waiter as they come, until it has all that it asked for. So none is free
/// while anyone waits, and nobody can overtake.
pub(super) struct Permits {
    pub(super) free: usize,
    pub(super) closed: bool,
    /// How many permits each waiter still lacks.
    waiters: WaitQueue<usize>,
}

impl Permits {
    pub(super) const fn new(free: usize) -> Permits {
        Permits { free, closed: false, waiters: WaitQueue::new() }
    }

    #[inline]
    pub(super) fn try_take(&mut self, n: usize) -> Result<(), TryAcquireError> {
        if self.closed {
            return Err(TryAcquireError::Closed);
        }
        self.free = self.free.checked_sub(n).ok_or(TryAcquireError::NoPermits)?;
        Ok(())
    }

    #[inline(always)]
    fn poll_take(
        &mut self,
        n: usize,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
        wakeups: &mut Wakeups,
    ) -> Poll<Result<(), AcquireError>> {
        if self.closed {
            if let Some(ticket) = ticket.take() {
                self.cancel(n, ticket, wakeups);
            }
            Poll::Ready(Err(AcquireError(())))
        } else if ticket.is_some() {
            self.waiters.poll(ticket, waker, wakeups).map(|_| Ok(()))
        } else if n <= self.free {
            self.free -= n;
            Poll::Ready(Ok(()))
        } else {
            *ticket = Some(self.enqueue(n, waker));
            Poll::Pending
        }
    }

    /// Takes what is free, and queues for the rest of `n`.
    fn enqueue(&mut self, n: usize, waker: &Waker) -> Ticket {
        let ticket = self.waiters.push(waker, n - self.free);
        self.free = 0;
        ticket
    }

    /// Withdraws a request for `n` permits, and passes on those that it had collected.
    pub(super) fn cancel(&mut self, n: usize, ticket: Ticket, wakeups: &mut Wakeups) {
        let (Cancelled::Queued(lacking) | Cancelled::Served(lacking)) = self.waiters.cancel(ticket, wakeups);
        self.give(n - lacking, wakeups);
    }

    #[inline]
    pub(super) fn give(&mut self, n: usize, wakeups: &mut Wakeups) {
        if self.waiters.is_empty() { self.free += n } else { self.give_to_waiters(n, wakeups) }
    }

    fn give_to_waiters(&mut self, mut n: usize, wakeups: &mut Wakeups) {
        while n > 0 {
            let Some(lacking) = self.waiters.front() else { break };
            let share = n.min(*lacking);
            n -= share;
            *lacking -= share;
            if *lacking == 0 {
                self.waiters.serve_front(wakeups);
            }
        }
        self.free += n;
        debug_assert!(self.free == 0 || self.waiters.is_empty(), "no permit is free while anyone waits");
    }

    pub(super) fn close(&mut self, wakeups: &mut Wakeups) {
        self.closed = true;
        self.waiters.serve_all(wakeups);
    }
}

/// Twice the count of free permits, plus one if they are closed. An unbounded channel's count does not fit, and
/// nobody asks for it.
pub(super) struct PermitGauge(AtomicUsize);

impl PermitGauge {
    pub(super) const fn new(free: usize) -> PermitGauge {
        PermitGauge(AtomicUsize::new(free << 1))
    }

    #[inline]
    pub(super) fn free(&self) -> usize {
        self.0.load(Acquire) >> 1
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.0.load(Acquire) & 1 == 1
    }

    /// Fails as [`Permits::try_take`] would.
    #[inline]
    pub(super) fn check(&self, n: usize) -> Result<(), TryAcquireError> {
        match self.0.load(Acquire) {
            word if word & 1 == 1 => Err(TryAcquireError::Closed),
            word if word >> 1 < n => Err(TryAcquireError::NoPermits),
            _ => Ok(()),
        }
    }
}

impl Gauge<Permits> for PermitGauge {
    #[inline]
    fn show(&self, permits: &Permits) {
        self.0.store(permits.free << 1 | usize::from(permits.closed), Release);
    }
}

impl AsMut<Permits> for Permits {
    #[inline]
    fn as_mut(&mut self) -> &mut Permits {
        self
    }
}

/// Takes `n` of the permits under `lock`, or waits for them, and passes the outcome to `then` in the same
/// critical section. A ticket that is left must go to [`Permits::cancel`], with the same `n`.
///
/// A task that must wait joins the queue even if it is out of budget, so that the order stays that of arrival.
#[inline]
pub(super) fn poll_permits<S: AsMut<Permits>, R>(
    cx: &mut Context<'_>,
    reason: WaitReason,
    lock: &Lock<S, impl Gauge<S>>,
    n: usize,
    ticket: &mut Option<Ticket>,
    then: impl FnOnce(&mut S, Result<(), AcquireError>, &mut Wakeups) -> R,
) -> Poll<R> {
    let queue = |ticket: &mut Option<Ticket>, waker: &Waker| keep_place(lock, n, ticket, waker);
    poll_fair_op(cx, reason, ticket, queue, |ticket, cx| {
        lock.with(|state, wakeups| {
            let taken = state.as_mut().poll_take(n, ticket, cx.waker(), wakeups);
            taken.map(|outcome| then(state, outcome, wakeups))
        })
    })
}

/// For a task that is out of budget: queues a new request that lacks permits, and returns whether it did.
/// It takes none that would complete the request, since the task might never poll it again.
#[cold]
fn keep_place<S: AsMut<Permits>>(
    lock: &Lock<S, impl Gauge<S>>,
    n: usize,
    ticket: &mut Option<Ticket>,
    waker: &Waker,
) -> bool {
    let mut state = lock.lock();
    let permits = state.as_mut();
    let must_wait = ticket.is_none() && n > permits.free && !permits.closed;
    if must_wait {
        *ticket = Some(permits.enqueue(n, waker));
    }
    must_wait
}
