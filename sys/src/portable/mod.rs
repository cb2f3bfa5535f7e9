//! The interface, and its form on a system of which nothing is known.

pub mod fence;
pub mod file;
pub mod inspect;
pub mod limits;
pub mod memory;
#[cfg(any(unix, windows))]
pub mod poll;
pub mod probe;
pub mod signal;
pub mod thread;
pub mod timer;
pub mod usage;
