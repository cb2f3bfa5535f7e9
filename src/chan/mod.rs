//! Go's channels: many senders, many receivers, and a [`select!`] over them.
//!
//! ```
//! use gmp::chan;
//!
//! # #[gmp::main] fn main() {
//! let (tx, rx) = chan::bounded(0);
//! gmp::go(move || (1..=3).try_for_each(|n| tx.blocking_send(n)));
//! assert_eq!(rx.iter().sum::<i32>(), 6);
//! # }
//! ```
//!
//! Goroutines, futures and plain threads can share one channel, and it needs no runtime. Those that
//! wait are served in the order in which they came.
//!
//! A channel closes when either end calls `close`, or when the last [`Sender`] or the last [`Receiver`]
//! is dropped. Sends then fail, and receives fail once the buffer is empty. A wait that is
//! [interrupted](crate::context::Context::within) fails in the same way, and leaves the channel open.

mod error;
mod receiver;
pub(crate) mod select;
mod sender;
mod state;

#[doc(inline)]
pub use crate::__chan_select as select;
pub use error::{RecvError, SendError, TryRecvError, TrySendError};
pub use receiver::{IntoIter, Iter, Receiver, RecvFuture, RecvStream};
pub use sender::{SendFromFuture, SendFuture, Sender};

use state::Chan;
use std::sync::Arc;

/// A channel that buffers up to `capacity` values. With 0, each send waits for a receive.
///
/// The buffer is allocated as it fills.
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    ends(Some(capacity))
}

/// A channel on which a send never waits.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    ends(None)
}

fn ends<T>(capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    let chan = Arc::new(Chan::new(capacity));
    (Sender { chan: chan.clone() }, Receiver { chan })
}

/// What a `Sender` and a `Receiver` have in common.
macro_rules! either_end {
    ($end:ident, $count:ident, $last_gone:ident) => {
        impl<T> $end<T> {
            /// Closes the channel for every end. What is buffered can still be received, and each
            /// waiting sender gets its value back. A second call does nothing.
            pub fn close(&self) {
                self.chan.close();
            }

            /// Whether the channel is closed. There may still be values to receive.
            pub fn is_closed(&self) -> bool {
                self.chan.is_closed()
            }

            /// How many values are buffered. A value that a cancelled receive gave back counts,
            /// even beyond the capacity.
            pub fn len(&self) -> usize {
                self.chan.len()
            }

            /// Whether no value is buffered.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The size of the buffer, or `None` if the channel is unbounded.
            pub fn capacity(&self) -> Option<usize> {
                self.chan.capacity
            }
        }

        impl<T> Clone for $end<T> {
            fn clone(&self) -> Self {
                let chan = self.chan.clone();
                chan.$count.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                Self { chan }
            }
        }

        impl<T> Drop for $end<T> {
            fn drop(&mut self) {
                if self.chan.$count.fetch_sub(1, std::sync::atomic::Ordering::AcqRel) == 1 {
                    self.chan.$last_gone();
                }
            }
        }

        impl<T> std::fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($end))
                    .field("len", &self.len())
                    .field("capacity", &self.capacity())
                    .field("closed", &self.is_closed())
                    .finish()
            }
        }
    };
}

either_end!(Sender, senders, close);
either_end!(Receiver, receivers, close_and_clear);

/// `Debug` that asks nothing of the values.
macro_rules! opaque_debug {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T> std::fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque_debug!(SendFuture<'_>, SendFromFuture<'_>, RecvFuture<'_>, RecvStream, Iter<'_>, IntoIter, SendError);
