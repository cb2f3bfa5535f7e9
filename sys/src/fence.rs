//! A pair of fences of which one side is free, and the other pays for both.
//!
//! Linux's `membarrier` makes every running thread of the process execute a full fence, at whatever
//! instruction it has reached. The free side then only has to keep the compiler from reordering.

use std::sync::OnceLock;

/// Whether the pair may be used. In a process that already has threads, the first call takes milliseconds.
pub fn is_available() -> bool {
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    *REGISTERED.get_or_init(|| membarrier(REGISTER_PRIVATE_EXPEDITED) && heavy())
}

/// Acts as a `SeqCst` fence towards [`heavy`], and towards nothing else.
#[inline]
pub fn light() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// Takes microseconds. Returns `false`, having ordered nothing, if the kernel is short of memory.
#[must_use]
pub fn heavy() -> bool {
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    membarrier(PRIVATE_EXPEDITED)
}

#[cfg(target_os = "linux")]
fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn membarrier(_: libc::c_int) -> bool {
    false
}
