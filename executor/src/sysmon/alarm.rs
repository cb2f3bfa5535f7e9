//! When sysmon wakes. Other threads move that moment without waking it.

use crate::shim::{Condvar, Mutex, MutexGuard, lock, wait_on};
use gmp_reactor::nanotime;
use std::io;
use std::time::Duration;

/// A deadline, with state `S` that is changed under the same lock.
pub(super) struct Alarm<S> {
    setting: Mutex<(u64, S)>,
    /// The portable form: it does wake sysmon, which then sleeps again.
    changed: Condvar,
    timerfd: Option<timerfd::TimerFd>,
}

pub(super) struct Setting<'a, S> {
    alarm: &'a Alarm<S>,
    guard: MutexGuard<'a, (u64, S)>,
}

impl<S> Alarm<S> {
    pub(super) fn new(state: S, portable: bool) -> io::Result<Alarm<S>> {
        let timerfd = if portable { None } else { timerfd::TimerFd::new()? };
        Ok(Alarm { setting: Mutex::new((u64::MAX, state)), changed: Condvar::new(), timerfd })
    }

    pub(super) fn lock(&self) -> Setting<'_, S> {
        Setting { alarm: self, guard: lock(&self.setting) }
    }

    /// Sleeps until the deadline, and clears it.
    pub(super) fn wait(&self) -> Setting<'_, S> {
        let mut guard = lock(&self.setting);
        while let Some(left) = guard.0.checked_sub(nanotime()) {
            guard = match &self.timerfd {
                Some(timerfd) => {
                    drop(guard);
                    timerfd.wait();
                    lock(&self.setting)
                }
                None => {
                    let timeout = (guard.0 != u64::MAX).then(|| Duration::from_nanos(left));
                    wait_on(&self.changed, guard, timeout)
                }
            };
        }
        guard.0 = u64::MAX;
        Setting { alarm: self, guard }
    }

    /// Releases the descriptor's hold on the kernel. Nobody waits any more.
    pub(super) fn close(&self) {
        let _guard = lock(&self.setting);
        self.timerfd.iter().for_each(timerfd::TimerFd::close);
    }
}

impl<S> Setting<'_, S> {
    pub(super) fn state(&mut self) -> &mut S {
        &mut self.guard.1
    }

    pub(super) fn set(&mut self, deadline: u64) {
        let old = std::mem::replace(&mut self.guard.0, deadline);
        match &self.alarm.timerfd {
            Some(timerfd) if deadline != old => timerfd.set(deadline),
            None if deadline < old => self.alarm.changed.notify_one(),
            _ => {}
        }
    }

    pub(super) fn no_later_than(&mut self, deadline: u64) {
        self.set(self.guard.0.min(deadline));
    }
}

#[cfg(target_os = "linux")]
mod timerfd {
    use std::io;
    use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

    /// The descriptor is -1 once closed. `set` and `close` are called under the alarm's lock, and
    /// `wait` and `close` by sysmon alone, so none uses a number that has been closed.
    pub(super) struct TimerFd(AtomicI32);

    impl TimerFd {
        pub(super) fn new() -> io::Result<Option<TimerFd>> {
            // SAFETY: it takes no pointers.
            match unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC) } {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(Some(TimerFd(fd.into()))),
            }
        }

        pub(super) fn set(&self, deadline: u64) {
            // Zero would disarm it.
            let left =
                if deadline == u64::MAX { 0 } else { deadline.saturating_sub(gmp_reactor::nanotime()) + 1 };
            // SAFETY: zero is a valid `itimerspec`, and the call only reads it.
            unsafe {
                let mut spec: libc::itimerspec = std::mem::zeroed();
                (spec.it_value.tv_sec, spec.it_value.tv_nsec) =
                    ((left / 1_000_000_000) as _, (left % 1_000_000_000) as _);
                libc::timerfd_settime(self.0.load(Relaxed), 0, &spec, std::ptr::null_mut());
            }
        }

        /// Returns early if a signal interrupts it.
        pub(super) fn wait(&self) {
            let mut expirations = 0u64;
            // SAFETY: the buffer has the eight bytes.
            unsafe { libc::read(self.0.load(Relaxed), (&raw mut expirations).cast(), 8) };
        }

        pub(super) fn close(&self) {
            if let fd @ 0.. = self.0.swap(-1, Relaxed) {
                // SAFETY: the descriptor was ours.
                unsafe { libc::close(fd) };
            }
        }
    }

    impl Drop for TimerFd {
        fn drop(&mut self) {
            self.close();
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod timerfd {
    pub(super) enum TimerFd {}

    impl TimerFd {
        pub(super) fn new() -> std::io::Result<Option<TimerFd>> {
            Ok(None)
        }

        pub(super) fn set(&self, _: u64) {
            match *self {}
        }

        pub(super) fn wait(&self) {
            match *self {}
        }

        pub(super) fn close(&self) {
            match *self {}
        }
    }
}
