//! All that gmp asks of the operating system. Nothing here is a stable interface.
//!
//! `portable/` is the interface: it documents each item, in a form that says "I do not know" or does nothing.
//! That is what an unknown system gets, and callers must be right with it. `unix/` and `windows/` each export
//! the same modules, replacing those that they can do better.

#[allow(dead_code, reason = "each system uses only some of it")]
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
