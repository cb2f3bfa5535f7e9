//! The atomics that this module is built from: loom's in a model, else std's.

#[cfg(not(gmp_loom))]
pub(super) use std::{
    sync::atomic::{AtomicU8, AtomicUsize},
    thread::yield_now,
};

#[cfg(gmp_loom)]
pub(super) use loom::thread::yield_now;
#[cfg(gmp_loom)]
pub(super) type AtomicU8 = gmp_lock::LazyAtomic<u8, loom::sync::atomic::AtomicU8>;
#[cfg(gmp_loom)]
pub(super) type AtomicUsize = gmp_lock::LazyAtomic<usize, loom::sync::atomic::AtomicUsize>;
