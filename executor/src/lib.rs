//! The G/M/P scheduler of gmp. Use it through the `gmp` crate: nothing here is a stable interface.
//!
//! # Vocabulary
//!
//! - A **G** is a task: a future, a goroutine, or a blocking job ([`g`]).
//! - An **M** is a thread that runs Gs ([`m`]).
//! - A **P** is the right to run Gs, with a run queue and a timer heap ([`p`]). The queue is a ring
//!   of 256 slots and **runnext**, one slot that goes first.
//! - **gopark** suspends a goroutine; **goready** makes a waiting G runnable, and is what its
//!   `Waker` does.
//! - **sysmon** is a thread that watches the Ps. **Hand-off** is sysmon taking a P from an M whose G
//!   blocks or computes, and giving it to another M ([`sysmon`]).
//! - A **lane** is where Gs that are known to be slow wait for an M without a P ([`lanes`]).
//!
//! # Three protocols
//!
//! Each has a file to itself, and a type that cannot be copied stands for the right that it guards.
//!
//! | Question | Answer | Type |
//! |---|---|---|
//! | Who may run this G? | [`g::state`] | `Runnable` |
//! | Who may use this P? | [`lease`] | `Owner` |
//! | Who notices new work? | [`idle`] | |
//!
//! # Lock order
//!
//! No lock is held while user code runs. The idle lists and an M's mailbox are taken under the roll of
//! threads, and an M's lease, its probe and a lane under that M's post. No other is taken under another.
#![allow(rustdoc::private_intra_doc_links)]

mod caps;
mod config;
mod coop;
mod current_thread;
mod g;
mod global;
mod idle;
pub mod inspect;
mod jobs;
mod lanes;
mod lease;
mod local;
#[cfg(all(gmp_loom, test))]
mod loom_models;
mod m;
mod os;
mod p;
mod pinned;
mod rand;
mod ring;
mod sched;
mod shim;
mod shutdown;
mod spawn;
mod sysmon;
mod threads;
mod units;
mod wait;

pub use config::{Config, Flavor, Hook, MAX_PROCS};
pub use coop::{
    Charge, WaitReason, has_budget, note_wait, poll_charge, poll_fair_op, poll_op, unconstrained,
};
pub use g::join::Join;
pub use g::routine::GoOptions;
pub use g::{Failure, GRef, Site};
pub use gmp_stackful::{force_portable, thread_local_blocks};
pub use local::{Entered, current_id, current_p, in_async};
pub use p::PMetrics;
pub use pinned::{Pinned, PinnedEntered};
pub use rand::fastrand;
pub use sched::{Sched, Unavailable, current_netpoller, current_timer_heap};
pub use shutdown::{Patience, Straggler};
pub use spawn::{go, spawn, spawn_blocking};
pub use wait::{blocking, gosched, may_block_in_place, wait};
