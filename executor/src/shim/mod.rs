//! The one source of atomics and locks for the scheduler's protocols, so that loom can run them.

#[cfg(not(all(gmp_loom, test)))]
pub(crate) use {crossbeam_deque::Injector, std::sync as imp};
#[cfg(all(gmp_loom, test))]
pub(crate) use {loom::sync as imp, model::Injector};

pub(crate) use crossbeam_deque::Steal;
pub(crate) use imp::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering, fence};
pub(crate) use imp::{Condvar, Mutex};

pub(crate) type MutexGuard<'a, T> = gmp_sys::critical::Held<imp::MutexGuard<'a, T>>;

/// Locks `mutex`. User code never runs under the scheduler's locks, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    MutexGuard::new(|| mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
}

/// Waits on `condvar`, for `timeout` at most if there is one. It may return early.
pub(crate) fn wait_on<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Option<std::time::Duration>,
) -> MutexGuard<'a, T> {
    guard.map(|guard| match timeout {
        Some(timeout) => condvar.wait_timeout(guard, timeout).unwrap_or_else(|poison| poison.into_inner()).0,
        None => condvar.wait(guard).unwrap_or_else(|poison| poison.into_inner()),
    })
}

/// Waits a little for another thread to finish a short step.
pub(crate) fn pause(backoff: &crossbeam_utils::Backoff) {
    if backoff.is_completed() {
        std::thread::sleep(std::time::Duration::from_micros(100))
    } else {
        backoff.snooze()
    }
}

#[cfg(all(gmp_loom, test))]
pub(crate) mod model;
