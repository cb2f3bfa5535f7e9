//! Thread-locals that stay right in a goroutine whose thread-locals change under it.
//!
//! A goroutine has a copy of its own, like any thread-local, unless it has asked to share its M's. Then the
//! address may differ after each park, though the compiler takes it to be constant within a function.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static ANY_SHARES: AtomicBool = AtomicBool::new(false);

/// Must come before the start of a goroutine that shares its M's thread-locals.
pub(crate) fn expect_sharing() {
    if !any_shares() {
        ANY_SHARES.store(true, Relaxed);
    }
}

#[inline(always)]
pub(crate) fn any_shares() -> bool {
    ANY_SHARES.load(Relaxed)
}

/// Gives `$type`, which has a `const fn new` and no destructor and is not `Sync`, one value for each thread.
macro_rules! per_thread {
    ($type:ident) => {
        const _: () = assert!(!std::mem::needs_drop::<$type>());

        impl $type {
            /// Get it anew after anything that may park.
            #[inline(always)]
            pub(crate) fn get() -> &'static $type {
                if $crate::task::any_shares() { $type::look_up_afresh() } else { $type::look_up() }
            }

            #[inline(always)]
            fn look_up() -> &'static $type {
                #[cfg(not(all(gmp_loom, test)))]
                thread_local!(static VALUE: $type = const { $type::new() });
                #[cfg(all(gmp_loom, test))]
                loom::thread_local!(static VALUE: $type = $type::new());
                // SAFETY: it has no destructor and is not `Sync`, so the reference stays with a thread or
                // goroutine that it is valid for.
                unsafe { &*VALUE.with(std::ptr::from_ref) }
            }

            /// This is opaque to the compiler, so that it cannot keep the address.
            #[cold]
            #[inline(never)]
            fn look_up_afresh() -> &'static $type {
                // SAFETY: the asm is empty.
                #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
                unsafe { std::arch::asm!("", options(nostack, preserves_flags, nomem)) };
                $type::look_up()
            }
        }
    };
}
pub(crate) use per_thread;
