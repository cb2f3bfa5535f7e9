//! All that gmp asks of the operating system. Nothing here is a stable interface.
//!
//! `portable/` is the interface: it documents each item, in a form that says "I do not know" or does nothing.
//! That is what an unknown system gets, and callers must be right with it. `unix/` and `windows/` each export
//! the same modules, replacing those that they can do better.
//!
//! `socket` and `process` have no portable form, and are documented in `unix/`. What only one family has, such
//! as `pipe`, is documented where it stands.

pub mod cache;
pub mod critical;
mod listener;
// Here, so that no crate above this one adds errors of its own.
#[cfg(all(feature = "os", not(any(unix, windows))))]
compile_error!(
    "this target has no operating system, so of tokio's features only `sync`, `macros`, `io-util`, `rt` and `time` \
     work on it. Depending on gmp itself, use `default-features = false`, with `macros` and `io-util` if you like."
);

#[allow(dead_code, unused_imports, reason = "each system uses only some of it")]
mod portable;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(any(unix, windows)))]
pub use portable::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// No foreign code runs under this crate's locks, so poison means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// If not, `Instant::now` panics.
pub const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));
