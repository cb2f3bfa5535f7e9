//! The ends of a channel, and what the bounded and the unbounded kind have in common.

use super::chan::Chan;
use super::error::{SendError, TryRecvError};
use crate::sync::error::opaque_debug;
use crate::wait::blocking_wait;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::task::{Context, Poll};

macro_rules! ends {
    ($kind:literal, $sender:ident, $weak:ident, $receiver:ident) => {
        #[doc = concat!("Sends to ", $kind, " channel. Clone it for more senders.")]
        pub struct $sender<T> {
            pub(super) chan: Arc<Chan<T>>,
        }

        #[doc = concat!("A sender to ", $kind, " channel that does not keep it open.")]
        pub struct $weak<T> {
            chan: Arc<Chan<T>>,
        }

        #[doc = concat!("Receives from ", $kind, " channel.")]
        pub struct $receiver<T> {
            pub(super) chan: Arc<Chan<T>>,
        }

        opaque_debug!($sender<T>, $weak<T>, $receiver<T>);

        impl<T> $sender<T> {
            /// Waits until the receiver has closed or gone. Safe to cancel.
            pub async fn closed(&self) {
                self.chan.closed().await
            }

            /// Whether the receiver has closed or gone.
            pub fn is_closed(&self) -> bool {
                self.chan.room().is_closed()
            }

            /// Whether both send to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.chan, &other.chan)
            }

            /// Makes a sender that does not keep the channel open.
            #[must_use = "this makes a weak sender, and leaves the original as it is"]
            pub fn downgrade(&self) -> $weak<T> {
                $weak::new(&self.chan)
            }

            ends!(@counts strong_count, weak_count);
        }

        impl<T> Clone for $sender<T> {
            fn clone(&self) -> Self {
                self.chan.senders.fetch_add(1, Relaxed);
                Self { chan: self.chan.clone() }
            }
        }

        impl<T> Drop for $sender<T> {
            fn drop(&mut self) {
                self.chan.drop_sender();
            }
        }

        impl<T> $weak<T> {
            fn new(chan: &Arc<Chan<T>>) -> Self {
                chan.weak_senders.fetch_add(1, Relaxed);
                Self { chan: chan.clone() }
            }

            /// Makes a sender, unless the last one has gone.
            pub fn upgrade(&self) -> Option<$sender<T>> {
                let another = |senders: usize| (senders > 0).then(|| senders + 1);
                self.chan.senders.fetch_update(Acquire, Acquire, another).ok()?;
                Some($sender { chan: self.chan.clone() })
            }

            ends!(@counts strong_count, weak_count);
        }

        impl<T> Clone for $weak<T> {
            fn clone(&self) -> Self {
                Self::new(&self.chan)
            }
        }

        impl<T> Drop for $weak<T> {
            fn drop(&mut self) {
                self.chan.weak_senders.fetch_sub(1, Relaxed);
            }
        }

        impl<T> $receiver<T> {
            /// Waits for the next value, or gives `None` once no more can come. Safe to cancel.
            #[inline]
            pub async fn recv(&mut self) -> Option<T> {
                poll_fn(move |cx| self.chan.poll_recv(cx)).await
            }

            /// Waits for a value, then appends up to `limit` of them to `buffer`, and returns how many.
            /// That is 0 only if `limit` is, or no more can come. Safe to cancel.
            pub async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                poll_fn(move |cx| self.chan.poll_recv_many(cx, buffer, limit)).await
            }

            /// Takes the next value if there is one.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.chan.try_recv()
            }

            /// [`recv`](Self::recv) for a goroutine or a thread. Panics inside a future.
            #[track_caller]
            pub fn blocking_recv(&mut self) -> Option<T> {
                blocking_wait(self.recv())
            }

            /// [`recv_many`](Self::recv_many) for a goroutine or a thread. Panics inside a future.
            #[track_caller]
            pub fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                blocking_wait(self.recv_many(buffer, limit))
            }

            /// Polls [`recv`](Self::recv). Only the latest caller is woken.
            #[inline]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                self.chan.poll_recv(cx)
            }

            /// Polls [`recv_many`](Self::recv_many). Only the latest caller is woken.
            pub fn poll_recv_many(&mut self, cx: &mut Context<'_>, buffer: &mut Vec<T>, limit: usize) -> Poll<usize> {
                self.chan.poll_recv_many(cx, buffer, limit)
            }

            /// Makes sending fail from now on. What has been sent can still be received, and so can what
            /// is sent with a permit that was taken earlier.
            pub fn close(&mut self) {
                self.chan.close();
            }

            /// Whether this has been closed, or every sender has gone. Values may be left.
            pub fn is_closed(&self) -> bool {
                self.chan.room().is_closed() || self.sender_strong_count() == 0
            }

            /// Whether no value is waiting.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many values are waiting.
            pub fn len(&self) -> usize {
                self.chan.len()
            }

            ends!(@counts sender_strong_count, sender_weak_count);
        }

        impl<T> Drop for $receiver<T> {
            fn drop(&mut self) {
                self.chan.drop_receiver();
            }
        }
    };
    (@counts $strong:ident, $weak:ident) => {
        /// How many senders keep the channel open.
        pub fn $strong(&self) -> usize {
            self.chan.senders.load(Acquire)
        }

        /// How many weak senders there are.
        pub fn $weak(&self) -> usize {
            self.chan.weak_senders.load(Relaxed)
        }
    };
}

ends!("a bounded", Sender, WeakSender, Receiver);
ends!("an unbounded", UnboundedSender, WeakUnboundedSender, UnboundedReceiver);

/// Creates a channel whose senders never wait. Only memory limits how far its receiver can fall behind.
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let chan = Arc::new(Chan::new(usize::MAX));
    (UnboundedSender { chan: chan.clone() }, UnboundedReceiver { chan })
}

impl<T> UnboundedSender<T> {
    /// Sends `value` at once, or gives it back if the receiver has closed or gone.
    #[inline]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.chan.try_send(value).map_err(|refused| SendError(refused.into_inner()))
    }
}
