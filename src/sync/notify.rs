//! A wake-up that carries no data.

use super::shim::AtomicUsize;
use super::wait_queue::{Cancelled, Ticket, WaitQueue};
use gmp_executor::WaitReason;
use gmp_lock::{Lock, Wakeups};
use std::fmt;
use std::marker::PhantomPinned;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Waker};

/// Wakes one waiting task, or all of them.
///
/// A [`notify_one`](Self::notify_one) that finds nobody waiting leaves a permit, which lets the next
/// [`notified`](Self::notified) through at once. At most one permit is kept.
///
/// ```
/// # #[gmp::main] async fn main() {
/// static READY: gmp::sync::Notify = gmp::sync::Notify::const_new();
///
/// gmp::spawn(async { READY.notify_one() });
/// READY.notified().await;
/// # }
/// ```
pub struct Notify {
    state: Lock<State>,
    /// Counts the calls of `notify_waiters`. Written only under the lock.
    epoch: AtomicUsize,
}

struct State {
    permit: bool,
    /// An entry served alone records the end that it was taken from, so that it can be passed on.
    waiters: WaitQueue<Option<End>>,
}

#[derive(Clone, Copy)]
enum End {
    Oldest,
    Newest,
}

impl State {
    #[inline(always)]
    fn notify(&mut self, end: End, wakeups: &mut Wakeups) {
        let served = match end {
            _ if self.waiters.is_empty() => None,
            End::Oldest => self.waiters.serve_front(wakeups),
            End::Newest => self.waiters.serve_back(wakeups),
        };
        match served {
            Some(entry) => *entry = Some(end),
            None => self.permit = true,
        }
    }
}

impl Notify {
    /// Creates a `Notify` with no permit.
    pub fn new() -> Notify {
        Notify::const_new()
    }

    /// [`new`](Self::new), for a `static`.
    #[inline]
    pub const fn const_new() -> Notify {
        let state = State { permit: false, waiters: WaitQueue::new() };
        Notify { state: Lock::new(state), epoch: AtomicUsize::new(0) }
    }

    /// Waits for a notification.
    ///
    /// The future sees every [`notify_waiters`](Self::notify_waiters) from now on. It joins the queue for
    /// [`notify_one`](Self::notify_one) when it is first polled or [enabled](Notified::enable). Dropping
    /// it loses that place, and passes on a `notify_one` that it was given but had not returned.
    #[inline]
    pub fn notified(&self) -> Notified<'_> {
        Notified { waiter: Waiter::new(self), _pinned: PhantomPinned }
    }

    /// [`notified`](Self::notified), as a future that borrows nothing.
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        OwnedNotified { waiter: Waiter::new(self), _pinned: PhantomPinned }
    }

    /// Wakes the task that has waited longest, or else leaves a permit.
    #[inline]
    pub fn notify_one(&self) {
        self.state.with(|state, wakeups| state.notify(End::Oldest, wakeups));
    }

    /// Wakes the task that began to wait last, or else leaves a permit.
    pub fn notify_last(&self) {
        self.state.with(|state, wakeups| state.notify(End::Newest, wakeups));
    }

    /// Completes every [`Notified`] that exists, polled or not. Leaves no permit.
    #[inline]
    pub fn notify_waiters(&self) {
        self.state.with(|state, wakeups| {
            self.epoch.store(self.epoch.load(Acquire).wrapping_add(1), Release);
            state.waiters.serve_all(wakeups);
        });
    }
}

impl Default for Notify {
    fn default() -> Notify {
        Notify::new()
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let permit = self.state.lock().permit;
        f.debug_struct("Notify").field("permit", &permit).finish_non_exhaustive()
    }
}

#[derive(Debug)]
struct Waiter<N: Deref<Target = Notify>> {
    notify: N,
    epoch: usize,
    ticket: Option<Ticket>,
    done: bool,
}

impl<N: Deref<Target = Notify>> Waiter<N> {
    #[inline]
    fn new(notify: N) -> Self {
        Waiter { epoch: notify.epoch.load(Acquire), notify, ticket: None, done: false }
    }

    /// Joins the queue if need be, and returns whether the notification has come. With no `waker`, any
    /// earlier one stays in place.
    #[inline]
    fn advance(&mut self, waker: Option<&Waker>) -> bool {
        if self.done {
            return true;
        }
        self.notify.state.with(|state, wakeups| {
            self.done = match (&self.ticket, waker) {
                (Some(ticket), None) if state.waiters.is_queued(ticket) => false,
                (Some(_), _) => {
                    state.waiters.poll(&mut self.ticket, waker.unwrap_or(Waker::noop()), wakeups).is_ready()
                }
                (None, _) if self.notify.epoch.load(Acquire) != self.epoch => true,
                (None, _) if std::mem::take(&mut state.permit) => true,
                (None, _) => {
                    self.ticket = Some(state.waiters.push(waker.unwrap_or(Waker::noop()), None));
                    false
                }
            }
        });
        self.done
    }
}

impl<N: Deref<Target = Notify>> Drop for Waiter<N> {
    #[inline]
    fn drop(&mut self) {
        let Some(ticket) = self.ticket.take() else { return };
        self.notify.state.with(|state, wakeups| {
            if let Cancelled::Served(Some(end)) = state.waiters.cancel(ticket, wakeups) {
                state.notify(end, wakeups);
            }
        });
    }
}

macro_rules! notified {
    ($(#[$doc:meta])* $name:ident $(<$life:lifetime>)?, $notify:ty) => {
        pin_project_lite::pin_project! {
            $(#[$doc])*
            ///
            /// Once it has completed, every further poll is ready too.
            #[derive(Debug)]
            #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
            pub struct $name $(<$life>)? {
                waiter: Waiter<$notify>,
                #[pin]
                _pinned: PhantomPinned,
            }
        }

        impl$(<$life>)? $name $(<$life>)? {
            /// Joins the queue for [`Notify::notify_one`] without waiting, so that a condition can be
            /// checked with no notification slipping past. Returns whether the future is already ready.
            pub fn enable(self: Pin<&mut Self>) -> bool {
                self.project().waiter.advance(None)
            }
        }

        impl$(<$life>)? Future for $name $(<$life>)? {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                if self.project().waiter.advance(Some(cx.waker())) {
                    return Poll::Ready(());
                }
                gmp_executor::note_wait(WaitReason::Notify);
                Poll::Pending
            }
        }
    };
}

notified! {
    /// The future of [`Notify::notified`].
    Notified<'a>, &'a Notify
}

notified! {
    /// The future of [`Notify::notified_owned`].
    OwnedNotified, Arc<Notify>
}
