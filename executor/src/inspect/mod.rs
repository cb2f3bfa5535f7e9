//! Views of a running scheduler, for debugging. Nothing here stops the world or polls a G, so a view
//! is a blend of the moments that it took to make.

mod gs;
mod sched;
pub(crate) mod trace;

pub use crate::g::Kind;
pub use crate::lanes::{Held, Restraint};
pub use crate::os::probe::{Activity, Probe};
pub use gs::{GView, Status, all_gs, gs_with_stacks};
pub use sched::{MView, PView, Run, SchedView};
pub use trace::{Event, Happening, Track};
