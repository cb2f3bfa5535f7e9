//! An alarm that ends the poller's wait more exactly than the millisecond timeout of `epoll_wait`.

pub(super) use imp::TimerFd;

#[cfg(any(target_os = "linux", target_os = "android"))]
mod imp {
    use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
    use std::{io, mem, ptr};

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};

    const NANOS_PER_SEC: u64 = 1_000_000_000;

    /// It is never read: each expiry is an edge, and setting it resets the count.
    pub struct TimerFd(OwnedFd);

    impl TimerFd {
        /// A timer whose expiries arrive under `token`, where the system has such timers.
        pub fn new(registry: &Registry, token: Token) -> io::Result<Option<Self>> {
            // SAFETY: the call takes no pointers.
            let fd = unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC) };
            if fd < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: `fd` is open, and nothing else owns it.
            let timer = Self(unsafe { OwnedFd::from_raw_fd(fd) });
            registry.register(&mut SourceFd(&fd), token, Interest::READABLE)?;
            Ok(Some(timer))
        }

        /// Expires once, `nanos` from now, in place of any earlier setting. Zero would disarm it.
        pub fn set(&self, nanos: u64) {
            debug_assert_ne!(nanos, 0);
            // SAFETY: the struct holds only integers.
            let mut spec: libc::itimerspec = unsafe { mem::zeroed() };
            spec.it_value.tv_sec = (nanos / NANOS_PER_SEC).min(i32::MAX as u64) as _;
            spec.it_value.tv_nsec = (nanos % NANOS_PER_SEC) as _;
            // SAFETY: `spec` outlives the call, and the old value is not asked for.
            let result = unsafe { libc::timerfd_settime(self.0.as_raw_fd(), 0, &spec, ptr::null_mut()) };
            assert_eq!(result, 0, "the netpoller cannot set its timer: {}", io::Error::last_os_error());
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod imp {
    pub enum TimerFd {}

    impl TimerFd {
        pub fn new(_: &mio::Registry, _: mio::Token) -> std::io::Result<Option<Self>> {
            Ok(None)
        }

        pub fn set(&self, _: u64) {
            match *self {}
        }
    }
}
