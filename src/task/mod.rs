//! Starting tasks, and waiting for them.
//!
//! A task is a future ([`spawn`]), a goroutine ([`go`](crate::go)) or a blocking job
//! ([`spawn_blocking`]). All three share the run queues, and all three give a [`JoinHandle`].

#[cfg(tokio_unstable)]
mod builder;
pub mod coop;
mod error;
mod join;
#[cfg(tokio_unstable)]
pub mod join_set;
#[cfg(not(tokio_unstable))]
mod join_set;
mod local;
pub(crate) mod spawn;
mod task_local;

/// Futures that this module returns.
pub mod futures {
    pub use super::task_local::TaskLocalFuture;
}

#[cfg(tokio_unstable)]
pub use builder::Builder;
#[doc(hidden)]
pub use coop::{Unconstrained, consume_budget, unconstrained};
pub use error::JoinError;
pub use join::{AbortHandle, Id, JoinHandle, id, try_id};
pub use join_set::JoinSet;
pub use local::{LocalEnterGuard, LocalSet, spawn_local};
pub use spawn::{block_in_place, spawn, spawn_blocking, yield_now};
pub use task_local::{AccessError, LocalKey};
