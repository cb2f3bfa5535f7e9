//! Where another thread stands, found out without disturbing it.

#[cfg(target_os = "linux")]
mod proc;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
mod sample;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
mod unwind;

use gmp_executor::inspect::Probe;
pub(super) use sample::{StackRequest, stack_of_sleeper};

/// The system call that the thread sleeps in.
pub(super) fn syscall(_thread: Probe) -> Option<String> {
    #[cfg(target_os = "linux")]
    return proc::Call::of(_thread.tid).map(|call| call.name());
    #[cfg(not(target_os = "linux"))]
    None
}

/// Where stacks cannot be had.
#[cfg(not(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace")))]
mod sample {
    use super::Probe;

    pub(crate) fn stack_of_sleeper(_: Probe) -> Vec<usize> {
        Vec::new()
    }

    pub(crate) enum StackRequest {}

    impl StackRequest {
        pub(crate) fn send(_: Probe) -> Option<StackRequest> {
            None
        }

        pub(crate) fn is_answered(&self) -> bool {
            match *self {}
        }

        pub(crate) fn answer(self) -> Vec<usize> {
            match self {}
        }
    }
}
