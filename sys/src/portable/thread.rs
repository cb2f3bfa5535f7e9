//! What a thread passes on to the threads and processes that it starts.

/// The settings that user code can change for its own thread alone, and that new threads inherit.
#[derive(Clone, PartialEq)]
pub struct ThreadState;

impl ThreadState {
    /// What the system does not tell is the same for every thread.
    pub fn of_this_thread() -> ThreadState {
        ThreadState
    }
}

/// Whether a process that belongs to this very thread has yet to be reaped. Its parent-death signal, if it
/// has asked for one, would fire when the thread ends.
pub fn has_children() -> bool {
    false
}

/// Asks that this thread get a CPU as soon as it wakes. Threads that it starts do not inherit that.
pub fn ask_for_prompt_wakeups() {}
