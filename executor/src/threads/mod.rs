//! The one owner of a runtime's threads: it starts, names, counts, lends and retires them.
//!
//! A thread with no duty sleeps here. It may be lent to the scheduler, tied to a goroutine, or sent to run
//! blocking jobs, and then comes back. [`caps`] says how many may do each.

mod caps;
mod jobs;
mod mailbox;
mod pool;
mod roll;
mod spare;
mod thread;

pub(crate) use mailbox::Mailbox;
pub(crate) use pool::{Client, Start, Threads};
pub(crate) use roll::Refusal;
pub(crate) use thread::Afterwards;

use crate::context::Core;
use std::sync::{Arc, Weak};

impl Threads {
    /// `procs` is how many threads `client` needs for itself.
    pub(crate) fn new(core: Arc<Core>, client: Weak<dyn Client>, procs: usize) -> Threads {
        Threads::with_main(core, client, procs, spare::main)
    }
}
