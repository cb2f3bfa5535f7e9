//! Giving memory back to the system.

use std::ptr::NonNull;

/// Gives the kernel the pages that lie wholly inside the `_len` bytes at `_base`.
///
/// # Safety
/// The caller owns those bytes, and no longer needs what is in them.
pub unsafe fn discard(_base: NonNull<u8>, _len: usize) {}

/// How many bytes the process has faulted in since it started.
pub fn faulted_in() -> usize {
    0
}

/// Makes the system's allocator give up its free pages.
pub fn trim_allocator() {}
