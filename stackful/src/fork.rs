//! Holds the crate's locks across `fork`, so that the child finds them free and their data whole.

use std::cell::UnsafeCell;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{pool, tls};

struct Held(UnsafeCell<Option<(MutexGuard<'static, pool::Pool>, tls::Frozen)>>);

// SAFETY: only the thread that holds the pool's lock touches it.
unsafe impl Sync for Held {}

static HELD: Held = Held(UnsafeCell::new(None));

/// Registers the handlers, once. A `Once` would not do: a child could inherit it half-way.
pub(crate) fn watch() {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
        // SAFETY: the C library calls `before` and then one of the others, on the thread that forks.
        unsafe { gmp_sys::stack::at_fork([before, in_parent, in_child]) };
    }
}

unsafe extern "C" fn before() {
    let locks = (pool::lock(), tls::freeze());
    // SAFETY: we hold the pool's lock.
    unsafe { *HELD.0.get() = Some(locks) };
}

unsafe extern "C" fn in_parent() {
    // SAFETY: we hold the pool's lock until the value is dropped.
    drop(unsafe { (*HELD.0.get()).take() });
}

unsafe extern "C" fn in_child() {
    // SAFETY: we hold the pool's lock until the value is dropped, and are the child's only thread.
    unsafe {
        if let Some((_pool, frozen)) = (*HELD.0.get()).take() {
            frozen.thaw_in_child();
        }
    }
}
