//! What the guards of [`Mutex`](super::Mutex) and [`RwLock`](super::RwLock) share.
//!
//! Both locks are a semaphore beside a value. Every guard is a [`Hold`] on some of the permits and a
//! pointer into the value: `*mut` if it holds them all, else `*const`.

use super::Semaphore;
use super::error::error;
use super::semaphore::{Gate, take};
use gmp_executor::WaitReason;
use std::ops::Deref;

/// The lock could not be had without waiting.
#[derive(Debug)]
pub struct TryLockError(());

error!(TryLockError { _ => "operation would block"; });

/// Permits of the lock behind `L`, a reference or an `Arc`. They go back when this is dropped.
pub(super) struct Hold<L: Deref<Target: Gate>> {
    pub(super) lock: L,
    permits: u32,
}

impl<L: Deref<Target: Gate>> Hold<L> {
    /// Waits for the permits, and makes a guard of them.
    #[inline]
    pub(super) fn take<G>(
        lock: L,
        permits: u32,
        reason: WaitReason,
        guard: impl Fn(Self) -> G,
    ) -> impl Future<Output = G> {
        take(lock, permits, reason, move |lock, permits| {
            guard(Hold { lock: lock.expect("a lock's semaphore is never closed"), permits })
        })
    }

    #[inline]
    pub(super) fn try_take(lock: L, permits: u32) -> Result<Self, TryLockError> {
        lock.semaphore().try_take(permits).map_err(|_| TryLockError(()))?;
        Ok(Hold { lock, permits })
    }

    /// Gives back all the permits but one.
    pub(super) fn downgrade(mut self) -> Self {
        let spare = std::mem::replace(&mut self.permits, 1) - 1;
        self.lock.semaphore().add_permits(spare as usize);
        self
    }
}

impl<'a, G: Gate + ?Sized> Hold<&'a G> {
    /// Forgets the type of the lock.
    #[inline]
    pub(super) fn erase(self) -> Hold<&'a Semaphore> {
        let hold = Hold { lock: self.lock.semaphore(), permits: self.permits };
        std::mem::forget(self);
        hold
    }
}

impl<L: Deref<Target: Gate>> Drop for Hold<L> {
    #[inline]
    fn drop(&mut self) {
        self.lock.semaphore().add_permits(self.permits as usize);
    }
}

/// Defines the three ways to take a lock: waiting, trying and blocking. `$guard` is built from a `Hold`.
macro_rules! lock_methods {
    (
        $(#[$doc:meta])*
        fn $wait:ident, $try:ident, $blocking:ident($lock:ident: $this:ty) -> $guard:ty;
        $permits:expr, $reason:ident
    ) => {
        $(#[$doc])*
        ///
        /// Cancelling the future loses its place in the queue, and nothing else.
        #[inline]
        #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
        pub fn $wait($lock: $this) -> impl Future<Output = $guard> {
            let permits = $permits;
            Hold::take($lock, permits, gmp_executor::WaitReason::$reason, <$guard>::new)
        }

        #[doc = concat!("[`", stringify!($wait), "`](Self::", stringify!($wait), "), if that needs no waiting.")]
        #[inline]
        pub fn $try($lock: $this) -> Result<$guard, TryLockError> {
            let permits = $permits;
            Hold::try_take($lock, permits).map(<$guard>::new)
        }

        #[doc = concat!("[`", stringify!($wait), "`](Self::", stringify!($wait), ") for a goroutine or a thread.")]
        ///
        /// # Panics
        ///
        /// Inside a future.
        #[track_caller]
        pub fn $blocking($lock: $this) -> $guard {
            crate::wait::blocking_wait($lock.$wait())
        }
    };
}

/// Defines a guard of `$target`, with its traits.
macro_rules! guard {
    (
        $(#[$attr:meta])*
        $name:ident<$($life:lifetime,)? $($param:ident $(= $default:ident)?),+>($lock:ty, *$access:tt $target:ident);
        Send if [$($send:tt)+], Sync if [$($sync:tt)+]
    ) => {
        guard!(@define $(#[$attr])* $name [$($life,)? $($param: ?Sized $(= $default)?),+] [$($target: $life)?]
            ($lock, *$access $target));

        // SAFETY: the pointer stands for a reference, and the bounds are at least those of that reference
        // and of the way to the lock that the guard's methods and its destructor have.
        unsafe impl<$($life,)? $($param: ?Sized),+> Send for $name<$($life,)? $($param),+> where $($send)+ {}
        // SAFETY: as for `Send`.
        unsafe impl<$($life,)? $($param: ?Sized),+> Sync for $name<$($life,)? $($param),+> where $($sync)+ {}

        impl<$($life,)? $($param: ?Sized),+> std::ops::Deref for $name<$($life,)? $($param),+> {
            type Target = $target;

            #[inline]
            fn deref(&self) -> &$target {
                // SAFETY: `hold` keeps the value alive, and keeps out every other writer.
                unsafe { &*self.data }
            }
        }

        guard!(@$access [$($life,)? $($param: ?Sized),+] $name<$($life,)? $($param),+>);
        guard!(@format Debug [$($life,)? $($param: ?Sized),+] $name<$($life,)? $($param),+>, $target);
        guard!(@format Display [$($life,)? $($param: ?Sized),+] $name<$($life,)? $($param),+>, $target);
    };
    (@define $(#[$attr:meta])* $name:ident [$($generics:tt)+] [$($outlives:tt)*] ($lock:ty, $data:ty)) => {
        $(#[$attr])*
        #[clippy::has_significant_drop]
        pub struct $name<$($generics)+> where $($outlives)* {
            hold: Hold<$lock>,
            data: $data,
        }
    };
    (@const $($ignored:tt)+) => {};
    (@mut [$($generics:tt)+] $guard:ty) => {
        impl<$($generics)+> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                // SAFETY: `hold` has all the permits, so this guard is the only one.
                unsafe { &mut *self.data }
            }
        }
    };
    (@format $trait:ident [$($generics:tt)+] $guard:ty, $target:ident) => {
        impl<$($generics)+> std::fmt::$trait for $guard where $target: std::fmt::$trait {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::$trait::fmt(&**self, f)
            }
        }
    };
}

/// Defines a pair of functions that narrow a guard to a part of its value. The steps after the semicolon
/// turn its `Hold` into the new guard's.
macro_rules! map_methods {
    (
        $(#[$doc:meta])*
        fn $map:ident, $try_map:ident[$($generics:tt)+]($($mut:ident)? [$from:ty => $to:ty])
            -> $guard:ident<$($life:lifetime,)? $($param:ident),+>; $(.$step:ident())*
    ) => {
        /// Narrows the guard to the part of the value that `f` picks.
        $(#[$doc])*
        #[inline]
        pub fn $map<$($generics)+>($($mut)? this: Self, f: F) -> $guard<$($life,)? $($param),+>
        where
            F: FnOnce(&$($mut)? $from) -> &$($mut)? $to,
        {
            let data = f(&$($mut)? *this) as _;
            $guard { hold: this.hold$(.$step())*, data }
        }

        #[doc = concat!("Like [`", stringify!($map), "`](Self::", stringify!($map), "),")]
        /// but gives the guard back as it was if `f` picks nothing.
        #[inline]
        pub fn $try_map<$($generics)+>($($mut)? this: Self, f: F) -> Result<$guard<$($life,)? $($param),+>, Self>
        where
            F: FnOnce(&$($mut)? $from) -> Option<&$($mut)? $to>,
        {
            let Some(part) = f(&$($mut)? *this) else { return Err(this) };
            let data = part as _;
            Ok($guard { hold: this.hold$(.$step())*, data })
        }
    };
}

pub(super) use {guard, lock_methods, map_methods};
