//! The forms for Unix. Those of `linux/` need more than POSIX.
#![allow(missing_docs, clippy::missing_safety_doc, reason = "`portable/` documents the interface")]

pub mod file;
#[cfg(target_os = "linux")]
mod linux;
pub mod memory;
mod orphans;
#[cfg(target_vendor = "apple")]
#[path = "mach.rs"]
pub mod probe;
pub mod process;
pub mod signal;
#[cfg(feature = "net")]
pub mod socket;
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub mod stack;
#[cfg(any(target_os = "linux", target_os = "android"))]
#[path = "timerfd.rs"]
pub mod timer;
pub mod usage;

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
pub use crate::portable::probe;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub use crate::portable::timer;
#[cfg(not(target_os = "linux"))]
pub use crate::portable::{fence, inspect, limits, poll, thread};
#[cfg(target_os = "linux")]
pub use linux::*;

/// The result of a call that returns -1 and sets errno.
fn check(result: libc::c_int) -> std::io::Result<libc::c_int> {
    if result == -1 { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}
