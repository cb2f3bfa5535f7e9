//! The netpoller and timer heaps of gmp. Nothing here is a stable interface.

mod clock;
mod netpoll;
mod shim;
mod shut_down;
mod timer;

pub use clock::{Clock, nanotime, to_instant, to_nanos};
#[cfg(any(unix, windows))]
pub use netpoll::{Direction, Registered, Registration, Shard, Snapshot, Waiter, flag};
pub use netpoll::{IoCount, Netpoller};
pub use shut_down::ShutDown;
pub use timer::{Timer, TimerHeap};
