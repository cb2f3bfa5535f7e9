//! Channels and locks.

mod err_group;
mod error;
pub(crate) mod lock;
mod notify;
pub mod oneshot;
mod permits;
mod semaphore;
mod shim;
mod wait_group;
pub(crate) mod wait_queue;

pub use err_group::*;
pub use notify::Notify;
pub use permits::{AcquireError, TryAcquireError};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
pub use wait_group::*;

pub mod futures {
    //! The futures that have names.

    pub use super::notify::{Notified, OwnedNotified};
}
