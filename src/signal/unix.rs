//! Any Unix signal.

use std::ffi::c_int;
use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use gmp_executor::{WaitReason, poll_op};
use gmp_sys::signal::{Listener, listen};

use crate::runtime::context;

/// Which signal to listen for.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($(#[$attr:meta])* $name:ident = $SIGNAL:ident, $doc:literal;)+) => {$(
        #[doc = concat!("`", stringify!($SIGNAL), "`: ", $doc)]
        $(#[$attr])*
        pub const fn $name() -> SignalKind {
            SignalKind(libc::$SIGNAL)
        }
    )+};
}

impl SignalKind {
    /// The signal with this number.
    pub const fn from_raw(signum: c_int) -> SignalKind {
        SignalKind(signum)
    }

    /// The signal's number.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }

    kinds! {
        alarm = SIGALRM, "a real-time timer has run out.";
        child = SIGCHLD, "a child process has ended, stopped or continued.";
        hangup = SIGHUP, "the terminal is gone. Daemons take it as a request to reload.";
        #[cfg(any(
            target_vendor = "apple",
            target_os = "dragonfly",
            target_os = "freebsd",
            target_os = "illumos",
            target_os = "netbsd",
            target_os = "openbsd",
        ))]
        info = SIGINFO, "Ctrl-T, a request for progress.";
        interrupt = SIGINT, "Ctrl-C.";
        io = SIGIO, "a descriptor in `O_ASYNC` mode is ready.";
        pipe = SIGPIPE, "a write found no reader.";
        quit = SIGQUIT, "Ctrl-\\\\, a request to end with a core dump.";
        terminate = SIGTERM, "a request to end.";
        user_defined1 = SIGUSR1, "whatever the program likes.";
        user_defined2 = SIGUSR2, "whatever the program likes.";
        window_change = SIGWINCH, "the terminal has a new size.";
    }
}

impl From<c_int> for SignalKind {
    fn from(signum: c_int) -> SignalKind {
        SignalKind(signum)
    }
}

impl From<SignalKind> for c_int {
    fn from(kind: SignalKind) -> c_int {
        kind.0
    }
}

/// Starts listening for `kind`, whose default action is gone from then on.
///
/// It fails for a number that is no signal, and for `SIGKILL`, `SIGSTOP`, `SIGILL`, `SIGFPE` and `SIGSEGV`.
///
/// # Panics
/// Outside a runtime with I/O enabled.
#[track_caller]
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    context::require_io();
    listen(kind.0).map(Signal)
}

/// The deliveries of one signal, from [`signal`].
///
/// Every listener hears every delivery, but several that come between two calls of [`recv`](Self::recv)
/// count as one.
#[derive(Debug)]
#[must_use = "this reports nothing until you call `recv`"]
pub struct Signal(Listener);

impl Signal {
    /// Waits for the next delivery. It never returns None, and it is safe to cancel.
    pub async fn recv(&mut self) -> Option<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// Polls for the next delivery. Only the task that polled last is woken.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        poll_op(cx, WaitReason::Signal, |cx| self.0.poll(cx.waker())).map(Some)
    }
}
