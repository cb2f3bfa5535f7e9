use std::os::fd::AsRawFd;
use std::{fmt, io};

use super::AsyncFd;
use crate::io::Ready;
use crate::io::evented::{Event, would_block};

/// Readiness that an [`AsyncFd`] has reported. Dropping this leaves the descriptor marked as ready.
#[must_use = "say whether the descriptor is still ready, with `try_io`, `clear_ready` or `retain_ready`"]
pub struct AsyncFdReadyGuard<'a, T: AsRawFd> {
    pub(super) fd: &'a AsyncFd<T>,
    pub(super) event: Event,
}

/// An [`AsyncFdReadyGuard`] that lends its descriptor mutably.
#[must_use = "say whether the descriptor is still ready, with `try_io`, `clear_ready` or `retain_ready`"]
pub struct AsyncFdReadyMutGuard<'a, T: AsRawFd> {
    pub(super) fd: &'a mut AsyncFd<T>,
    pub(super) event: Event,
}

/// The operation given to a guard's `try_io` would have blocked. Wait for readiness again.
#[derive(Debug)]
pub struct TryIoError(());

macro_rules! guard {
    ($Guard:ident, $name:literal) => {
        impl<T: AsRawFd> $Guard<'_, T> {
            /// The readiness that was reported, less what has been cleared through this guard.
            pub fn ready(&self) -> Ready {
                self.event.ready
            }

            /// Marks the descriptor as not ready, after an operation returned `WouldBlock`. An event that
            /// came after this guard's is kept, and so is a closed direction.
            pub fn clear_ready(&mut self) {
                self.clear_ready_matching(self.event.ready);
            }

            /// Like [`clear_ready`](Self::clear_ready), for `ready` alone. After a wait for both directions,
            /// clear only the one that blocked.
            pub fn clear_ready_matching(&mut self, ready: Ready) {
                if !self.event.ready.is_empty() {
                    self.fd.io.watch().clear(self.event, ready);
                    self.event.ready = self.event.ready - ready;
                }
            }

            /// Does nothing, and so shows the reader that the readiness is left set on purpose.
            pub fn retain_ready(&mut self) {}

            fn settle<R>(&mut self, result: io::Result<R>) -> Result<io::Result<R>, TryIoError> {
                if would_block(&result) {
                    self.clear_ready();
                    return Err(TryIoError(()));
                }
                Ok(result)
            }
        }

        impl<T: AsRawFd + fmt::Debug> fmt::Debug for $Guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct($name).field("async_fd", &self.fd).finish()
            }
        }
    };
}

guard!(AsyncFdReadyGuard, "ReadyGuard");
guard!(AsyncFdReadyMutGuard, "MutReadyGuard");

impl<'a, T: AsRawFd> AsyncFdReadyGuard<'a, T> {
    /// Calls `f`. If it returns `WouldBlock`, clears the readiness and fails; any other result is passed on.
    pub fn try_io<R>(
        &mut self,
        f: impl FnOnce(&'a AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        self.settle(f(self.fd))
    }

    /// The `AsyncFd` that is ready.
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        self.fd
    }

    /// The value that holds the descriptor.
    pub fn get_inner(&self) -> &'a T {
        self.fd.get_ref()
    }
}

impl<T: AsRawFd> AsyncFdReadyMutGuard<'_, T> {
    /// Calls `f`. If it returns `WouldBlock`, clears the readiness and fails; any other result is passed on.
    pub fn try_io<R>(
        &mut self,
        f: impl FnOnce(&mut AsyncFd<T>) -> io::Result<R>,
    ) -> Result<io::Result<R>, TryIoError> {
        let result = f(self.fd);
        self.settle(result)
    }

    /// The `AsyncFd` that is ready.
    pub fn get_ref(&self) -> &AsyncFd<T> {
        self.fd
    }

    /// The `AsyncFd` that is ready, mutably.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.fd
    }

    /// The value that holds the descriptor.
    pub fn get_inner(&self) -> &T {
        self.fd.get_ref()
    }

    /// The value that holds the descriptor, mutably.
    pub fn get_inner_mut(&mut self) -> &mut T {
        self.fd.get_mut()
    }
}
