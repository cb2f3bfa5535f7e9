//! What only a bounded channel has.

use super::chan::{Chan, refused};
use super::error::{SendError, SendTimeoutError, TrySendError};
use super::{Receiver, Sender};
use crate::sync::Semaphore;
use crate::wait::blocking_wait;
use std::sync::Arc;
use std::time::Duration;

/// Creates a channel that holds up to `capacity` values.
///
/// # Panics
///
/// If `capacity` is 0, or more than [`Semaphore::MAX_PERMITS`].
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(capacity > 0, "a bounded channel needs a capacity of at least 1");
    assert!(capacity <= Semaphore::MAX_PERMITS, "mpsc bounded channel requires buffer <= MAX_PERMITS");
    let chan = Arc::new(Chan::new(capacity));
    (Sender { chan: chan.clone() }, Receiver { chan })
}

impl<T> Sender<T> {
    /// Waits for room and sends `value`, or gives it back if the receiver has closed or gone.
    ///
    /// If the future is cancelled, the value has not been sent and is dropped. To keep it, use
    /// [`reserve`](Self::reserve).
    #[inline]
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        self.chan.send(value)
    }

    /// Sends `value` if there is room.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        match self.chan.room().check(1) {
            Ok(()) => self.chan.try_send(value),
            Err(why) => Err(refused(why, value)),
        }
    }

    /// [`send`](Self::send), giving the value back if no room comes within `timeout`.
    ///
    /// # Panics
    ///
    /// Outside a runtime that has timers.
    pub async fn send_timeout(&self, value: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        match crate::time::timeout(timeout, self.reserve()).await {
            Ok(Ok(permit)) => permit.send(value),
            Ok(Err(_)) => return Err(SendTimeoutError::Closed(value)),
            Err(_) => return Err(SendTimeoutError::Timeout(value)),
        }
        Ok(())
    }

    /// [`send`](Self::send) for a goroutine or a thread. Panics inside a future.
    #[track_caller]
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        blocking_wait(self.send(value))
    }
}

macro_rules! capacity {
    ($($end:ident),+) => {$(
        impl<T> $end<T> {
            /// How much room is neither filled nor reserved.
            pub fn capacity(&self) -> usize {
                self.chan.room().free()
            }

            /// The capacity that the channel was created with.
            pub fn max_capacity(&self) -> usize {
                self.chan.capacity
            }
        }
    )+};
}

capacity!(Sender, Receiver);
