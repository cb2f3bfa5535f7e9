//! The heavy fence is membarrier(2).

use std::sync::OnceLock;

pub use crate::portable::fence::light;

pub fn is_available() -> bool {
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;
    static REGISTERED: OnceLock<bool> = OnceLock::new();
    *REGISTERED.get_or_init(|| membarrier(REGISTER_PRIVATE_EXPEDITED) && heavy())
}

#[must_use]
pub fn heavy() -> bool {
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    membarrier(PRIVATE_EXPEDITED)
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}
