//! The atomics that this module is built from: loom's in a model, else std's.

#[cfg(not(gmp_loom))]
pub(super) use std::sync::atomic::AtomicUsize;

#[cfg(gmp_loom)]
pub(super) type AtomicUsize = gmp_lock::LazyAtomic<usize, loom::sync::atomic::AtomicUsize>;
