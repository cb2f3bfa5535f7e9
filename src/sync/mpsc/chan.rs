//! The state that the ends of a channel share.

use super::error::{SendError, TryRecvError, TrySendError};
use crate::context::ambient::or_fail;
use crate::sync::buffer::Buffer;
use crate::sync::condition::until;
use crate::sync::permits::{PermitGauge, Permits, TryAcquireError, poll_permits};
use crate::sync::shim::AtomicUsize;
use crate::sync::wait_queue::{Ticket, WaitQueue};
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::{Gauge, Lock, Wakeups};
use std::marker::PhantomPinned;
use std::pin::Pin;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::{Context, Poll, Waker};

pub(super) struct Chan<T> {
    state: Lock<State<T>, Levels>,
    /// `usize::MAX` if the channel is unbounded.
    pub(super) capacity: usize,
    /// Whoever brings it to zero then takes the lock, and wakes the receiver.
    pub(super) senders: AtomicUsize,
    pub(super) weak_senders: AtomicUsize,
}

struct Levels {
    room: PermitGauge,
    len: AtomicUsize,
}

impl<T> Gauge<State<T>> for Levels {
    #[inline]
    fn show(&self, state: &State<T>) {
        // In this order, so that no value is seen before the room that it took.
        self.room.show(&state.room);
        self.len.store(state.buffer.len(), Release);
    }
}

struct State<T> {
    buffer: Buffer<T>,
    /// The capacity that is neither filled nor reserved. The receiver closes it.
    room: Permits,
    receiver: Option<Waker>,
    /// The receiver has been dropped. One that has only closed the channel may still receive.
    abandoned: bool,
    awaiting_close: WaitQueue<()>,
}

impl<T> AsMut<Permits> for State<T> {
    #[inline]
    fn as_mut(&mut self) -> &mut Permits {
        &mut self.room
    }
}

impl<T> State<T> {
    /// Fills room that has been taken.
    #[inline]
    fn push(&mut self, value: T, wakeups: &mut Wakeups) {
        self.buffer.push(value);
        wakeups.wake_slot(&mut self.receiver);
    }

    #[inline]
    fn pop(&mut self, wakeups: &mut Wakeups) -> Option<T> {
        let value = self.buffer.pop_front()?;
        self.vacated(1, wakeups);
        Some(value)
    }

    #[inline]
    fn vacated(&mut self, n: usize, wakeups: &mut Wakeups) {
        self.room.give(n, wakeups);
        self.buffer.trim();
    }

    /// Whether an empty buffer will stay empty. A permit may still be used after `close`.
    #[inline]
    fn is_finished(&self, chan: &Chan<T>) -> bool {
        chan.senders.load(Acquire) == 0 || (self.room.closed && self.room.free == chan.capacity)
    }

    fn wake_if_finished(&mut self, chan: &Chan<T>, wakeups: &mut Wakeups) {
        if self.is_finished(chan) {
            wakeups.wake_slot(&mut self.receiver);
        }
    }

    fn close(&mut self, wakeups: &mut Wakeups) {
        self.room.close(wakeups);
        self.awaiting_close.serve_all(wakeups);
    }
}

/// Sending.
impl<T> Chan<T> {
    /// A channel with one sender.
    pub(super) fn new(capacity: usize) -> Self {
        let state = State {
            buffer: Buffer::default(),
            room: Permits::new(capacity),
            receiver: None,
            abandoned: false,
            awaiting_close: WaitQueue::new(),
        };
        let levels = Levels { room: PermitGauge::new(capacity), len: AtomicUsize::new(0) };
        let (senders, weak_senders) = (AtomicUsize::new(1), AtomicUsize::new(0));
        Chan { state: Lock::with_gauge(state, levels), capacity, senders, weak_senders }
    }

    #[inline]
    pub(super) fn room(&self) -> &PermitGauge {
        &self.state.gauge().room
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.state.gauge().len.load(Acquire)
    }

    #[inline]
    pub(super) fn send(&self, value: T) -> Sending<'_, T> {
        Sending { request: self.reserve(1), value: Some(value), _pinned: PhantomPinned }
    }

    /// Out of line, so that a caller which finds no room pays for none of it.
    #[inline(never)]
    pub(super) fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.state.with(|state, wakeups| match state.room.try_take(1) {
            Ok(()) => {
                state.push(value, wakeups);
                Ok(())
            }
            Err(why) => Err(refused(why, value)),
        })
    }

    /// Takes room for `n` values, each to be used by `send_reserved` or given to `unreserve`.
    #[inline]
    pub(super) fn reserve(&self, n: usize) -> Request<'_, T> {
        Request { chan: self, n, ticket: None }
    }

    #[inline]
    pub(super) fn try_reserve(&self, n: usize) -> Result<(), TryAcquireError> {
        self.room().check(n)?;
        self.state.lock().room.try_take(n)
    }

    #[inline]
    pub(super) fn send_reserved(&self, value: T) {
        let _dropped_outside_the_lock = self.state.with(|state, wakeups| {
            if state.abandoned {
                state.room.give(1, wakeups);
                return Some(value);
            }
            state.push(value, wakeups);
            None
        });
    }

    pub(super) fn unreserve(&self, n: usize) {
        self.state.with(|state, wakeups| {
            state.room.give(n, wakeups);
            state.wake_if_finished(self, wakeups);
        });
    }

    pub(super) async fn closed(&self) {
        let check = |state: &mut State<T>| state.room.closed.then_some(());
        until(&self.state, WaitReason::ChanSend, |state| &mut state.awaiting_close, check).await
    }

    #[inline]
    pub(super) fn drop_sender(&self) {
        if self.senders.fetch_sub(1, AcqRel) == 1 {
            self.state.with(|state, wakeups| wakeups.wake_slot(&mut state.receiver));
        }
    }
}

/// Receiving.
impl<T> Chan<T> {
    /// Waits until `take` finds something in the buffer, or nothing more can come.
    #[inline]
    fn poll_take<R>(
        &self,
        cx: &mut Context<'_>,
        take: impl FnOnce(&mut State<T>, &mut Wakeups) -> Option<R>,
    ) -> Poll<Option<R>> {
        let poll = poll_op(cx, WaitReason::ChanReceive, |cx| {
            self.state.with(|state, wakeups| {
                let taken = take(state, wakeups);
                if taken.is_some() || state.is_finished(self) {
                    return Poll::Ready(taken);
                }
                wakeups.register(&mut state.receiver, cx.waker());
                Poll::Pending
            })
        });
        or_fail(poll, cx, WaitReason::ChanReceive, |_| None)
    }

    #[inline]
    pub(super) fn poll_recv(&self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        self.poll_take(cx, State::pop)
    }

    pub(super) fn poll_recv_many(
        &self,
        cx: &mut Context<'_>,
        into: &mut Vec<T>,
        limit: usize,
    ) -> Poll<usize> {
        let taken = self.poll_take(cx, |state, wakeups| {
            let n = limit.min(state.buffer.len());
            into.extend(state.buffer.drain(..n));
            state.vacated(n, wakeups);
            (n > 0 || limit == 0).then_some(n)
        });
        taken.map(|n| n.unwrap_or(0))
    }

    #[inline]
    pub(super) fn try_recv(&self) -> Result<T, TryRecvError> {
        self.state.with(|state, wakeups| match state.pop(wakeups) {
            Some(value) => Ok(value),
            None if state.is_finished(self) => Err(TryRecvError::Disconnected),
            None => Err(TryRecvError::Empty),
        })
    }

    pub(super) fn close(&self) {
        self.state.with(State::close);
    }

    pub(super) fn drop_receiver(&self) {
        let _unreceived = self.state.with(|state, wakeups| {
            state.close(wakeups);
            state.abandoned = true;
            state.room.give(state.buffer.len(), wakeups);
            wakeups.clear_slot(&mut state.receiver);
            std::mem::take(&mut state.buffer)
        });
    }
}

pub(super) fn refused<T>(why: TryAcquireError, value: T) -> TrySendError<T> {
    match why {
        TryAcquireError::Closed => TrySendError::Closed(value),
        TryAcquireError::NoPermits => TrySendError::Full(value),
    }
}

/// A sender's place in the queue for room.
pub(super) struct Request<'a, T> {
    chan: &'a Chan<T>,
    n: usize,
    ticket: Option<Ticket>,
}

impl<T> Request<'_, T> {
    /// Waits for the room, and passes it to `fill` in the same critical section.
    #[inline]
    fn poll_then(
        &mut self,
        cx: &mut Context<'_>,
        fill: impl FnOnce(&mut State<T>, &mut Wakeups),
    ) -> Poll<Result<(), SendError<()>>> {
        let Request { chan, n, ticket } = self;
        let poll = poll_permits(cx, WaitReason::ChanSend, &chan.state, *n, ticket, |state, room, wakeups| {
            match room {
                Ok(()) => fill(state, wakeups),
                // This request may have held the last of the room.
                Err(_) => state.wake_if_finished(chan, wakeups),
            }
            room.map_err(|_| SendError(()))
        });
        or_fail(poll, cx, WaitReason::ChanSend, |_| {
            self.ticket.take().into_iter().for_each(|ticket| self.cancel(ticket));
            Err(SendError(()))
        })
    }

    #[cold]
    fn cancel(&self, ticket: Ticket) {
        self.chan.state.with(|state, wakeups| {
            state.room.cancel(self.n, ticket, wakeups);
            state.wake_if_finished(self.chan, wakeups);
        });
    }
}

impl<T> Future for Request<'_, T> {
    type Output = Result<(), SendError<()>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_then(cx, |_, _| {})
    }
}

impl<T> Drop for Request<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.cancel(ticket);
        }
    }
}

pin_project_lite::pin_project! {
    /// Not an `async fn`, which would have space for the value twice.
    pub(super) struct Sending<'a, T> {
        request: Request<'a, T>,
        value: Option<T>,
        #[pin]
        _pinned: PhantomPinned,
    }
}

impl<T> Future for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        assert!(this.value.is_some(), "`send` was polled after it completed");
        let mut value = || this.value.take().expect("the value is taken once");
        let sent = this.request.poll_then(cx, |state, wakeups| state.push(value(), wakeups));
        sent.map_err(|_| SendError(value()))
    }
}
