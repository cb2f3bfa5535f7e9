//! Go's G/M/P scheduler for Rust.

#[cfg(feature = "macros")]
pub use gmp_macros::{main, test};
