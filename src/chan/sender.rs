//! The sending end.

use super::select::{Claim, Operation};
use super::state::Chan;
use super::{SendError, TrySendError};
use crate::sync::wait_queue::Ticket;
use crate::wait::blocking_wait;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// The sending end of a channel. Clone it to share it.
pub struct Sender<T> {
    pub(super) chan: Arc<Chan<T>>,
}

impl<T> Sender<T> {
    /// Waits until a receiver or the buffer takes `value`. Fails if the channel is closed first.
    ///
    /// If the future is dropped before the value is taken, nothing is sent and the value is dropped.
    /// It may also be dropped just after: where that matters, use [`send_from`](Self::send_from).
    #[inline]
    pub fn send(&self, value: T) -> SendFuture<'_, T> {
        SendFuture { chan: &self.chan, slot: Some(value), ticket: None }
    }

    /// [`send`](Self::send) for a goroutine or a thread: it has waited by the time that it returns, so
    /// `let _ = tx.blocking_send(value);` sends.
    ///
    /// # Panics
    ///
    /// Inside a future.
    #[inline]
    #[track_caller]
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        blocking_wait(self.send(value))
    }

    /// Like [`send`](Self::send), but the value stays in `slot` unless it is delivered: also if the
    /// channel is closed, the future is dropped, or another arm of a select wins.
    ///
    /// # Panics
    ///
    /// When waited on with an empty slot. In [`chan::select!`](super::select), such an arm is off.
    #[inline]
    pub fn send_from<'a>(&'a self, slot: &'a mut Option<T>) -> SendFromFuture<'a, T> {
        SendFromFuture { chan: &self.chan, slot, ticket: None }
    }

    /// Sends `value` if that takes no waiting.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.chan.try_send(value)
    }
}

/// The future of [`Sender::send`].
#[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
pub struct SendFuture<'a, T> {
    chan: &'a Chan<T>,
    slot: Option<T>,
    ticket: Option<Ticket>,
}

/// The future of [`Sender::send_from`].
#[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
pub struct SendFromFuture<'a, T> {
    chan: &'a Chan<T>,
    slot: &'a mut Option<T>,
    ticket: Option<Ticket>,
}

impl<T> Unpin for SendFuture<'_, T> {}

impl<T> SendFuture<'_, T> {
    #[inline]
    fn slot(&mut self) -> (&mut Option<T>, &mut Option<Ticket>) {
        (&mut self.slot, &mut self.ticket)
    }

    #[inline]
    fn outcome(&mut self) -> Result<(), SendError<T>> {
        self.slot.take().map_or(Ok(()), |value| Err(SendError(value)))
    }
}

impl<T> SendFromFuture<'_, T> {
    #[inline]
    fn slot(&mut self) -> (&mut Option<T>, &mut Option<Ticket>) {
        (self.slot, &mut self.ticket)
    }

    #[inline]
    fn outcome(&mut self) -> Result<(), SendError<()>> {
        self.slot.as_ref().map_or(Ok(()), |_| Err(SendError(())))
    }
}

/// The two futures differ only in who owns the slot.
macro_rules! sending {
    ($future:ident, $unsent:ty) => {
        impl<T> $future<'_, T> {
            /// Leaves the queue. Returns whether it was in it.
            #[inline]
            fn leave(&mut self) -> bool {
                let Some(ticket) = self.ticket.take() else { return false };
                *self.slot().0 = self.chan.withdraw_send(ticket);
                true
            }
        }

        impl<T> Future for $future<'_, T> {
            type Output = Result<(), SendError<$unsent>>;

            #[inline]
            fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
                let (chan, (slot, ticket)) = (self.chan, self.slot());
                chan.poll_send(slot, ticket, cx).map(|()| self.outcome())
            }
        }

        impl<T> Drop for $future<'_, T> {
            #[inline]
            fn drop(&mut self) {
                self.leave();
            }
        }

        impl<T> Operation for $future<'_, T> {
            type Output = Result<(), SendError<$unsent>>;

            fn is_on(&self) -> bool {
                self.slot.is_some() || self.ticket.is_some()
            }

            fn attempt(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Option<Self::Output> {
                // It has a ticket here only if it was polled before it became an arm.
                self.leave();
                if let Some(Err(error)) = self.slot.take().map(|value| self.chan.try_send(value)) {
                    let full = matches!(error, TrySendError::Full(_));
                    *self.slot().0 = Some(error.into_inner());
                    if full {
                        return None;
                    }
                }
                Some(self.outcome())
            }

            fn enlist(mut self: Pin<&mut Self>, claim: Claim, waker: &Waker) -> bool {
                let (chan, (slot, ticket)) = (self.chan, self.slot());
                *ticket = chan.enlist_send(slot, claim, waker);
                ticket.is_some()
            }

            fn fail(mut self: Pin<&mut Self>) -> Option<Self::Output> {
                Some(self.outcome())
            }

            fn withdraw(mut self: Pin<&mut Self>) -> Option<Self::Output> {
                (self.leave() && self.slot.is_none()).then_some(Ok(()))
            }
        }
    };
}

sending!(SendFuture, T);
sending!(SendFromFuture, ());
