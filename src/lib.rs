//! Go's G/M/P scheduler for Rust.
