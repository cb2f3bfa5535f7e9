//! gmp under the name `tokio`, for `[patch.crates-io]`. It holds no code of its own.

pub use gmp::{io, runtime, spawn, task};
