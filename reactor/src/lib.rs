//! The netpoller and timer heaps of gmp.

mod clock;
mod netpoll;
mod shim;

pub use clock::nanotime;
pub use netpoll::{Direction, Netpoller, Registration, Snapshot, Waiter, flag};
