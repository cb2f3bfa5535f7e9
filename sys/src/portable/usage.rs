//! What the calling thread, and the whole process, have had of the CPU.

/// In nanoseconds.
pub fn process_cpu_time() -> u64 {
    0
}

/// How often the process's threads have left a CPU while they could have run on.
pub fn process_switches() -> u64 {
    0
}

/// The calling thread's totals.
#[derive(Clone, Copy)]
pub struct Usage {
    /// In nanoseconds. Zero where the system does not count it finely.
    pub cpu: u64,
    /// How often it has slept in the kernel, where the system counts that.
    pub sleeps: Option<u64>,
}

impl Usage {
    /// It takes up to two system calls.
    pub fn of_this_thread() -> Usage {
        Usage { cpu: 0, sleeps: None }
    }
}
