//! gmp under tokio's name. Everything here is a re-export.

#[cfg(feature = "fs")]
pub use gmp::fs;
#[cfg(feature = "macros")]
pub use gmp::macros::{tokio_main as main, tokio_test as test};
#[cfg(feature = "net")]
pub use gmp::net;
#[cfg(feature = "process")]
pub use gmp::process;
#[cfg(feature = "signal")]
pub use gmp::signal;
pub use gmp::{io, runtime, spawn, sync, task, time};
pub use gmp::{join, pin, select, task_local, try_join};
