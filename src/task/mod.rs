//! Starting tasks, and waiting for them.
//!
//! A task is a future ([`spawn`]), a goroutine ([`go`](crate::go)) or a blocking job
//! ([`spawn_blocking`]). All three share the run queues, and all three give a [`JoinHandle`].

pub mod coop;
mod error;
mod join;
mod local;
pub(crate) mod spawn;

#[doc(hidden)]
pub use coop::{Unconstrained, consume_budget, unconstrained};
pub use error::JoinError;
pub use join::{AbortHandle, Id, JoinHandle, id, try_id};
pub use local::{LocalEnterGuard, LocalSet, spawn_local};
pub use spawn::{block_in_place, spawn, spawn_blocking, yield_now};
