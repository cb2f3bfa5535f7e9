//! A lock that can be held across an `.await`.

use super::Semaphore;
use super::guard::{Hold, TryLockError, guard, lock_methods, map_methods};
use super::semaphore::Gate;
use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

/// A lock that parks its waiters, and serves them in the order in which they came.
///
/// Its guard may be held across an `.await` or a `.wait()`. Where that is not needed, `std`'s mutex is
/// cheaper under contention. A panic unlocks it, and does not poison it.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let count = gmp::sync::Mutex::new(0);
/// *count.lock().await += 1;
/// assert_eq!(count.into_inner(), 1);
/// # }
/// ```
pub struct Mutex<T: ?Sized> {
    semaphore: Semaphore,
    value: UnsafeCell<T>,
}

// SAFETY: the one permit lets one thread at a time reach the value.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// Creates an unlocked mutex.
    pub fn new(value: T) -> Self {
        Self::const_new(value)
    }

    /// [`new`](Self::new), for a `static`.
    pub const fn const_new(value: T) -> Self {
        Mutex { semaphore: Semaphore::const_new(1), value: UnsafeCell::new(value) }
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    lock_methods! {
        /// Waits for the lock.
        fn lock, try_lock, blocking_lock(self: &Self) -> MutexGuard<'_, T>;
        1, MutexLock
    }

    lock_methods! {
        /// Waits for the lock, and returns a guard that keeps the mutex alive.
        fn lock_owned, try_lock_owned, blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T>;
        1, MutexLock
    }

    /// The value, which the unique borrow makes safe to use without locking.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> Gate for Mutex<T> {
    #[inline]
    fn semaphore(&self) -> &Semaphore {
        &self.semaphore
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_lock() {
            Ok(guard) => f.debug_struct("Mutex").field("data", &guard).finish(),
            Err(_) => f.debug_struct("Mutex").field("data", &format_args!("<locked>")).finish(),
        }
    }
}

guard! {
    /// Holds a [`Mutex`] until it is dropped.
    #[must_use = "the lock is held only until this is dropped"]
    MutexGuard<'a, T>(&'a Mutex<T>, *mut T);
    Send if [T: Send], Sync if [T: Send + Sync]
}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    #[inline]
    fn new(hold: Hold<&'a Mutex<T>>) -> Self {
        Self { data: hold.lock.value.get(), hold }
    }

    map_methods!(fn map, try_map[U: ?Sized, F](mut [T => U]) -> MappedMutexGuard<'a, U>; .erase());

    /// The mutex that is held.
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.hold.lock
    }
}

guard! {
    /// A [`MutexGuard`] that keeps its mutex alive.
    OwnedMutexGuard<T>(Arc<Mutex<T>>, *mut T);
    Send if [T: Send], Sync if [T: Send + Sync]
}

impl<T: ?Sized> OwnedMutexGuard<T> {
    #[inline]
    fn new(hold: Hold<Arc<Mutex<T>>>) -> Self {
        Self { data: hold.lock.value.get(), hold }
    }

    map_methods!(fn map, try_map[U: ?Sized, F](mut [T => U]) -> OwnedMappedMutexGuard<T, U>;);

    /// The mutex that is held.
    pub fn mutex(this: &Self) -> &Arc<Mutex<T>> {
        &this.hold.lock
    }
}

guard! {
    /// A [`MutexGuard`] narrowed to a part of the value.
    #[must_use = "the lock is held only until this is dropped"]
    MappedMutexGuard<'a, T>(&'a Semaphore, *mut T);
    Send if [T: Send], Sync if [T: Sync]
}

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    map_methods!(fn map, try_map[U: ?Sized, F](mut [T => U]) -> MappedMutexGuard<'a, U>;);
}

guard! {
    /// An [`OwnedMutexGuard`] narrowed to a part of the value.
    #[must_use = "the lock is held only until this is dropped"]
    OwnedMappedMutexGuard<T, U = T>(Arc<Mutex<T>>, *mut U);
    Send if [T: Send, U: Send], Sync if [T: Send + Sync, U: Send + Sync]
}

impl<T: ?Sized, U: ?Sized> OwnedMappedMutexGuard<T, U> {
    map_methods!(fn map, try_map[S: ?Sized, F](mut [U => S]) -> OwnedMappedMutexGuard<T, S>;);
}
