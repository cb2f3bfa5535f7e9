//! Go's G/M/P scheduler for Rust.

pub mod io;

#[cfg(feature = "macros")]
pub use gmp_macros::{main, test};
