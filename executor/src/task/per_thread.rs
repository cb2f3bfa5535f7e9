//! Thread-locals that stay right in a goroutine whose thread-locals change under it.
//!
//! A goroutine has a copy of its own, like any thread-local, unless it has asked to share its M's. Then the
//! address may differ after each park, though the compiler takes it to be constant within a function.

/// Gives `$type`, which has a `const fn new` and no destructor and is not `Sync`, one value for each thread.
macro_rules! per_thread {
    ($type:ident) => {
        const _: () = assert!(!std::mem::needs_drop::<$type>());

        impl $type {
            /// Get it anew after anything that may park.
            #[inline(always)]
            pub(crate) fn get() -> &'static $type {
                #[cfg(not(all(gmp_loom, test)))]
                let value = {
                    thread_local!(static VALUE: $type = const { $type::new() });
                    static LOCATOR: gmp_stackful::Locator = gmp_stackful::Locator::new();
                    LOCATOR.find(|| VALUE.with(std::ptr::from_ref))
                };
                #[cfg(all(gmp_loom, test))]
                let value = {
                    loom::thread_local!(static VALUE: $type = $type::new());
                    VALUE.with(std::ptr::from_ref)
                };
                // SAFETY: it has no destructor and is not `Sync`, so the reference stays with a thread or
                // goroutine that it is valid for.
                unsafe { &*value }
            }
        }
    };
}
pub(crate) use per_thread;
