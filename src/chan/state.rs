//! A channel's buffer and its two queues, under one lock.
//!
//! Whoever comes second does the whole exchange: a send puts its value into a waiting receiver's
//! entry, and a receive takes one out of a waiting sender's. So a receiver can be served only while
//! the buffer is empty, and a sender only while it is full.
//!
//! A send keeps its value in a *slot*, an `Option` that is empty afterwards exactly if the value was
//! delivered.

use super::select::Claim;
use super::{RecvError, TryRecvError, TrySendError};
use crate::context::ambient::or_fail;
use crate::sync::buffer::Buffer;
use crate::sync::wait_queue::{Cancelled, Ticket, WaitQueue};
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::{Lock, Wakeups};
use std::sync::atomic::AtomicUsize;
use std::task::{Context, Poll, Waker};

pub(super) struct Chan<T> {
    state: Lock<State<T>>,
    pub(super) capacity: Option<usize>,
    pub(super) senders: AtomicUsize,
    pub(super) receivers: AtomicUsize,
}

struct State<T> {
    buffer: Buffer<T>,
    limit: usize,
    closed: bool,
    senders: WaitQueue<Waiter<T>>,
    receivers: WaitQueue<Waiter<T>>,
}

/// One that is served with its `value` unchanged was served by `close`.
struct Waiter<T> {
    value: Option<T>,
    /// Present if the waiter is an arm of a select.
    claim: Option<Claim>,
}

/// Serves the first waiter that is not an arm of a select which another arm has won.
#[inline(always)]
fn serve<'a, T>(queue: &'a mut WaitQueue<Waiter<T>>, wakeups: &mut Wakeups) -> Option<&'a mut Option<T>> {
    let waiter = queue.serve_first(wakeups, |waiter| waiter.claim.as_ref().is_none_or(Claim::win))?;
    Some(&mut waiter.value)
}

/// Whether the select that has `claim` could serve someone in `queue`. Serves nobody.
fn has_partner<T>(queue: &mut WaitQueue<Waiter<T>>, claim: &Claim, wakeups: &mut Wakeups) -> bool {
    let mut found = false;
    queue.serve_first(wakeups, |waiter| {
        found |= waiter.claim.as_ref().is_none_or(|other| other.is_open_to(claim));
        false
    });
    found
}

impl<T> State<T> {
    #[inline(always)]
    fn send(&mut self, value: T, wakeups: &mut Wakeups) -> Result<(), TrySendError<T>> {
        if self.closed {
            return Err(TrySendError::Closed(value));
        }
        match serve(&mut self.receivers, wakeups) {
            Some(entry) => *entry = Some(value),
            None if self.buffer.len() < self.limit => self.buffer.push(value),
            None => return Err(TrySendError::Full(value)),
        }
        Ok(())
    }

    #[inline(always)]
    fn recv(&mut self, wakeups: &mut Wakeups) -> Result<T, TryRecvError> {
        // Values that were given back may have filled the buffer beyond its limit.
        let admits = self.buffer.len() <= self.limit;
        let offered = if admits { serve(&mut self.senders, wakeups).and_then(Option::take) } else { None };
        let Some(first) = self.buffer.pop_front() else {
            return offered.ok_or(if self.closed { TryRecvError::Closed } else { TryRecvError::Empty });
        };
        match offered {
            Some(offered) => self.buffer.push(offered),
            None => self.buffer.trim(),
        }
        Ok(first)
    }

    fn close(&mut self, wakeups: &mut Wakeups) {
        self.closed = true;
        self.senders.serve_all(wakeups);
        self.receivers.serve_all(wakeups);
    }
}

impl<T> Chan<T> {
    pub(super) fn new(capacity: Option<usize>) -> Self {
        let state = Lock::new(State {
            buffer: Buffer::default(),
            limit: capacity.unwrap_or(usize::MAX),
            closed: false,
            senders: WaitQueue::new(),
            receivers: WaitQueue::new(),
        });
        Chan { state, capacity, senders: AtomicUsize::new(1), receivers: AtomicUsize::new(1) }
    }

    pub(super) fn len(&self) -> usize {
        self.state.lock().buffer.len()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().closed
    }

    pub(super) fn close(&self) {
        self.state.with(State::close);
    }

    pub(super) fn close_and_clear(&self) {
        let unread = self.state.with(|state, wakeups| {
            state.close(wakeups);
            std::mem::take(&mut state.buffer)
        });
        drop(unread);
    }

    #[inline]
    pub(super) fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        self.state.with(|state, wakeups| state.send(value, wakeups))
    }

    #[inline]
    pub(super) fn try_recv(&self) -> Result<T, TryRecvError> {
        self.state.with(State::recv)
    }

    /// Ready once the value is delivered, or back in `slot` because the channel is closed or the wait interrupted.
    #[inline]
    pub(super) fn poll_send(
        &self,
        slot: &mut Option<T>,
        ticket: &mut Option<Ticket>,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        assert!(
            slot.is_some() || ticket.is_some(),
            "nothing to send: the slot is empty, or the send is over"
        );
        let poll = poll_op(cx, WaitReason::ChanSend, |cx| {
            self.state.with(|state, wakeups| {
                let Some(value) = slot.take() else {
                    return state.senders.poll(ticket, cx.waker(), wakeups).map(|entry| *slot = entry.value);
                };
                match state.send(value, wakeups) {
                    Ok(()) => {}
                    Err(TrySendError::Closed(value)) => *slot = Some(value),
                    Err(TrySendError::Full(value)) => {
                        *ticket =
                            Some(state.senders.push(cx.waker(), Waiter { value: Some(value), claim: None }));
                        return Poll::Pending;
                    }
                }
                Poll::Ready(())
            })
        });
        or_fail(poll, cx, WaitReason::ChanSend, |_| {
            ticket.take().into_iter().for_each(|ticket| *slot = self.withdraw_send(ticket));
        })
    }

    #[inline]
    pub(super) fn poll_recv(
        &self,
        ticket: &mut Option<Ticket>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, RecvError>> {
        let poll = poll_op(cx, WaitReason::ChanReceive, |cx| {
            self.state.with(|state, wakeups| {
                if ticket.is_some() {
                    let entry = std::task::ready!(state.receivers.poll(ticket, cx.waker(), wakeups));
                    // Woken by `close`, it may yet find a value that another receive gave back.
                    return Poll::Ready(entry.value.or_else(|| state.buffer.pop_front()).ok_or(RecvError));
                }
                match state.recv(wakeups) {
                    Ok(value) => Poll::Ready(Ok(value)),
                    Err(TryRecvError::Closed) => Poll::Ready(Err(RecvError)),
                    Err(TryRecvError::Empty) => {
                        *ticket = Some(state.receivers.push(cx.waker(), Waiter { value: None, claim: None }));
                        Poll::Pending
                    }
                }
            })
        });
        or_fail(poll, cx, WaitReason::ChanReceive, |_| {
            ticket.take().and_then(|ticket| self.withdraw_recv(ticket)).ok_or(RecvError)
        })
    }

    /// Queues a select's send, unless it has no need to wait.
    pub(super) fn enlist_send(&self, slot: &mut Option<T>, claim: Claim, waker: &Waker) -> Option<Ticket> {
        self.state.with(|state, wakeups| {
            let ready = state.closed
                || state.buffer.len() < state.limit
                || has_partner(&mut state.receivers, &claim, wakeups);
            (!ready).then(|| state.senders.push(waker, Waiter { value: slot.take(), claim: Some(claim) }))
        })
    }

    /// Queues a select's receive, unless it has no need to wait.
    pub(super) fn enlist_recv(&self, claim: Claim, waker: &Waker) -> Option<Ticket> {
        self.state.with(|state, wakeups| {
            let ready =
                state.closed || !state.buffer.is_empty() || has_partner(&mut state.senders, &claim, wakeups);
            (!ready).then(|| state.receivers.push(waker, Waiter { value: None, claim: Some(claim) }))
        })
    }

    /// Ends a send's wait. Returns its value, unless that was delivered.
    #[inline(never)]
    pub(super) fn withdraw_send(&self, ticket: Ticket) -> Option<T> {
        self.state.with(|state, wakeups| value_of(state.senders.cancel(ticket, wakeups)))
    }

    /// Ends a receive's wait. Returns the value that it was handed, if any.
    pub(super) fn withdraw_recv(&self, ticket: Ticket) -> Option<T> {
        self.state.with(|state, wakeups| value_of(state.receivers.cancel(ticket, wakeups)))
    }

    /// Ends a receive's wait. A value that it was handed becomes the next to be received.
    #[inline(never)]
    pub(super) fn cancel_recv(&self, ticket: Ticket) {
        self.state.with(|state, wakeups| {
            let Some(value) = value_of(state.receivers.cancel(ticket, wakeups)) else { return };
            match serve(&mut state.receivers, wakeups) {
                Some(entry) => *entry = Some(value),
                None => state.buffer.push_front(value),
            }
        });
    }
}

fn value_of<T>((Cancelled::Queued(waiter) | Cancelled::Served(waiter)): Cancelled<Waiter<T>>) -> Option<T> {
    waiter.value
}
