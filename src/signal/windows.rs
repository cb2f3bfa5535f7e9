//! The console's control events.
//!
//! An event has its default action, which ends the process, whenever it has no listener. After the last three
//! Windows ends the process in any case, once `main` returns or some seconds have passed.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};

use gmp_executor::{WaitReason, poll_op};
use gmp_sys::signal::{self, Listener};

macro_rules! events {
    ($($name:ident -> $Type:ident = $EVENT:ident, $doc:literal;)+) => {$(
        #[doc = concat!("Starts listening for `", stringify!($EVENT), "_EVENT`: ", $doc)]
        pub fn $name() -> io::Result<$Type> {
            signal::listen(signal::$EVENT).map($Type)
        }

        #[doc = concat!("The events that [`", stringify!($name), "`] listens for.")]
        ///
        /// Every listener hears every event, but several that come between two calls of
        /// [`recv`](Self::recv) count as one.
        #[derive(Debug)]
        #[must_use = "this reports nothing until you call `recv`"]
        pub struct $Type(Listener);

        impl $Type {
            /// Waits for the next event. It never returns None, and it is safe to cancel.
            pub async fn recv(&mut self) -> Option<()> {
                poll_fn(|cx| self.poll_recv(cx)).await
            }

            /// Polls for the next event. Only the task that polled last is woken.
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
                poll_op(cx, WaitReason::Signal, |cx| self.0.poll(cx.waker())).map(Some)
            }
        }
    )+};
}

events! {
    ctrl_c -> CtrlC = CTRL_C, "the user has pressed Ctrl-C.";
    ctrl_break -> CtrlBreak = CTRL_BREAK, "the user has pressed Ctrl-Break.";
    ctrl_close -> CtrlClose = CTRL_CLOSE, "the console is being closed.";
    ctrl_logoff -> CtrlLogoff = CTRL_LOGOFF, "some user is logging off. Only services hear this.";
    ctrl_shutdown -> CtrlShutdown = CTRL_SHUTDOWN, "the system is shutting down. Only services hear this.";
}
