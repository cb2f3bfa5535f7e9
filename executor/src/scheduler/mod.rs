//! What the multi-thread and the current-thread scheduler have in common.

mod view;

pub use view::{MView, PView, SchedView};

use crate::context::MStatus;
use crate::task::Runnable;
use crate::threads::Client;
use std::pin::Pin;
use std::sync::Arc;
use std::thread::JoinHandle;

/// A scheduler, as the owner of its runtime sees it.
pub(crate) trait Scheduler: Client {
    /// Waits for `future`, doing meanwhile whatever this scheduler needs its callers for.
    fn block_on(self: Arc<Self>, future: Pin<&mut dyn Future<Output = ()>>);

    /// The number of Ps.
    fn procs(&self) -> usize;

    /// Changes that, and returns the old number.
    fn set_procs(&self, procs: usize) -> usize;

    /// The M that callers of `block_on` take turns to be, if there is one.
    fn callers_m(&self) -> Option<&Arc<MStatus>>;

    /// Whether any G is queued.
    fn has_queued(&self) -> bool;

    /// How many Gs are queued in no P's ring.
    fn global_len(&self) -> usize;

    /// How many are in the ring and the runnext of P number `p`.
    fn local_len(&self, p: usize) -> usize;

    /// Its own part of the view: the caller adds the Ms that it does not list, and the threads' counts.
    fn view(&self) -> SchedView;

    /// Starts no more runs, and calls `then` once every P has come home. It does that on a thread of its own, whose
    /// handle it returns, if it has one.
    fn close(&self, then: Box<dyn FnOnce() + Send>) -> Option<JoinHandle<()>>;

    /// After `close`: takes the Gs that are queued. From the `last` call on, it disposes of any more itself.
    fn take_queued(&self, last: bool) -> Vec<Runnable>;
}
