//! Channels from many senders to one receiver.
//!
//! A [bounded channel](channel) makes senders wait, in turn, while it is full. An
//! [unbounded one](unbounded_channel) never does. Either allocates only as it fills, and gives a large
//! buffer back when it has been emptied.
//!
//! When the last sender goes, the receiver gets what is left and then `None`. When the receiver goes,
//! what is left is dropped and sending fails.
//!
//! ```
//! # #[gmp::main] async fn main() {
//! let (tx, mut rx) = gmp::sync::mpsc::channel(1);
//! gmp::go(move || (1..=3).try_for_each(|n| tx.blocking_send(n)));
//!
//! let mut sum = 0;
//! while let Some(n) = rx.recv().await {
//!     sum += n;
//! }
//! assert_eq!(sum, 6);
//! # }
//! ```

mod bounded;
mod chan;
mod ends;
pub mod error;
mod permit;

pub use bounded::channel;
pub use ends::{
    Receiver, Sender, UnboundedReceiver, UnboundedSender, WeakSender, WeakUnboundedSender, unbounded_channel,
};
pub use permit::{OwnedPermit, Permit, PermitIterator};
