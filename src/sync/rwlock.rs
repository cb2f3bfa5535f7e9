//! A lock for many readers or one writer.

use super::Semaphore;
use super::guard::{Hold, TryLockError, guard, lock_methods, map_methods};
use super::semaphore::Gate;
use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for many readers or one writer, served in the order in which they came.
///
/// A waiting writer holds up the readers behind it, so it cannot starve, and a task that takes a second
/// read guard can deadlock. Guards may be held across an `.await`. A panic does not poison the lock.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let names = gmp::sync::RwLock::new(vec!["g"]);
/// names.write().await.push("m");
/// assert_eq!(names.read().await.len(), 2);
/// # }
/// ```
pub struct RwLock<T: ?Sized> {
    /// A reader takes one permit, and a writer all `max_readers` of them.
    semaphore: Semaphore,
    max_readers: u32,
    value: UnsafeCell<T>,
}

// SAFETY: readers share the value between threads, and a writer has it alone.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    /// Creates an unlocked lock.
    pub fn new(value: T) -> Self {
        Self::const_new(value)
    }

    /// [`new`](Self::new), for a `static`.
    pub const fn const_new(value: T) -> Self {
        Self::const_with_max_readers(value, MAX_READERS)
    }

    /// Creates a lock that admits at most `max_readers` readers at a time.
    ///
    /// # Panics
    ///
    /// If that is 0, or more than `u32::MAX >> 3`.
    #[track_caller]
    pub fn with_max_readers(value: T, max_readers: u32) -> Self {
        Self::const_with_max_readers(value, max_readers)
    }

    /// [`with_max_readers`](Self::with_max_readers), for a `static`.
    #[track_caller]
    pub const fn const_with_max_readers(value: T, max_readers: u32) -> Self {
        assert!(max_readers != 0, "a RwLock may not be created with 0 readers");
        assert!(max_readers <= MAX_READERS, "a RwLock may not be created with more than 536870911 readers");
        let semaphore = Semaphore::const_new(max_readers as usize);
        RwLock { semaphore, max_readers, value: UnsafeCell::new(value) }
    }

    /// Takes the value out.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    lock_methods! {
        /// Waits for shared access.
        fn read, try_read, blocking_read(self: &Self) -> RwLockReadGuard<'_, T>;
        1, RwLockRead
    }

    lock_methods! {
        /// Waits for shared access, and returns a guard that keeps the lock alive.
        fn read_owned, try_read_owned, blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T>;
        1, RwLockRead
    }

    lock_methods! {
        /// Waits for sole access.
        fn write, try_write, blocking_write(self: &Self) -> RwLockWriteGuard<'_, T>;
        self.max_readers, RwLockWrite
    }

    lock_methods! {
        /// Waits for sole access, and returns a guard that keeps the lock alive.
        fn write_owned, try_write_owned, blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T>;
        self.max_readers, RwLockWrite
    }

    /// The value, which the unique borrow makes safe to use without locking.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T: ?Sized> Gate for RwLock<T> {
    #[inline]
    fn semaphore(&self) -> &Semaphore {
        &self.semaphore
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_read() {
            Ok(guard) => f.debug_struct("RwLock").field("data", &guard).finish(),
            Err(_) => f.debug_struct("RwLock").field("data", &format_args!("<locked>")).finish(),
        }
    }
}

guard! {
    /// Holds shared access to a [`RwLock`] until it is dropped.
    #[must_use = "the lock is held only until this is dropped"]
    RwLockReadGuard<'a, T>(&'a Semaphore, *const T);
    Send if [T: Sync], Sync if [T: Send + Sync]
}

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    #[inline]
    fn new(hold: Hold<&'a RwLock<T>>) -> Self {
        Self { data: hold.lock.value.get(), hold: hold.erase() }
    }

    map_methods!(fn map, try_map[F, U: ?Sized]([T => U]) -> RwLockReadGuard<'a, U>;);
}

guard! {
    /// A [`RwLockReadGuard`] that keeps its lock alive.
    OwnedRwLockReadGuard<T, U = T>(Arc<RwLock<T>>, *const U);
    Send if [T: Send + Sync, U: Sync], Sync if [T: Send + Sync, U: Send + Sync]
}

impl<T: ?Sized> OwnedRwLockReadGuard<T> {
    #[inline]
    fn new(hold: Hold<Arc<RwLock<T>>>) -> Self {
        Self { data: hold.lock.value.get(), hold }
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    map_methods!(fn map, try_map[F, V: ?Sized]([U => V]) -> OwnedRwLockReadGuard<T, V>;);

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.lock
    }
}

guard! {
    /// Holds sole access to a [`RwLock`] until it is dropped.
    #[must_use = "the lock is held only until this is dropped"]
    RwLockWriteGuard<'a, T>(&'a Semaphore, *mut T);
    Send if [T: Send + Sync], Sync if [T: Send + Sync]
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    #[inline]
    fn new(hold: Hold<&'a RwLock<T>>) -> Self {
        Self { data: hold.lock.value.get(), hold: hold.erase() }
    }

    map_methods!(fn map, try_map[F, U: ?Sized](mut [T => U]) -> RwLockMappedWriteGuard<'a, U>;);

    map_methods! {
        /// Then [downgrades](Self::downgrade) it.
        fn downgrade_map, try_downgrade_map[F, U: ?Sized]([T => U]) -> RwLockReadGuard<'a, U>; .downgrade()
    }

    /// The same guard, as the type that [`map`](Self::map) returns.
    pub fn into_mapped(this: Self) -> RwLockMappedWriteGuard<'a, T> {
        Self::map(this, |value| value)
    }

    /// Lets other readers in, with no chance for a writer to come between.
    pub fn downgrade(self) -> RwLockReadGuard<'a, T> {
        Self::downgrade_map(self, |value| value)
    }
}

guard! {
    /// A [`RwLockWriteGuard`] that keeps its lock alive.
    OwnedRwLockWriteGuard<T>(Arc<RwLock<T>>, *mut T);
    Send if [T: Send + Sync], Sync if [T: Send + Sync]
}

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    #[inline]
    fn new(hold: Hold<Arc<RwLock<T>>>) -> Self {
        Self { data: hold.lock.value.get(), hold }
    }

    map_methods!(fn map, try_map[F, U: ?Sized](mut [T => U]) -> OwnedRwLockMappedWriteGuard<T, U>;);

    map_methods! {
        /// Then [downgrades](Self::downgrade) it.
        fn downgrade_map, try_downgrade_map[F, U: ?Sized]([T => U]) -> OwnedRwLockReadGuard<T, U>; .downgrade()
    }

    /// The same guard, as the type that [`map`](Self::map) returns.
    pub fn into_mapped(this: Self) -> OwnedRwLockMappedWriteGuard<T> {
        Self::map(this, |value| value)
    }

    /// Lets other readers in, with no chance for a writer to come between.
    pub fn downgrade(self) -> OwnedRwLockReadGuard<T> {
        Self::downgrade_map(self, |value| value)
    }

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.lock
    }
}

guard! {
    /// A [`RwLockWriteGuard`] narrowed to a part of the value. It cannot be downgraded.
    RwLockMappedWriteGuard<'a, T>(&'a Semaphore, *mut T);
    Send if [T: Send + Sync], Sync if [T: Send + Sync]
}

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    map_methods!(fn map, try_map[F, U: ?Sized](mut [T => U]) -> RwLockMappedWriteGuard<'a, U>;);
}

guard! {
    /// An [`OwnedRwLockWriteGuard`] narrowed to a part of the value.
    OwnedRwLockMappedWriteGuard<T, U = T>(Arc<RwLock<T>>, *mut U);
    Send if [T: Send + Sync, U: Send + Sync], Sync if [T: Send + Sync, U: Send + Sync]
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    map_methods!(fn map, try_map[F, V: ?Sized](mut [U => V]) -> OwnedRwLockMappedWriteGuard<T, V>;);

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.hold.lock
    }
}
