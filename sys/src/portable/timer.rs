//! A timer that is finer than a millisecond, and that any thread can move without waking its sleeper.

use std::io;

/// It never expires early, as [`Instant`](std::time::Instant) measures time. Each constructor returns None
/// where the system has no such timer.
pub enum Timer {}

impl Timer {
    /// One to [`wait`](Self::wait) for.
    pub fn new() -> io::Result<Option<Timer>> {
        Ok(None)
    }

    /// One whose expiries are events with `_token`, which must be the token of `_bell` too.
    #[cfg(any(unix, windows))]
    pub fn in_poll(
        _registry: &mio::Registry,
        _token: mio::Token,
        _bell: &std::sync::Arc<mio::Waker>,
    ) -> io::Result<Option<Timer>> {
        Ok(None)
    }

    /// One that calls `_ring` at each expiry. Only for systems whose own timed waits are coarse.
    pub fn calling(_ring: impl Fn() + Send + Sync + 'static) -> Option<Timer> {
        None
    }

    /// Expires once, `_nanos` from now, or with None never, in place of any earlier setting.
    pub fn set(&self, _nanos: Option<u64>) {
        match *self {}
    }

    /// Sleeps until it expires, or a signal interrupts that.
    pub fn wait(&self) {
        match *self {}
    }
}
