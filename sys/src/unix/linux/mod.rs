//! What Linux has beyond POSIX.

mod call;
mod cgroup;
pub mod fence;
pub mod limits;
pub mod poll;
pub mod probe;
mod rlimit;
#[cfg(all(target_arch = "x86_64", feature = "backtrace"))]
mod sample;
pub mod thread;
#[cfg(all(target_arch = "x86_64", feature = "backtrace"))]
mod unwind;

pub mod inspect {
    pub use super::call::Call;
    #[cfg(all(target_arch = "x86_64", feature = "backtrace"))]
    pub use super::sample::{StackRequest, stack_of_sleeper};
    #[cfg(not(all(target_arch = "x86_64", feature = "backtrace")))]
    pub use crate::portable::inspect::{StackRequest, stack_of_sleeper};
}
