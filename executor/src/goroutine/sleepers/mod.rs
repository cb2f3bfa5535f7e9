//! The goroutines that are parked on futexes, and the thread that wakes them for those who may not.

#[cfg(all(gmp_loom, test))]
mod loom_models;
pub(crate) mod relay;
mod table;

pub(crate) use table::Waiter;
