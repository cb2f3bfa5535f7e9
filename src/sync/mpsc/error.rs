//! Why a value was not sent or received.

use crate::sync::error::{error, opaque_debug};
use std::fmt;

/// The receiver has closed or gone. Holds the value that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

opaque_debug!(SendError<T>);
error!(SendError<T> { _ => "channel closed"; });

/// An error that gives the value back, because the channel is closed or for one other reason.
macro_rules! refusal {
    ($(#[$doc:meta])* $name:ident, $(#[$other_doc:meta])* $other:ident => $message:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum $name<T> {
            $(#[$other_doc])*
            $other(T),
            /// The receiver has closed or gone.
            Closed(T),
        }

        impl<T> $name<T> {
            /// The value that was not sent.
            pub fn into_inner(self) -> T {
                let (Self::$other(value) | Self::Closed(value)) = self;
                value
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self::$other(_) => concat!(stringify!($other), "(..)").fmt(f),
                    Self::Closed(_) => "Closed(..)".fmt(f),
                }
            }
        }

        error!($name<T> { Self::$other(_) => $message; Self::Closed(_) => "channel closed"; });
    };
}

refusal! {
    /// The error of [`try_send`](super::Sender::try_send) and [`try_reserve`](super::Sender::try_reserve).
    TrySendError,
    /// The channel has no room.
    Full => "no available capacity"
}

refusal! {
    /// The error of [`send_timeout`](super::Sender::send_timeout).
    SendTimeoutError,
    /// No room came in time.
    Timeout => "timed out waiting on send operation"
}

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(SendError(value): SendError<T>) -> Self {
        TrySendError::Closed(value)
    }
}

/// The error of [`try_recv`](super::Receiver::try_recv).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// There is no value now, but one may come.
    Empty,
    /// There is no value, and none can come.
    Disconnected,
}

error!(TryRecvError {
    Self::Empty => "receiving on an empty channel";
    Self::Disconnected => "receiving on a closed channel";
});

#[doc(hidden)]
#[allow(deprecated)]
pub use unused::RecvError;

#[allow(deprecated)]
mod unused {
    #[doc(hidden)]
    #[deprecated(note = "nothing returns this: `recv` gives an `Option`")]
    #[derive(Clone, Debug)]
    pub struct RecvError(());

    super::error!(RecvError { _ => "channel closed"; });
}
