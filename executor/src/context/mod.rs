//! What running code knows: its mode and its budget, the M under it, and its runtime.
//!
//! The [`Core`] of a runtime and the [`MBase`] of an M are the parts that every kind has. The traits
//! [`Runtime`] and [`M`] reach the rest.

mod budget;
mod core;
mod counts;
mod locals;
mod m;
mod metrics;
mod rand;
mod reason;
mod status;
mod table;
mod trace;

pub use budget::{Charge, has_budget, note_wait, poll_charge, poll_fair_op, poll_op, unconstrained};
pub(crate) use core::{COARSE_TICK, Closing, Core, PInfo, Runtime};
pub use counts::Count;
#[cfg(any(unix, windows))]
pub use locals::current_shard;
pub use locals::{Entered, Unavailable, current_p, current_timer_heap, in_async};
pub(crate) use locals::{Locals, Mode, ModeGuard, enter, install};
pub(crate) use m::{Host, M, MBase, call};
pub use metrics::PMetrics;
pub use rand::choose;
pub(crate) use rand::{fastrand, jitter};
pub use reason::WaitReason;
pub(crate) use status::MStatus;
pub(crate) use table::Table;
pub use trace::{Event, Happening, Track};
