//! Running tasks on the caller's own thread: the current-thread scheduler, and `LocalSet`.

mod local_set;
mod m;
mod sched;

pub use local_set::{LocalSet, LocalSetEntered};
pub(crate) use sched::Current;
