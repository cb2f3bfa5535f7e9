//! What the kernel can tell about an M whose G has not come back.

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Asleep in the kernel.
    Blocked,
    /// On a CPU or waiting for one.
    Runnable {
        /// The nanoseconds that it has used so far.
        cpu: u64,
    },
}

/// What a thread needs before it can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Nothing but a CPU.
    Cpu,
    /// A page, or the lock on the process's mappings.
    Memory,
    /// The mutex at this address.
    Mutex(usize),
    /// Some other word from a thread of this process.
    Thread,
    /// This descriptor.
    Descriptor(usize),
    /// The time, a child process, or whatever else is outside the process.
    Outside,
}

/// Lets other threads ask about the thread that made it. Each answer is None where the kernel does not say,
/// as without /proc or with no descriptor to spare.
#[derive(Clone, Copy)]
pub struct Probe;

impl Probe {
    /// One for the caller.
    pub fn of_this_thread() -> Probe {
        Probe
    }

    /// What the thread is doing.
    pub fn activity(&self) -> Option<Activity> {
        None
    }

    /// Its activity, and whether it sleeps only for want of [`Need::Memory`].
    pub fn activity_and_paging(&self) -> Option<(Activity, bool)> {
        None
    }

    /// What it needs before it can go on.
    pub fn need(&self) -> Option<Need> {
        None
    }
}
