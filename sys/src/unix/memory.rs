//! `madvise`, `memchr`, and glibc's `malloc_trim`.

use std::ptr::NonNull;

pub fn page_size() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub unsafe fn discard(base: NonNull<u8>, len: usize) {
    let page = page_size();
    let skipped = base.addr().get().wrapping_neg() % page;
    let len = len.saturating_sub(skipped) / page * page;
    if len > 0 {
        // SAFETY: the range is inside the caller's.
        unsafe { libc::madvise(base.add(skipped).as_ptr().cast(), len, libc::MADV_DONTNEED) };
    }
}

pub fn faulted_in() -> usize {
    crate::usage::rusage(libc::RUSAGE_SELF)
        .map_or(0, |usage| (usage.ru_minflt as usize).wrapping_mul(page_size()))
}

pub fn trim_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[inline]
pub fn find(byte: u8, bytes: &[u8]) -> Option<usize> {
    if bytes.is_empty() {
        return None;
    }
    // SAFETY: the call reads only within the slice.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), byte.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}
