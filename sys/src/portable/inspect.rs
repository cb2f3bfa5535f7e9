//! Where another thread stands, found out without disturbing it.

use crate::probe::Probe;

/// A system call that a thread sleeps in.
#[derive(PartialEq)]
pub enum Call {}

impl Call {
    /// None if the thread is running, or the system does not say.
    pub fn of(_thread: Probe) -> Option<Call> {
        None
    }

    /// As the system's manual has it.
    pub fn name(&self) -> String {
        match *self {}
    }
}

/// The thread's return addresses, innermost first. Empty unless it stays in `_call`.
pub fn stack_of_sleeper(_thread: Probe, _call: &crate::inspect::Call) -> Vec<usize> {
    Vec::new()
}

/// Asks a running thread for its stack. It answers once it has had a CPU.
pub enum StackRequest {}

impl StackRequest {
    /// None if it cannot be asked now.
    pub fn send(_thread: Probe) -> Option<StackRequest> {
        None
    }

    /// Whether the answer has come.
    pub fn is_answered(&self) -> bool {
        match *self {}
    }

    /// The thread's return addresses, innermost first. Empty if it has not answered.
    pub fn answer(self) -> Vec<usize> {
        match self {}
    }
}
