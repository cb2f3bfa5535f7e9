//! What stacks of our own need. There is no portable form: other systems have no such stacks.

mod fault;
pub mod memory;
mod signal_stack;

pub use fault::{RawStderr, on_faults, stay_loaded};
pub use signal_stack::SignalStack;

/// Has the thread that forks call `before`, and then one of the others.
///
/// # Safety
/// They may be called so.
pub unsafe fn at_fork([before, in_parent, in_child]: [unsafe extern "C" fn(); 3]) {
    // SAFETY: the caller's.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}
