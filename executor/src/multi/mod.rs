//! The multi-thread scheduler: Go's Ps and Ms, and sysmon.
//!
//! From the bottom up: the [`lease`] says who may use a [P](p), [`idle`] who notices new work, and [`pace`] when
//! sysmon next looks. [`sched`] is the state that all threads share. [`m`] is what each M does, and [`sysmon`]
//! what that does.

mod alarm;
mod handle;
mod idle;
mod lease;
#[cfg(all(gmp_loom, test))]
mod loom_models;
mod m;
mod p;
mod pace;
mod patience;
mod sched;
mod sysmon;

pub(crate) use sched::Multi;

use crate::config::Config;
use gmp_reactor::Netpoller;
use std::io;
use std::sync::Arc;

impl Multi {
    /// It has no threads until it is started, and lives until it is closed.
    pub(crate) fn new(config: Config, poller: Arc<Netpoller>) -> io::Result<Arc<Multi>> {
        Multi::with_main(config, poller, m::main)
    }

    pub(crate) fn start(self: &Arc<Self>) -> io::Result<()> {
        self.start_sysmon(sysmon::main)?;
        self.start_ms()
    }
}
