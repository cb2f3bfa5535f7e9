//! gmp under tokio's name. Everything here but [`assert_gmp!`] is a re-export.

#[cfg(feature = "fs")]
pub use gmp::fs;
#[cfg(feature = "macros")]
pub use gmp::macros::{tokio_main as main, tokio_test as test};
#[cfg(feature = "process")]
pub use gmp::process;
#[cfg(feature = "signal")]
pub use gmp::signal;
pub use gmp::{io, net, runtime, spawn, sync, task, time};
pub use gmp::{join, pin, select, task_local, try_join};

/// Empty, as in tokio, whose streams moved to `tokio-stream`.
pub mod stream {}

/// Hidden in tokio too, but editors import from it, and so some programs do.
#[doc(hidden)]
pub mod macros {
    pub mod support {
        pub use gmp::macros::thread_rng_n;
        pub use std::future::{Future, IntoFuture, poll_fn};
        pub use std::pin::Pin;
        pub use std::task::{Context, Poll, ready};
    }
}

/// Compiles only where `tokio` is gmp.
///
/// Cargo merely warns when a patch goes unused. With `tokio::assert_gmp!();` in a program, the build
/// fails instead, since tokio has no such macro.
#[macro_export]
macro_rules! assert_gmp {
    () => {};
}
