//! A channel for a single value.
//!
//! ```
//! # #[gmp::main] async fn main() {
//! let (reply, answer) = gmp::sync::oneshot::channel();
//! gmp::go(move || reply.send(42));
//! assert_eq!(answer.await, Ok(42));
//! # }
//! ```

use super::error::opaque_debug;
use super::shim::AtomicU8;
use crate::context::ambient::or_fail;
use crate::wait::blocking_wait;
use error::{RecvError, TryRecvError};
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::{Gauge, Lock, Wakeups};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Waker, ready};

pub mod error {
    //! Why no value was received.

    use crate::sync::error::error;

    /// The channel closed with no value sent.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct RecvError(pub(super) ());

    /// The error of [`try_recv`](super::Receiver::try_recv).
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum TryRecvError {
        /// No value has been sent yet.
        Empty,
        /// No value will come, or it has already been received.
        Closed,
    }

    error!(RecvError { _ => "channel closed"; });
    error!(TryRecvError { Self::Empty => "channel empty"; Self::Closed => "channel closed"; });
}

struct State<T> {
    value: Option<T>,
    /// Either half has finished with the channel, so `value` will not be set again.
    closed: bool,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

impl<T> State<T> {
    #[inline]
    fn close_sender(&mut self, wakeups: &mut Wakeups) {
        self.closed = true;
        wakeups.wake_slot(&mut self.receiver);
        wakeups.clear_slot(&mut self.sender);
    }

    #[inline]
    fn close_receiver(&mut self, wakeups: &mut Wakeups) {
        self.closed = true;
        wakeups.wake_slot(&mut self.sender);
    }

    #[inline]
    fn take(&mut self) -> Poll<Option<T>> {
        if self.closed { Poll::Ready(self.value.take()) } else { Poll::Pending }
    }
}

/// How far the channel has got.
struct Stage(AtomicU8);

impl Stage {
    const OPEN: u8 = 0;
    /// It is closed, and holds the value or the receiver's waker.
    const CLOSED: u8 = 1;
    /// It is closed, and holds nothing.
    const SPENT: u8 = 2;

    #[inline]
    fn is(&self, stage: u8) -> bool {
        self.0.load(Acquire) == stage
    }
}

impl<T> Gauge<State<T>> for Stage {
    #[inline]
    fn show(&self, state: &State<T>) {
        if state.closed {
            let spent = state.value.is_none() && state.receiver.is_none();
            self.0.store(if spent { Stage::SPENT } else { Stage::CLOSED }, Release);
        }
    }
}

/// Creates a channel for one value.
#[inline]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let state = State { value: None, closed: false, receiver: None, sender: None };
    let state = Arc::new(Lock::with_gauge(state, Stage(AtomicU8::new(Stage::OPEN))));
    (Sender { state: Some(state.clone()) }, Receiver { state: Some(state) })
}

/// Sends the value. Dropping it instead gives the receiver an error.
pub struct Sender<T> {
    /// None only at the end of `send`.
    state: Option<Arc<Lock<State<T>, Stage>>>,
}

impl<T> Sender<T> {
    /// Sends `value` without waiting, or gives it back if the receiver has closed or gone.
    #[inline]
    pub fn send(mut self, value: T) -> Result<(), T> {
        let Some(state) = self.state.take() else { return Err(value) };
        state.with(|state, wakeups| {
            if state.closed {
                return Err(value);
            }
            state.value = Some(value);
            state.close_sender(wakeups);
            Ok(())
        })
    }

    /// Waits until the receiver has closed or gone. Safe to cancel.
    pub async fn closed(&mut self) {
        poll_fn(|cx| self.poll_closed(cx)).await
    }

    /// Whether the receiver has closed or gone.
    pub fn is_closed(&self) -> bool {
        self.state.as_ref().is_none_or(|state| !state.gauge().is(Stage::OPEN))
    }

    /// Polls [`closed`](Self::closed). Only the latest caller is woken.
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(state) = &self.state else { return Poll::Ready(()) };
        poll_op(cx, WaitReason::ChanSend, |cx| {
            state.with(|state, wakeups| {
                if state.closed {
                    return Poll::Ready(());
                }
                wakeups.register(&mut state.sender, cx.waker());
                Poll::Pending
            })
        })
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(state) = self.state.as_ref().filter(|state| !state.gauge().is(Stage::SPENT)) {
            state.with(State::close_sender);
        }
    }
}

/// The future of the value. Awaiting it by `&mut` is safe to cancel.
///
/// # Panics
///
/// If it is polled again after it has given a result.
pub struct Receiver<T> {
    /// None once a result has been given.
    state: Option<Arc<Lock<State<T>, Stage>>>,
}

impl<T> Receiver<T> {
    /// Makes any later `send` fail. A value already sent can still be received.
    pub fn close(&mut self) {
        if let Some(state) = &self.state {
            state.with(State::close_receiver);
        }
    }

    /// Whether this receiver has given its result, and so must not be polled again.
    pub fn is_terminated(&self) -> bool {
        self.state.is_none()
    }

    /// Whether no value is waiting to be received.
    pub fn is_empty(&self) -> bool {
        self.state.as_ref().is_none_or(|state| state.gauge().is(Stage::OPEN) || state.lock().value.is_none())
    }

    /// Takes the value if it has been sent.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let state = self.state.as_ref().ok_or(TryRecvError::Closed)?;
        if state.gauge().is(Stage::OPEN) {
            return Err(TryRecvError::Empty);
        }
        let value = state.lock().value.take();
        self.state = None;
        value.ok_or(TryRecvError::Closed)
    }

    /// Waits for the value from a goroutine or a thread.
    ///
    /// # Panics
    ///
    /// Inside a future.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, RecvError> {
        blocking_wait(self)
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        or_fail(self.poll_uninterrupted(cx), cx, WaitReason::ChanReceive, |_| {
            self.close();
            self.try_recv().map_err(|_| RecvError(()))
        })
    }
}

impl<T> Receiver<T> {
    #[inline]
    pub(crate) fn poll_uninterrupted(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, RecvError>> {
        let Some(state) = &self.state else { panic!("called after complete") };
        let value = ready!(poll_op(cx, WaitReason::ChanReceive, |cx| {
            state.with(|state, wakeups| {
                let value = state.take();
                if value.is_pending() {
                    wakeups.register(&mut state.receiver, cx.waker());
                }
                value
            })
        }));
        self.state = None;
        Poll::Ready(value.ok_or(RecvError(())))
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        let Some(state) = self.state.as_ref().filter(|state| !state.gauge().is(Stage::SPENT)) else { return };
        let _unreceived = state.with(|state, wakeups| {
            state.close_receiver(wakeups);
            wakeups.clear_slot(&mut state.receiver);
            state.value.take()
        });
    }
}

opaque_debug!(Sender<T>, Receiver<T>);
