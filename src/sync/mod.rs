//! Channels and locks.

mod buffer;
mod condition;
mod err_group;
mod error;
mod guard;
pub(crate) mod lock;
pub mod mpsc;
mod mutex;
mod notify;
pub mod oneshot;
mod permits;
mod rwlock;
mod semaphore;
mod shim;
mod wait_group;
pub(crate) mod wait_queue;

pub use err_group::*;
pub use guard::TryLockError;
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
pub use notify::Notify;
pub use permits::{AcquireError, TryAcquireError};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock, RwLockMappedWriteGuard,
    RwLockReadGuard, RwLockWriteGuard,
};
pub use semaphore::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
pub use wait_group::*;

pub mod futures {
    //! The futures that have names.

    pub use super::notify::{Notified, OwnedNotified};
}
