//! The forms for Windows 10 and later.
#![allow(missing_docs, clippy::missing_safety_doc, reason = "`portable/` documents the interface")]

#[cfg(feature = "net")]
pub mod pipe;
pub mod probe;
pub mod process;
pub mod signal;
#[cfg(feature = "net")]
pub mod socket;
pub mod thread;
pub mod timer;
pub mod usage;
mod wait;

// `FlushProcessWriteBuffers` would be a heavy fence, but Wine 8 returns from it without doing anything.
pub use crate::portable::{fence, file, inspect, limits, memory, poll};

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// The result of a call that returns zero and sets the last error.
fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The result of a call that opens a handle.
///
/// # Safety
/// Nothing else owns `handle`.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is open, and the caller gives it up.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
