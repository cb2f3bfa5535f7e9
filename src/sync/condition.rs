//! Waiting until the state under a lock passes a test, as with a condition variable.

use super::wait_queue::{Ticket, WaitQueue};
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::{Gauge, Lock};
use std::pin::Pin;
use std::task::{Context, Poll};

/// Waits until `check`, which runs under the lock, gives something. Whoever may have changed its answer
/// must call `serve_all` on `queue`.
#[inline]
pub(super) fn until<S, G: Gauge<S>, R, F: FnMut(&mut S) -> Option<R>>(
    lock: &Lock<S, G>,
    reason: WaitReason,
    queue: fn(&mut S) -> &mut WaitQueue<()>,
    check: F,
) -> Until<'_, S, G, F> {
    Until { lock, reason, queue, check, ticket: None }
}

pub(super) struct Until<'a, S, G: Gauge<S>, F> {
    lock: &'a Lock<S, G>,
    reason: WaitReason,
    queue: fn(&mut S) -> &mut WaitQueue<()>,
    check: F,
    ticket: Option<Ticket>,
}

impl<S, G: Gauge<S>, R, F: FnMut(&mut S) -> Option<R> + Unpin> Future for Until<'_, S, G, F> {
    type Output = R;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        let Until { lock, reason, queue, check, ticket } = self.get_mut();
        poll_op(cx, *reason, |cx| {
            lock.with(|state, wakeups| {
                if ticket.is_some() && queue(state).poll(ticket, cx.waker(), wakeups).is_pending() {
                    return Poll::Pending;
                }
                if let Some(output) = check(state) {
                    return Poll::Ready(output);
                }
                *ticket = Some(queue(state).push(cx.waker(), ()));
                Poll::Pending
            })
        })
    }
}

impl<S, G: Gauge<S>, F> Drop for Until<'_, S, G, F> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.lock.with(|state, wakeups| (self.queue)(state).cancel(ticket, wakeups));
        }
    }
}
