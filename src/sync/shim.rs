//! The atomics that this module is built from: loom's in a model, else std's.

#[cfg(all(gmp_loom, test))]
pub(super) use modelled::{AtomicBool, AtomicUsize};
#[cfg(not(all(gmp_loom, test)))]
pub(super) use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Loom's atomics have no `const` constructor, so these make theirs on first use. A model must use each
/// once before it shares it between threads.
#[cfg(all(gmp_loom, test))]
mod modelled {
    use std::sync::OnceLock;

    macro_rules! lazy_atomic {
        ($name:ident, $value:ty) => {
            #[derive(Default)]
            pub(crate) struct $name($value, OnceLock<loom::sync::atomic::$name>);

            impl $name {
                pub(crate) const fn new(value: $value) -> Self {
                    Self(value, OnceLock::new())
                }
            }

            impl std::ops::Deref for $name {
                type Target = loom::sync::atomic::$name;

                fn deref(&self) -> &Self::Target {
                    self.1.get_or_init(|| self.0.into())
                }
            }
        };
    }

    lazy_atomic!(AtomicBool, bool);
    lazy_atomic!(AtomicUsize, usize);
}
