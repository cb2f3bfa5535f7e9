//! Hints to the processor's cache.
//!
//! With thousands of connections, what belongs to one is in no cache when its turn comes. Each lock and each pointer
//! that is followed then waits for memory alone. Asked for together, they cost one wait.

/// The size of a cache line, or less.
pub const LINE: usize = 64;

/// Asks for the line at `address`, which may be any address. It does nothing but on x86-64 and AArch64.
#[inline(always)]
pub fn prefetch_line<T>(address: *const T) {
    // SAFETY: it is a hint, which no address makes fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetcht1 [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    _ = address;
}

/// Like [`prefetch_line`], for a line that is about to be written, and that another core may have.
#[inline(always)]
pub fn prefetch_line_to_write<T>(address: *const T) {
    // SAFETY: it is a hint, which no address makes fault.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    _ = address;
}

/// Asks for every line of the `T` at `address`.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    (0..size_of::<T>()).step_by(LINE).for_each(|offset| prefetch_line(address.wrapping_byte_add(offset)));
    if align_of::<T>() < LINE {
        prefetch_line(address.wrapping_add(1).wrapping_byte_sub(1));
    }
}
