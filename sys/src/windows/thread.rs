//! A thread passes nothing on here.

use windows_sys::Win32::System::Threading::{GetCurrentThread, SetThreadPriority, THREAD_PRIORITY_HIGHEST};

pub use crate::portable::thread::{ThreadState, has_children};

/// A thread that a timer wakes otherwise waits out the quantum, some 30 ms, of a busy one of equal priority.
pub fn ask_for_prompt_wakeups() {
    // SAFETY: no preconditions.
    unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST) };
}
