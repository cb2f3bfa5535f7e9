//! The receiving end.

use super::select::{Claim, Operation};
use super::state::Chan;
use super::{RecvError, TryRecvError};
use crate::Wait;
use crate::sync::wait_queue::Ticket;
use crate::wait::blocking_wait;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// The receiving end of a channel. Clone it to share it: each value goes to one receiver.
///
/// Dropping the last one drops the values that are still buffered.
pub struct Receiver<T> {
    pub(super) chan: Arc<Chan<T>>,
}

impl<T> Receiver<T> {
    /// Waits for the next value. Fails if the channel is closed and empty.
    ///
    /// Safe to cancel: a value that was handed to a dropped future is the next to be received. Only if
    /// other receives were under way meanwhile can it thus arrive after a later one.
    #[inline]
    pub fn recv(&self) -> RecvFuture<'_, T> {
        RecvFuture { chan: &self.chan, ticket: None }
    }

    /// [`recv`](Self::recv) for a goroutine or a thread: it has waited by the time that it returns.
    ///
    /// # Panics
    ///
    /// Inside a future.
    #[inline]
    #[track_caller]
    pub fn blocking_recv(&self) -> Result<T, RecvError> {
        blocking_wait(self.recv())
    }

    /// Receives a value if that takes no waiting.
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.chan.try_recv()
    }

    /// Go's `range`: [waits](Wait::wait) for each value, until the channel is closed and empty.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// The values as a `futures::Stream`, which ends when the channel is closed and empty.
    pub fn into_stream(self) -> RecvStream<T> {
        RecvStream { receiver: self, ticket: None }
    }
}

/// The future of [`Receiver::recv`].
#[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
pub struct RecvFuture<'a, T> {
    chan: &'a Chan<T>,
    ticket: Option<Ticket>,
}

impl<T> RecvFuture<'_, T> {
    #[inline]
    fn leave(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.chan.cancel_recv(ticket);
        }
    }
}

impl<T> Future for RecvFuture<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.chan.poll_recv(&mut self.ticket, cx)
    }
}

impl<T> Drop for RecvFuture<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.leave();
    }
}

impl<T> Operation for RecvFuture<'_, T> {
    type Output = Result<T, RecvError>;

    fn attempt(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Option<Self::Output> {
        // It has a ticket here only if it was polled before it became an arm.
        self.leave();
        match self.chan.try_recv() {
            Err(TryRecvError::Empty) => None,
            outcome => Some(outcome.map_err(|_| RecvError)),
        }
    }

    fn enlist(mut self: Pin<&mut Self>, claim: Claim, waker: &Waker) -> bool {
        self.ticket = self.chan.enlist_recv(claim, waker);
        self.ticket.is_some()
    }

    fn fail(self: Pin<&mut Self>) -> Option<Self::Output> {
        Some(Err(RecvError))
    }

    fn withdraw(mut self: Pin<&mut Self>) -> Option<Self::Output> {
        self.chan.withdraw_recv(self.ticket.take()?).map(Ok)
    }
}

/// The stream of [`Receiver::into_stream`]. Dropping it loses no value while there are other receivers.
#[must_use = "streams do nothing unless polled"]
pub struct RecvStream<T> {
    receiver: Receiver<T>,
    ticket: Option<Ticket>,
}

impl<T> futures_core::Stream for RecvStream<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { receiver, ticket } = self.get_mut();
        receiver.chan.poll_recv(ticket, cx).map(Result::ok)
    }
}

impl<T> Drop for RecvStream<T> {
    fn drop(&mut self) {
        drop(RecvFuture { chan: &self.receiver.chan, ticket: self.ticket.take() });
    }
}

/// The iterator of [`Receiver::iter`].
#[must_use = "iterators do nothing unless consumed"]
pub struct Iter<'a, T>(&'a Receiver<T>);

/// Like [`Iter`], but owns its receiver.
#[must_use = "iterators do nothing unless consumed"]
pub struct IntoIter<T>(Receiver<T>);

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.recv().wait().ok()
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.0.iter().next()
    }
}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self)
    }
}
