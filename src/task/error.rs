//! Why a task gave no result.

use super::Id;
use gmp_executor::Failure;
use std::any::Any;
use std::{error, fmt, io};

type Payload = Box<dyn Any + Send + 'static>;

/// A task panicked, or was cancelled. One that could not get a stack or a thread counts as having
/// panicked, with a message that names the limit.
pub struct JoinError {
    id: Id,
    panic: Option<Payload>,
}

// SAFETY: through a shared reference, the payload is only asked for its type, and read only if that
// is one of two that are `Sync`.
unsafe impl Sync for JoinError {}

impl JoinError {
    pub(super) fn new(id: Id, failure: Failure) -> JoinError {
        match failure {
            Failure::Cancelled => JoinError { id, panic: None },
            Failure::Panic(payload) => {
                crate::debug::panics::joined(id.0);
                JoinError { id, panic: Some(payload) }
            }
        }
    }

    /// Whether the task was aborted, or its runtime shut down.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// What the task panicked with, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    /// If the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Payload {
        self.panic.expect("`into_panic` on a task that was cancelled")
    }

    /// What the task panicked with, or this error again if it was cancelled.
    pub fn try_into_panic(mut self) -> Result<Payload, JoinError> {
        self.panic.take().ok_or(self)
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    fn message(&self) -> Option<&str> {
        let payload = self.panic.as_deref()?;
        payload
            .downcast_ref::<&str>()
            .copied()
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "task {} panicked with message {message:?}", self.id),
            None if self.is_panic() => write!(f, "task {} panicked", self.id),
            None => write!(f, "task {} was cancelled", self.id),
        }
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) => write!(f, "JoinError::Panic({:?}, {message:?}, ...)", self.id),
            None if self.is_panic() => write!(f, "JoinError::Panic({:?}, ...)", self.id),
            None => write!(f, "JoinError::Cancelled({:?})", self.id),
        }
    }
}

impl error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> io::Error {
        io::Error::other(if error.is_panic() { "task panicked" } else { "task was cancelled" })
    }
}
