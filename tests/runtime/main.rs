//! The scheduler as its users see it.
//!
//! The tests assert order, not speed: a task that is meant to hold up its thread does so until the
//! others have shown their progress. A stall is therefore a hang, which the watchdog reports.
#![cfg_attr(not(target_os = "linux"), allow(unused_imports, reason = "some serve only Linux's tests"))]

mod blocking;
mod fairness;
mod faults;
mod futures_crate;
mod idle;
mod load;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod memory;
// Wine reports readiness from another process, at a time of its own.
#[cfg(unix)]
mod order;
mod procs;
mod rig;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;
mod thread_state;
mod threads;
mod timers;
