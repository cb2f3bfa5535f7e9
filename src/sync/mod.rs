//! Channels and locks.

mod err_group;
pub(crate) mod lock;
mod wait_group;
pub(crate) mod wait_queue;

pub use err_group::*;
pub use wait_group::*;
