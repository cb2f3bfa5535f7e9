//! The timer is a timerfd.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use mio::unix::SourceFd;

pub struct Timer(OwnedFd);

impl Timer {
    pub fn new() -> io::Result<Option<Timer>> {
        // SAFETY: the call takes no pointers, and nothing else owns the descriptor that it returns.
        unsafe {
            let fd = crate::unix::check(libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC))?;
            Ok(Some(Timer(OwnedFd::from_raw_fd(fd))))
        }
    }

    pub fn in_poll(
        registry: &mio::Registry,
        token: mio::Token,
        _: &Arc<mio::Waker>,
    ) -> io::Result<Option<Timer>> {
        let Some(timer) = Timer::new()? else { return Ok(None) };
        // It is never read: setting it resets its count.
        registry.register(&mut SourceFd(&timer.0.as_raw_fd()), token, mio::Interest::READABLE)?;
        Ok(Some(timer))
    }

    pub fn calling(_: impl Fn() + Send + Sync + 'static) -> Option<Timer> {
        None
    }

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
        assert_eq!(result, 0, "gmp cannot set its timer: {}", io::Error::last_os_error());
    }

    pub fn wait(&self) {
        let mut expirations = 0u64;
        // SAFETY: the buffer has the eight bytes.
        unsafe { libc::read(self.0.as_raw_fd(), (&raw mut expirations).cast(), 8) };
    }
}
