//! What Linux has beyond POSIX.

mod cgroup;
pub mod fence;
pub mod limits;
pub mod probe;
mod rlimit;
pub mod thread;
