//! A runtime as its owner sees it: starting it, spawning on it, looking into it, and ending it.

mod gs;
mod sched;
mod shutdown;
mod spawn;

pub use gs::{GView, Run, Sighting, Status, all_gs, gs_with_stacks, running_goroutine};
pub use sched::Sched;
pub use shutdown::{Patience, Straggler};
pub use spawn::{go, spawn, spawn_blocking};
