//! Files, signals and child processes: what tokio's suite does not cover.

mod fs;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod signal;
#[path = "../support/mod.rs"]
mod support;
#[cfg(windows)]
mod windows;

use gmp::runtime::{Builder, Runtime};

fn current_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn one_p() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}
