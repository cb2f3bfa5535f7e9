//! What tokio's suite cannot say about `gmp::sync`.

mod abandoned;
mod foreign_code;
mod goroutines;
mod memory;
mod models;
mod ordering;
mod probe;
