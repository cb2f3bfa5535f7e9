//! Cells that are written once.

use super::error::error;
use super::once_slot::Slot;
use super::{Notify, Semaphore, TryAcquireError};
use std::convert::Infallible;
use std::fmt;

/// The API that both cells have. `$field` is what a cell keeps beside its `slot`.
macro_rules! cell {
    ($cell:ident, $field:ident: $init:expr) => {
        impl<T> $cell<T> {
            /// Creates an empty cell.
            pub fn new() -> Self {
                Self::const_new()
            }

            /// [`new`](Self::new), for a `static`.
            pub const fn const_new() -> Self {
                $cell { slot: Slot::new(None), $field: $init }
            }

            /// Creates a cell that holds `value`, if there is one.
            pub fn new_with(value: Option<T>) -> Self {
                value.map_or_else(Self::new, Self::const_new_with)
            }

            /// Creates a cell that holds `value`, for a `static`.
            pub const fn const_new_with(value: T) -> Self {
                $cell { slot: Slot::new(Some(value)), $field: $init }
            }

            /// Whether the cell holds a value.
            pub fn initialized(&self) -> bool {
                self.get().is_some()
            }

            /// The value, if there is one.
            #[inline]
            pub fn get(&self) -> Option<&T> {
                self.slot.get()
            }

            /// The value, if there is one, for changing.
            pub fn get_mut(&mut self) -> Option<&mut T> {
                self.slot.get_mut()
            }

            /// Takes the value out, if there is one.
            pub fn into_inner(self) -> Option<T> {
                self.slot.into_inner()
            }
        }

        impl<T> Default for $cell<T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<T> From<T> for $cell<T> {
            fn from(value: T) -> Self {
                Self::const_new_with(value)
            }
        }

        impl<T: Clone> Clone for $cell<T> {
            fn clone(&self) -> Self {
                Self::new_with(self.get().cloned())
            }
        }

        impl<T: PartialEq> PartialEq for $cell<T> {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        impl<T: Eq> Eq for $cell<T> {}

        impl<T: fmt::Debug> fmt::Debug for $cell<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($cell)).field("value", &self.get()).finish()
            }
        }
    };
}

/// A cell that is filled once, by a future.
///
/// ```
/// # #[gmp::main] async fn main() {
/// static PORT: gmp::sync::OnceCell<u16> = gmp::sync::OnceCell::const_new();
///
/// assert_eq!(PORT.get_or_init(|| async { 80 }).await, &80);
/// assert_eq!(PORT.get_or_init(|| async { 443 }).await, &80);
/// # }
/// ```
pub struct OnceCell<T> {
    slot: Slot<T>,
    /// Its one permit is the right to fill `slot`. It is closed once that is done.
    turn: Semaphore,
}

cell!(OnceCell, turn: Semaphore::const_new(1));

impl<T> OnceCell<T> {
    /// Fills the cell, unless it is full or being filled.
    pub fn set(&self, value: T) -> Result<(), SetError<T>> {
        match self.turn.try_acquire() {
            Ok(_turn) => self.fill(value).map_err(SetError::AlreadyInitializedError),
            Err(TryAcquireError::NoPermits) if !self.initialized() => Err(SetError::InitializingError(value)),
            Err(_) => Err(SetError::AlreadyInitializedError(value)),
        }
    }

    fn fill(&self, value: T) -> Result<(), T> {
        let outcome = self.slot.set(value);
        self.turn.close();
        outcome
    }

    /// The value, made by `init` if there is none.
    ///
    /// One caller at a time runs its `init` while the others wait. If that one is cancelled or panics, the
    /// next has a turn. An `init` that calls this on the same cell deadlocks.
    pub async fn get_or_init<F, Fut>(&self, init: F) -> &T
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        if let Some(value) = self.get() {
            return value;
        }
        let Ok(value) = self.get_or_try_init(|| async { Ok::<T, Infallible>(init().await) }).await;
        value
    }

    /// [`get_or_init`](Self::get_or_init), where `init` may fail and so leave the turn to the next caller.
    pub async fn get_or_try_init<E, F, Fut>(&self, init: F) -> Result<&T, E>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        let turn = if self.initialized() { None } else { self.turn.acquire().await.ok() };
        if let Some(_turn) = turn {
            let filled = self.fill(init().await?).is_ok();
            debug_assert!(filled, "only the holder of the permit fills the cell");
        }
        Ok(self.get().expect("the semaphore closes after the cell is filled"))
    }

    /// Takes the value out, and leaves the cell ready to be filled again.
    pub fn take(&mut self) -> Option<T> {
        std::mem::take(self).into_inner()
    }
}

/// Why [`OnceCell::set`] gave its value back.
#[derive(Debug, PartialEq, Eq)]
pub enum SetError<T> {
    /// The cell is full.
    AlreadyInitializedError(T),
    /// The cell is being filled.
    InitializingError(T),
}

impl<T> SetError<T> {
    /// Whether the cell was full.
    pub fn is_already_init_err(&self) -> bool {
        matches!(self, Self::AlreadyInitializedError(_))
    }

    /// Whether the cell was being filled.
    pub fn is_initializing_err(&self) -> bool {
        matches!(self, Self::InitializingError(_))
    }
}

error!(SetError<T: fmt::Debug> {
    Self::AlreadyInitializedError(_) => "AlreadyInitializedError";
    Self::InitializingError(_) => "InitializingError";
});

/// A cell that is set once, and that any number of tasks can wait for.
pub struct SetOnce<T> {
    slot: Slot<T>,
    filled: Notify,
}

cell!(SetOnce, filled: Notify::const_new());

impl<T> SetOnce<T> {
    /// Fills the cell and wakes its waiters, unless it is full.
    pub fn set(&self, value: T) -> Result<(), SetOnceError<T>> {
        self.slot.set(value).map_err(SetOnceError)?;
        self.filled.notify_waiters();
        Ok(())
    }

    /// Waits for the value. Safe to cancel.
    pub async fn wait(&self) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let filled = self.filled.notified();
        if !self.initialized() {
            filled.await;
        }
        self.get().expect("waiters are notified after the cell is filled")
    }
}

/// The [`SetOnce`] was full. Holds the value that was not stored.
#[derive(Debug, PartialEq, Eq)]
pub struct SetOnceError<T>(pub T);

error!(SetOnceError<T: fmt::Debug> { _ => "SetOnceError"; });
