//! Go's G/M/P scheduler for Rust.

pub mod chan;
pub mod context;
#[cfg(feature = "fs")]
pub mod fs;
mod go;
pub mod io;
#[doc(hidden)]
pub mod macros;
#[cfg(feature = "net")]
pub mod net;
#[cfg(feature = "process")]
pub mod process;
pub mod runtime;
mod scope;
#[cfg(feature = "signal")]
pub mod signal;
pub mod sync;
pub mod task;
pub mod time;
mod wait;

#[cfg(feature = "macros")]
pub use gmp_macros::{main, test};
pub use go::{GoBuilder, GoroutineMode, go, goroutine_mode, gosched};
pub use runtime::procs::{max_procs, set_max_procs};
pub use scope::{Scope, ScopedJoinHandle, scope};
pub use task::spawn::spawn;
pub use wait::{Wait, blocking};
