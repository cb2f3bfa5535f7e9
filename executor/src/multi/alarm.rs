//! When sysmon wakes. Other threads move that moment without waking it.

use crate::shim::{Condvar, Mutex, MutexGuard, lock, wait_on};
use gmp_reactor::nanotime;
use gmp_sys::timer::Timer;
use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A deadline, with state `S` that is changed under the same lock.
pub(super) struct Alarm<S> {
    inner: Mutex<Inner<S>>,
    /// The portable form: it does wake sysmon, which then sleeps again.
    changed: Condvar,
}

struct Inner<S> {
    deadline: u64,
    timer: Option<Arc<Timer>>,
    state: S,
}

pub(super) struct Setting<'a, S> {
    changed: &'a Condvar,
    inner: MutexGuard<'a, Inner<S>>,
}

impl<S> Alarm<S> {
    pub(super) fn new(state: S, portable: bool) -> io::Result<Alarm<S>> {
        let timer = if portable { None } else { Timer::new()?.map(Arc::new) };
        Ok(Alarm { inner: Mutex::new(Inner { deadline: u64::MAX, timer, state }), changed: Condvar::new() })
    }

    pub(super) fn lock(&self) -> Setting<'_, S> {
        Setting { changed: &self.changed, inner: lock(&self.inner) }
    }

    /// Sleeps until the deadline, and clears it.
    pub(super) fn wait(&self) -> Setting<'_, S> {
        let mut inner = lock(&self.inner);
        while let Some(left @ 1..) = inner.deadline.checked_sub(nanotime()) {
            inner = match inner.timer.clone() {
                Some(timer) => {
                    drop(inner);
                    timer.wait();
                    lock(&self.inner)
                }
                None => {
                    let timeout = (inner.deadline != u64::MAX).then(|| Duration::from_nanos(left));
                    wait_on(&self.changed, inner, timeout)
                }
            };
        }
        inner.deadline = u64::MAX;
        Setting { changed: &self.changed, inner }
    }
}

impl<S> Setting<'_, S> {
    pub(super) fn state(&mut self) -> &mut S {
        &mut self.inner.state
    }

    pub(super) fn deadline(&self) -> u64 {
        self.inner.deadline
    }

    pub(super) fn set(&mut self, deadline: u64) {
        let old = std::mem::replace(&mut self.inner.deadline, deadline);
        match &self.inner.timer {
            Some(timer) if deadline != old => {
                timer.set((deadline != u64::MAX).then(|| deadline.saturating_sub(nanotime())))
            }
            None if deadline < old => self.changed.notify_one(),
            _ => {}
        }
    }

    pub(super) fn no_later_than(&mut self, deadline: u64) {
        self.set(self.inner.deadline.min(deadline));
    }

    /// Closes the descriptor. Nobody waits any more.
    pub(super) fn close(&mut self) {
        self.inner.timer = None;
    }
}
