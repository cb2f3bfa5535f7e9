//! Where another thread stands, found out without disturbing it.

#[cfg(target_os = "linux")]
mod proc;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
mod sample;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace"))]
mod unwind;

pub(super) use proc::Call;
pub(super) use sample::{StackRequest, stack_of_sleeper};

/// Where the system does not say what a thread sleeps in.
#[cfg(not(target_os = "linux"))]
mod proc {
    use gmp_executor::inspect::Probe;

    #[derive(PartialEq)]
    pub(crate) enum Call {}

    impl Call {
        pub(crate) fn of(_: Probe) -> Option<Call> {
            None
        }

        pub(crate) fn name(&self) -> String {
            match *self {}
        }
    }
}

/// Where stacks cannot be had.
#[cfg(not(all(target_os = "linux", target_arch = "x86_64", feature = "backtrace")))]
mod sample {
    use super::Call;
    use gmp_executor::inspect::Probe;

    pub(crate) fn stack_of_sleeper(_: Probe, _: &Call) -> Vec<usize> {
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
