//! The memory of one chunk, and its way back to the system.

use super::{CHUNK_BYTES, LINE};
use std::alloc::{self, Layout};
use std::ptr::NonNull;

const LAYOUT: Layout = match Layout::from_size_align(CHUNK_BYTES, LINE) {
    Ok(layout) => layout,
    Err(_) => panic!("a cache line is a valid alignment"),
};

/// `CHUNK_BYTES` from the global allocator.
pub(super) struct Memory(NonNull<u8>);

impl Memory {
    pub(super) fn new() -> Memory {
        // SAFETY: the layout is not empty.
        let base = unsafe { alloc::alloc(LAYOUT) };
        Memory(NonNull::new(base).unwrap_or_else(|| alloc::handle_alloc_error(LAYOUT)))
    }

    pub(super) fn base(&self) -> NonNull<u8> {
        self.0
    }

    /// Frees it, and gives the kernel the pages that lie wholly inside it. An allocator would keep them,
    /// and perhaps only for the thread that first asked.
    pub(super) fn release(self) {
        // SAFETY: this allocation is ours, and is freed next.
        unsafe { gmp_sys::memory::discard(self.0, CHUNK_BYTES) };
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { alloc::dealloc(self.0.as_ptr(), LAYOUT) }
    }
}
