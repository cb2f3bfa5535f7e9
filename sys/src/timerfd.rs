//! A timer that is finer than a millisecond, and that any thread can move without waking its sleeper.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// Each expiry makes it readable, and is an edge to a poller.
pub struct TimerFd(OwnedFd);

impl AsFd for TimerFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl TimerFd {
    /// Sleeps until it expires, or a signal interrupts that.
    pub fn wait(&self) {
        let mut expirations = 0u64;
        // SAFETY: the buffer has the eight bytes.
        unsafe { libc::read(self.0.as_raw_fd(), (&raw mut expirations).cast(), 8) };
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
impl TimerFd {
    /// None where the system has no such timers.
    pub fn new() -> std::io::Result<Option<TimerFd>> {
        use std::os::fd::FromRawFd;
        // SAFETY: the call takes no pointers, and nothing else owns the descriptor that it returns.
        unsafe {
            match libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC) {
                -1 => Err(std::io::Error::last_os_error()),
                fd => Ok(Some(TimerFd(OwnedFd::from_raw_fd(fd)))),
            }
        }
    }

    /// Expires once, `nanos` from now, or with None never, in place of any earlier setting.
    pub fn set(&self, nanos: Option<u64>) {
        const SECOND: u64 = 1_000_000_000;
        // To the kernel, zero is never.
        let nanos = nanos.map_or(0, |nanos| nanos.max(1));
        // SAFETY: zero is a valid `itimerspec`, and the call only reads it.
        let result = unsafe {
            let mut spec: libc::itimerspec = std::mem::zeroed();
            spec.it_value.tv_sec = (nanos / SECOND).min(i32::MAX as u64) as _;
            spec.it_value.tv_nsec = (nanos % SECOND) as _;
            libc::timerfd_settime(self.0.as_raw_fd(), 0, &spec, std::ptr::null_mut())
        };
        assert_eq!(result, 0, "gmp cannot set its timer: {}", std::io::Error::last_os_error());
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
impl TimerFd {
    /// Always None.
    pub fn new() -> std::io::Result<Option<TimerFd>> {
        Ok(None)
    }

    /// There is no timer to call it on.
    pub fn set(&self, _: Option<u64>) {}
}
