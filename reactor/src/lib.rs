//! The netpoller and timer heaps of gmp.
// Elsewhere, leave it to gmp-stackful to say why gmp does not build.
#![cfg(unix)]

mod clock;
mod netpoll;
mod shim;
mod timer;

pub use clock::{Clock, nanotime, to_instant, to_nanos};
pub use netpoll::{Direction, Netpoller, Registration, Snapshot, Waiter, flag};
pub use timer::{ShutDown, Timer, TimerHeap};
