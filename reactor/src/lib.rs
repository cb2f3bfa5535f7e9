//! The netpoller and timer heaps of gmp, and its lock for wakers. Nothing here is a stable interface.

mod clock;
mod lock;
mod netpoll;
mod shim;
mod shut_down;
mod timer;

pub use clock::{Clock, nanotime, to_instant, to_nanos};
pub use lock::{Guard, Lock, Wakeups};
#[cfg(any(unix, windows))]
pub use netpoll::{Direction, Registered, Registration, Shard, Snapshot, Waiter, flag};
pub use netpoll::{IoCount, Netpoller};
#[cfg(gmp_loom)]
pub use shim::LazyAtomic;
pub use shut_down::ShutDown;
pub use timer::{Timer, TimerHeap};
