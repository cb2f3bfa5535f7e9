//! Seeing inside a running program: who waits for what, and which code holds up a thread.
//!
//! All of it works in any release binary. Most needs no code, only `GMP_DEBUG`, a list with commas:
//!
//! | Entry | Effect |
//! |---|---|
//! | `stalls=MS` | Reports each task that holds a thread for that long. See [`Stall`]. |
//! | `stallstacks=1` | Adds the thread's backtrace to those reports. |
//! | `schedtrace=MS` | Prints the scheduler's state that often, as Go does. |
//! | `scheddetail=1` | Adds a line for each P, M and G. |
//! | `sigquit=1` | Prints a [`dump`] on SIGQUIT. |
//! | `deadlock=1` | Reports when every task is asleep with nothing to wake one. |
//! | `trace=FILE` | Writes a timeline that Perfetto opens. |
//!
//! Reports go to standard error. While none is asked for, nothing watches.

pub(crate) mod checks;
mod deadlock;
mod dump;
mod frames;
pub(crate) mod observer;
pub(crate) mod panics;
mod running;
mod schedtrace;
mod sigquit;
mod stalls;
mod stats;
mod suspect;
mod trace;

pub use crate::calls::BlockingCalls;
pub use dump::{Dump, Task, TaskKind, TaskState, dump};
pub use sigquit::dump_on_sigquit;
pub use stalls::{Stall, StallKind};
pub use stats::{HeldBack, Restraint, Stats, stats};

/// Writes `text` to standard error in one piece. If that is closed, there is nobody to tell.
pub(crate) fn report(text: impl std::fmt::Display) {
    drop(std::io::Write::write_all(&mut std::io::stderr(), format!("{text}\n").as_bytes()));
}
