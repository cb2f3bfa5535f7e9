//! Parking a goroutine inside a call to the C library, for `gmp::park_blocking_calls!`.
//!
//! Such a call can come from anywhere: from an allocator, a signal handler, or the scheduler's own locks. So:
//!
//! 1. Only a [`Caller`] parks, and there is none in code that is [critical](gmp_sys::critical).
//! 2. A caller does whatever may allocate on its M's thread-locals, and not on its own. To an allocator that is in
//!    the middle of a call, that is the work of another thread.
//! 3. Any other code that wakes a futex only unlinks the waiters, and leaves goready to the [relay](super::sleepers::relay).

mod caller;
mod deadline;
pub mod futex;

pub(crate) use super::sleepers::relay::flush;
pub use super::sleepers::relay::{has_started, wake_at};
pub use caller::Caller;
pub use deadline::Deadline;
