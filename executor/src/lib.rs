//! The G/M/P scheduler of gmp. Use it through the `gmp` crate: nothing here is a stable interface.
//!
//! # Vocabulary
//!
//! - A **G** is a task: a future, a goroutine, or a blocking job.
//! - An **M** is a thread that runs Gs.
//! - A **P** is the right to run Gs, with a run queue and a timer heap. The queue is a ring of 256 slots and
//!   **runnext**, one slot that goes first.
//! - **gopark** suspends a goroutine; **goready** makes a waiting G runnable, and is what its `Waker` does.
//! - **sysmon** is a thread that watches the Ps. **Hand-off** is sysmon taking a P from an M whose G blocks or
//!   computes, and giving it to another M.
//! - A **lane** is where Gs that are known to be slow wait for an M without a P.
//!
//! # Layers
//!
//! Each imports only those above it, which `tests/layers.rs` checks. A call the other way goes through a trait
//! that the caller's layer defines.
//!
//! | Layer | Job | Its traits |
//! |---|---|---|
//! | [`task`] | The G: header, state, slab, waker, join | `Home`, `RunQueue`, `Watcher` |
//! | [`context`] | What running code knows: its mode and budget, its M, its runtime | `M`, `Runtime` |
//! | [`goroutine`] | A G with a stack: gopark, the switch, `wait` | `Carrier` |
//! | [`lanes`] | Which Gs are slow, and how many threads they should have | |
//! | [`threads`] | Every thread of a runtime; jobs and locked goroutines | `Client` |
//! | [`scheduler`] | What the next two have in common | `Scheduler` |
//! | [`multi`] | Ps, stealing, the lease, sysmon | |
//! | [`current`] | The current-thread scheduler, and `LocalSet` | |
//! | [`runtime`] | Starting, spawning, inspecting, and the order of shutdown | |
//!
//! # Three protocols
//!
//! Each has a file to itself, and a type that cannot be copied stands for the right that it guards.
//!
//! | Question | Answer | Type |
//! |---|---|---|
//! | Who may run this G? | `task/state.rs` | `Runnable` |
//! | Who may use this P? | `multi/lease.rs` | `Owner` |
//! | Who notices new work? | `multi/idle.rs` | |
//!
//! # Lock order
//!
//! No lock is held while user code runs. An M's lease, its probe and a lane are taken under that M's post in a
//! lane. No other lock is taken under another.
#![allow(rustdoc::private_intra_doc_links)]

mod config;
mod context;
mod current;
mod goroutine;
mod lanes;
mod multi;
mod runtime;
mod scheduler;
mod shim;
mod task;
mod threads;
mod units;

pub use config::{Config, Flavor, Hook, MAX_PROCS, Unstable};
#[cfg(any(unix, windows))]
pub use context::current_shard;
pub use context::{
    Charge, Count, Entered, PMetrics, Unavailable, WaitReason, choose, current_p, current_timer_heap,
    has_budget, in_async, note_wait, poll_charge, poll_fair_op, poll_op, unconstrained,
};
pub use current::{LocalSet, LocalSetEntered};
pub use gmp_stackful::{force_portable, thread_local_blocks};
pub use gmp_sys::critical;
pub use goroutine::{GoOptions, blocking, call, gosched, interrupt, may_block_in_place, wait};
pub use runtime::{Patience, Sched, Straggler, go, spawn, spawn_blocking};
pub use task::{
    Birth, Failure, GRef, Join, Label, Notice, Site, Watcher, Watchers, contain, current_id, fresh_id,
    on_goroutine_panic,
};

/// Views of a running scheduler, for debugging. Nothing here stops the world or polls a G, so a view is a blend
/// of the moments that it took to make.
pub mod inspect {
    pub use crate::context::{Event, Happening, Track};
    pub use crate::lanes::{Held, Restraint};
    pub use crate::runtime::{GView, Run, Sighting, Status, all_gs, gs_with_stacks, running_goroutine};
    pub use crate::scheduler::{MView, PView, SchedView};
    pub use crate::task::Kind;
    pub use gmp_sys::probe::{Activity, Probe};
}
