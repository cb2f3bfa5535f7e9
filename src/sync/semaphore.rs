//! A counting semaphore.

use super::permits::{AcquireError, PermitGauge, Permits, TryAcquireError, poll_permits};
use super::wait_queue::Ticket;
use crate::wait::blocking_wait;
use gmp_executor::WaitReason;
use gmp_lock::Lock;
use std::marker::PhantomPinned;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, ptr};

/// Hands out a limited number of permits, first come, first served.
///
/// A request for many permits holds up those behind it, even if they ask for few. Cancelling a request
/// loses its place in the queue, and nothing else.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let connections = gmp::sync::Semaphore::new(1);
/// let permit = connections.acquire().await.unwrap();
/// assert!(connections.try_acquire().is_err());
/// drop(permit);
/// assert_eq!(connections.available_permits(), 1);
/// # }
/// ```
pub struct Semaphore {
    permits: Lock<Permits, PermitGauge>,
}

impl Semaphore {
    /// The most permits that a semaphore can hold.
    pub const MAX_PERMITS: usize = usize::MAX >> 3;

    /// Creates a semaphore with `permits` free.
    ///
    /// # Panics
    ///
    /// If that is more than [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        Self::const_new(permits)
    }

    /// [`new`](Self::new), for a `static`.
    #[track_caller]
    pub const fn const_new(permits: usize) -> Self {
        assert!(permits <= Self::MAX_PERMITS, "a semaphore may not have more than MAX_PERMITS permits");
        Semaphore { permits: Lock::with_gauge(Permits::new(permits), PermitGauge::new(permits)) }
    }

    /// How many permits are free.
    #[inline]
    pub fn available_permits(&self) -> usize {
        self.permits.gauge().free()
    }

    /// Adds `n` permits.
    ///
    /// # Panics
    ///
    /// If `n` and the free permits come to more than [`MAX_PERMITS`](Self::MAX_PERMITS).
    #[inline]
    pub fn add_permits(&self, n: usize) {
        let fits = self.permits.with(|permits, wakeups| {
            let fits = n <= Self::MAX_PERMITS.saturating_sub(permits.free);
            if fits {
                permits.give(n, wakeups);
            }
            fits
        });
        assert!(fits, "number of added permits would overflow MAX_PERMITS");
    }

    /// Removes up to `n` free permits, and returns how many that was.
    pub fn forget_permits(&self, n: usize) -> usize {
        let mut permits = self.permits.lock();
        let forgotten = n.min(permits.free);
        permits.free -= forgotten;
        forgotten
    }

    /// Makes every request fail, those that are waiting too. Permits already given out stay valid.
    pub fn close(&self) {
        self.permits.with(Permits::close);
    }

    /// Whether [`close`](Self::close) has been called.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.permits.gauge().is_closed()
    }

    #[inline(always)]
    pub(super) fn try_take(&self, n: u32) -> Result<(), TryAcquireError> {
        self.permits.gauge().check(n as usize)?;
        self.try_take_under_lock(n)
    }

    fn try_take_under_lock(&self, n: u32) -> Result<(), TryAcquireError> {
        self.permits.lock().try_take(n as usize)
    }

    #[inline]
    fn poll_take(
        &self,
        cx: &mut Context<'_>,
        reason: WaitReason,
        n: u32,
        ticket: &mut Option<Ticket>,
    ) -> Poll<Result<(), AcquireError>> {
        poll_permits(cx, reason, &self.permits, n as usize, ticket, |_, taken, _| taken)
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").field("permits", &self.available_permits()).finish()
    }
}

/// A semaphore, or something that one guards.
pub(super) trait Gate {
    fn semaphore(&self) -> &Semaphore;
}

impl Gate for Semaphore {
    #[inline]
    fn semaphore(&self) -> &Semaphore {
        self
    }
}

/// Waits for `n` permits of `gate`, a reference or an `Arc`. `finish` must see that they go back.
///
/// An `async fn` would be twice the size, in every task that is parked on a lock.
#[inline]
pub(super) fn take<G: Deref<Target: Gate>, R>(
    gate: G,
    n: u32,
    reason: WaitReason,
    finish: impl Fn(Result<G, AcquireError>, u32) -> R,
) -> impl Future<Output = R> {
    Take { request: Request { gate: Some(gate), n, ticket: None }, reason, finish, _pinned: PhantomPinned }
}

pin_project_lite::pin_project! {
    struct Take<R, F> {
        request: R,
        reason: WaitReason,
        finish: F,
        #[pin]
        _pinned: PhantomPinned,
    }
}

struct Request<G: Deref<Target: Gate>> {
    /// None once the request has been answered.
    gate: Option<G>,
    n: u32,
    ticket: Option<Ticket>,
}

impl<G: Deref<Target: Gate>, R, F: Fn(Result<G, AcquireError>, u32) -> R> Future for Take<Request<G>, F> {
    type Output = R;

    /// Always inlined, so that a guard is made where it is used, and not copied there.
    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        const SPENT: &str = "a request for permits was polled after it completed";
        let this = self.project();
        let Request { gate, n, ticket } = this.request;
        let poll = gate.as_ref().expect(SPENT).semaphore().poll_take(cx, *this.reason, *n, ticket);
        poll.map(|taken| (this.finish)(taken.and(Ok(gate.take().expect(SPENT))), *n))
    }
}

impl<G: Deref<Target: Gate>> Drop for Request<G> {
    #[inline]
    fn drop(&mut self) {
        if let (Some(gate), Some(ticket)) = (&self.gate, self.ticket.take()) {
            gate.semaphore()
                .permits
                .with(|permits, wakeups| permits.cancel(self.n as usize, ticket, wakeups));
        }
    }
}

/// Permits of a [`Semaphore`], which go back to it when this is dropped.
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    permits: usize,
}

/// A [`SemaphorePermit`] that keeps its semaphore alive.
#[must_use]
#[clippy::has_significant_drop]
#[derive(Debug)]
pub struct OwnedSemaphorePermit {
    semaphore: Arc<Semaphore>,
    permits: usize,
}

/// The six ways to get one kind of permit, and that permit's methods.
macro_rules! permit {
    (
        $permit:ident $(<$life:lifetime>)?, self: $this:ty, semaphore: $semaphore:ty,
        $one:ident, $many:ident, $try_one:ident, $try_many:ident, $blocking_one:ident, $blocking_many:ident
    ) => {
        impl Semaphore {
            /// Waits for a permit. Fails if the semaphore is closed.
            #[inline]
            #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
            pub fn $one(self: $this) -> impl Future<Output = Result<$permit $(<$life>)?, AcquireError>> {
                self.$many(1)
            }

            /// Waits for `n` permits. Fails if the semaphore is closed.
            #[inline]
            #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
            pub fn $many(self: $this, n: u32) -> impl Future<Output = Result<$permit $(<$life>)?, AcquireError>> {
                take(self, n, WaitReason::Semacquire, |taken, n| {
                    taken.map(|semaphore| $permit { semaphore, permits: n as usize })
                })
            }

            /// Takes a permit if one is free.
            #[inline]
            pub fn $try_one(self: $this) -> Result<$permit $(<$life>)?, TryAcquireError> {
                self.$try_many(1)
            }

            /// Takes `n` permits if that many are free.
            #[inline]
            pub fn $try_many(self: $this, n: u32) -> Result<$permit $(<$life>)?, TryAcquireError> {
                self.try_take(n)?;
                Ok($permit { semaphore: self, permits: n as usize })
            }

            /// Waits for a permit from a goroutine or a thread. Panics inside a future.
            #[track_caller]
            pub fn $blocking_one(self: $this) -> Result<$permit $(<$life>)?, AcquireError> {
                blocking_wait(self.$one())
            }

            /// Waits for `n` permits from a goroutine or a thread. Panics inside a future.
            #[track_caller]
            pub fn $blocking_many(self: $this, n: u32) -> Result<$permit $(<$life>)?, AcquireError> {
                blocking_wait(self.$many(n))
            }
        }

        impl $permit $(<$life>)? {
            /// Keeps the permits from ever going back.
            pub fn forget(mut self) {
                self.permits = 0;
            }

            /// Takes over the permits of `other`.
            ///
            /// # Panics
            ///
            /// If they belong to another semaphore.
            #[track_caller]
            pub fn merge(&mut self, mut other: Self) {
                let same = ptr::eq::<Semaphore>(&*self.semaphore, &*other.semaphore);
                assert!(same, "permits of two different semaphores cannot be merged");
                self.permits = self.permits.checked_add(other.permits).expect("number of permits overflowed");
                other.permits = 0;
            }

            /// Moves `n` of the permits to a new value, if there are that many.
            pub fn split(&mut self, n: usize) -> Option<Self> {
                self.permits = self.permits.checked_sub(n)?;
                Some(Self { semaphore: Clone::clone(&self.semaphore), permits: n })
            }

            /// The semaphore that the permits came from.
            pub fn semaphore(&self) -> &$semaphore {
                &self.semaphore
            }

            /// How many permits this holds.
            pub fn num_permits(&self) -> usize {
                self.permits
            }
        }

        impl Drop for $permit $(<$life>)? {
            #[inline]
            fn drop(&mut self) {
                if self.permits > 0 {
                    self.semaphore.add_permits(self.permits);
                }
            }
        }
    };
}

permit! {
    SemaphorePermit<'_>, self: &Self, semaphore: Semaphore,
    acquire, acquire_many, try_acquire, try_acquire_many, blocking_acquire, blocking_acquire_many
}

permit! {
    OwnedSemaphorePermit, self: Arc<Self>, semaphore: Arc<Semaphore>,
    acquire_owned, acquire_many_owned, try_acquire_owned, try_acquire_many_owned,
    blocking_acquire_owned, blocking_acquire_many_owned
}
