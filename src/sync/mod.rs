//! Channels and locks.
//!
//! They work between futures, goroutines and plain threads, with or without a runtime. Where a future uses `.await`, a
//! goroutine or a thread uses the `blocking_*` method, or [`.wait()`](crate::Wait::wait). Waiters are served in the
//! order in which they came.
//!
//! | To | Use |
//! |---|---|
//! | Send one value | [`oneshot`] |
//! | Send many values to one receiver | [`mpsc`] |
//! | Send every value to every receiver | [`broadcast`] |
//! | Publish the latest value | [`watch`] |
//! | Guard data | [`Mutex`], [`RwLock`] |
//! | Limit how many run at once | [`Semaphore`] |
//! | Wake a task, or meet others | [`Notify`], [`Cond`], [`Barrier`] |
//! | Set a value once | [`OnceCell`], [`SetOnce`] |

mod barrier;
pub mod broadcast;
pub(crate) mod buffer;
mod cond;
mod condition;
mod err_group;
mod error;
mod guard;
#[cfg(all(gmp_loom, test))]
mod loom_models;
pub mod mpsc;
mod mutex;
mod notify;
mod once;
mod once_slot;
pub mod oneshot;
mod permits;
mod rwlock;
mod semaphore;
mod shim;
mod wait_group;
pub(crate) mod wait_queue;
pub mod watch;

pub use barrier::{Barrier, BarrierWaitResult};
pub use cond::Cond;
pub use err_group::*;
pub use guard::TryLockError;
pub use mutex::{MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard};
pub use notify::Notify;
pub use once::{OnceCell, SetError, SetOnce, SetOnceError};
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
