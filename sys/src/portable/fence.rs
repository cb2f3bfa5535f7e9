//! A pair of fences of which one side is free, and the other pays for both.
//!
//! The heavy one makes every running thread of the process execute a full fence, at whatever instruction it
//! has reached. The free side then only has to keep the compiler from reordering.

/// Whether the pair may be used. In a process that already has threads, the first call takes milliseconds.
pub fn is_available() -> bool {
    false
}

/// Acts as a `SeqCst` fence towards `heavy`, and towards nothing else.
#[inline]
pub fn light() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// Takes microseconds. Returns `false`, having ordered nothing, if the kernel cannot do it now.
#[must_use]
pub fn heavy() -> bool {
    false
}
