//! What the current runtime provides, and what to say when it cannot.
//!
//! Programs match on the first sentence of these messages, so that one is as tokio has it.

use gmp_executor::Unavailable;
use gmp_reactor::{ShutDown, TimerHeap};
use std::io;
use std::sync::Arc;

pub(crate) const NO_RUNTIME: &str = "there is no reactor running, must be called from the context of a Tokio 1.x \
    runtime. gmp has no runtime on this thread: put `#[gmp::main]` or `#[gmp::test]` on the function, or use \
    `Runtime::block_on` or `Handle::enter`";

#[cold]
#[track_caller]
pub(crate) fn no_runtime() -> ! {
    panic!("{NO_RUNTIME}")
}

/// `Option::expect` for what needs a current runtime.
#[inline]
#[track_caller]
pub(crate) fn in_runtime<T>(value: Option<T>) -> T {
    match value {
        Some(value) => value,
        None => no_runtime(),
    }
}

#[cfg(feature = "signal")]
#[track_caller]
pub(crate) fn require_io() {
    shard(0);
}

#[cfg(feature = "net")]
#[track_caller]
pub(crate) fn shard(number: usize) -> Arc<gmp_reactor::Shard> {
    match gmp_executor::current_shard(number) {
        Ok(shard) => shard,
        Err(Unavailable::NoRuntime) => no_runtime(),
        Err(Unavailable::Disabled) => {
            panic!(
                "A Tokio 1.x context was found, but IO is disabled. Call `enable_io` on the runtime builder to enable IO."
            )
        }
    }
}

#[inline]
#[track_caller]
pub(crate) fn timer_heap() -> Arc<TimerHeap> {
    match gmp_executor::current_timer_heap() {
        Ok(heap) => heap,
        Err(Unavailable::NoRuntime) => no_runtime(),
        Err(Unavailable::Disabled) => panic!(
            "A Tokio 1.x context was found, but timers are disabled. Call `enable_time` on the runtime builder to enable timers."
        ),
    }
}

#[cfg(feature = "test-util")]
pub(crate) fn with_clock<R>(f: impl FnOnce(&gmp_reactor::Clock) -> R) -> Option<R> {
    gmp_executor::Sched::current().map(|sched| f(sched.clock()))
}

/// Whether `error` says that the runtime behind a socket has shut down.
pub fn is_rt_shutdown_err(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<ShutDown>())
}

/// The number of the P that runs the caller, counting from zero. None outside a task, in a blocking
/// job, and in a goroutine that has a thread of its own.
///
/// A task keeps the number until it next waits, even if its P is handed off, so two threads can see
/// the same number at once.
pub fn worker_index() -> Option<usize> {
    gmp_executor::current_p()
}
