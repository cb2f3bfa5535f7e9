//! The netpoller and timer heaps of gmp, and its lock for wakers. Nothing here is a stable interface.

mod clock;
mod lock;
mod netpoll;
mod shim;
mod timer;

pub use clock::{Clock, nanotime, to_instant, to_nanos};
pub use lock::{Guard, Lock, Wakeups};
pub use netpoll::{Direction, IoCount, Netpoller, Registered, Registration, Snapshot, Waiter, flag};
#[cfg(gmp_loom)]
pub use shim::LazyAtomic;
pub use timer::{ShutDown, Timer, TimerHeap};
