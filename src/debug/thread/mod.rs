//! Where another thread stands, found out without disturbing it.

#[cfg(target_os = "linux")]
mod proc;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
mod sample;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
mod unwind;

use gmp_executor::inspect::Probe;

/// The system call that the thread sleeps in.
pub(super) fn syscall(_thread: Probe) -> Option<String> {
    #[cfg(target_os = "linux")]
    return proc::Call::of(_thread.tid).map(|call| call.name());
    #[cfg(not(target_os = "linux"))]
    None
}

/// The thread's return addresses, innermost first. Empty where they cannot be had.
pub(super) fn stack(_thread: Probe) -> Vec<usize> {
    #[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
    if let Some(sample) = sample::Sample::of(_thread) {
        return unwind::return_addresses(&sample);
    }
    Vec::new()
}
