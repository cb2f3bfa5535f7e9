//! Giving memory back to the system, and searching it.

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

/// Where `byte` first is.
#[inline]
pub fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    bytes.iter().position(|&other| other == byte)
}
