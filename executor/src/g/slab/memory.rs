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
        let page = page_size();
        let skipped = self.0.addr().get().wrapping_neg() % page;
        let len = CHUNK_BYTES.saturating_sub(skipped) / page * page;
        if len > 0 {
            // SAFETY: the range is inside this allocation, whose contents are no longer needed.
            unsafe { libc::madvise(self.0.add(skipped).as_ptr().cast(), len, libc::MADV_DONTNEED) };
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it so.
        unsafe { alloc::dealloc(self.0.as_ptr(), LAYOUT) }
    }
}

fn page_size() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// How many bytes the process has faulted in since it started.
pub(super) fn faulted_in() -> usize {
    // SAFETY: zero is a valid `rusage`, and the call writes no more than one.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    (usage.ru_minflt as usize).wrapping_mul(page_size())
}

/// Makes glibc give up its free pages: those between released chunks, and those of futures that were boxed.
pub(super) fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}
