//! A stack to report an overflow on.

use std::mem;
use std::ptr::{self, NonNull};

use super::memory;

/// An alternate signal stack, for a thread to which Rust's runtime gave none.
pub struct SignalStack(NonNull<u8>);

impl SignalStack {
    const SIZE: usize = 128 << 10;

    fn current() -> libc::stack_t {
        // SAFETY: zeros are a valid `stack_t`, and this call only fills it in.
        unsafe {
            let mut current = mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut current);
            current
        }
    }

    /// Without memory for one, an overflow still kills the process, but with no message.
    pub fn install() -> Option<SignalStack> {
        if Self::current().ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        let stack = SignalStack(memory::map(memory::guard_size() + Self::SIZE).ok()?);
        // SAFETY: the mapping is new, and stays until `drop` has taken it back from the kernel.
        unsafe {
            memory::protect(stack.0).ok()?;
            libc::sigaltstack(&stack.describe(0), ptr::null_mut());
        }
        Some(stack)
    }

    fn describe(&self, ss_flags: libc::c_int) -> libc::stack_t {
        libc::stack_t {
            ss_sp: self.0.as_ptr().wrapping_add(memory::guard_size()).cast(),
            ss_flags,
            ss_size: Self::SIZE,
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let disabled = self.describe(libc::SS_DISABLE);
        // SAFETY: this is the thread that installed it, and the mapping goes only once the kernel has let go.
        unsafe {
            if Self::current().ss_sp != disabled.ss_sp || libc::sigaltstack(&disabled, ptr::null_mut()) == 0 {
                memory::unmap(self.0, memory::guard_size() + Self::SIZE);
            }
        }
    }
}
