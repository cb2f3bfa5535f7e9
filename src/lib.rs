//! Go's G/M/P scheduler for Rust.

mod go;
pub mod io;
pub mod runtime;
pub mod task;
mod wait;

#[cfg(feature = "macros")]
pub use gmp_macros::{main, test};
pub use go::{GoBuilder, GoroutineMode, go, goroutine_mode, gosched};
pub use runtime::procs::{max_procs, set_max_procs};
pub use task::spawn::spawn;
pub use wait::{Wait, blocking};
