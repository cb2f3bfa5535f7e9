//! The netpoller: one epoll or kqueue instance, or one completion port, for a runtime.
//!
//! Each descriptor is added once, edge-triggered. Its readiness and waiters are its own, so a read, a write
//! or a wait touches nothing that the runtime shares. Wakers are never called here: they are handed to the
//! scheduler, which decides where their tasks run.
//!
//! Lock order: `selector`, the alarm in [`Sleep`], `handles`. The table's locks are leaves.

mod desc;
mod kernel;
mod readiness;
mod registration;
mod sleep;
mod table;

#[cfg(all(test, gmp_loom))]
mod loom_models;
#[cfg(all(test, not(gmp_loom)))]
mod tests;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

pub use self::desc::Direction;
use self::kernel::{Handles, Selector};
pub use self::readiness::{Snapshot, flag};
pub use self::registration::{Registered, Registration, Waiter};
use self::sleep::{NEVER, Sleep};
use self::table::Table;
use crate::nanotime;
use crate::shim::Mutex;

/// macOS's `kevent` refuses a timeout of many years, such as that of `sleep(Duration::MAX)`.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Turns the kernel's I/O events into wakers, and gives an idle thread somewhere to sleep.
pub struct Netpoller {
    /// Held by the thread that polls. `None` after shutdown.
    selector: Mutex<Option<Selector>>,
    /// Locked for writing only by shutdown, which leaves `None`.
    handles: RwLock<Option<Handles>>,
    has_timer: bool,
    sleep: Sleep,
    table: Table,
    counts: [AtomicU64; 3],
}

/// What a netpoller counts under `--cfg tokio_unstable`.
#[derive(Clone, Copy, Debug)]
pub enum IoCount {
    /// Descriptors that it has begun to watch.
    Registered,
    /// Those that it has ceased to.
    Deregistered,
    /// Their events.
    Events,
}

impl Netpoller {
    /// A netpoller that takes up to `max_events` from the kernel at a time. A `portable` one does without a
    /// fine timer, as some systems must, and so may round a wait up to the next millisecond.
    pub fn new(max_events: usize, portable: bool) -> io::Result<Arc<Self>> {
        kernel::with_io(max_events, portable).map(Self::from_halves)
    }

    /// One that is only a place to sleep. It holds no descriptor, and can watch none.
    pub fn without_io() -> Arc<Self> {
        Self::from_halves(kernel::without_io())
    }

    fn from_halves((selector, handles): (Selector, Handles)) -> Arc<Self> {
        Arc::new(Self {
            selector: Mutex::new(Some(selector)),
            has_timer: handles.timer().is_some(),
            handles: RwLock::new(Some(handles)),
            sleep: Sleep::default(),
            table: Table::default(),
            counts: Default::default(),
        })
    }

    /// How often `what` has happened. Zero without `--cfg tokio_unstable`.
    pub fn counted(&self, what: IoCount) -> u64 {
        self.counts[what as usize].load(Relaxed)
    }

    #[inline]
    fn count(&self, what: IoCount, count: u64) {
        if cfg!(tokio_unstable) && count > 0 {
            self.counts[what as usize].fetch_add(count, Relaxed);
        }
    }

    /// Adds to `ready` the wakers of tasks whose I/O is ready. Never blocks, and does nothing if another
    /// thread is polling.
    pub fn poll_now(&self, ready: &mut Vec<Waker>) {
        if self.sleep.is_asleep() {
            return;
        }
        if let Some(Some(selector)) = self.selector.try_lock().as_deref_mut() {
            selector.wait(Some(Duration::ZERO));
            self.count(IoCount::Events, selector.deliver(&self.table, ready));
        }
    }

    /// Sleeps until there are events, an interrupt comes or [`nanotime`] reaches the deadline, and may return
    /// earlier. For one caller at a time.
    ///
    /// `deadline` is called after the sleep is announced, so a timer that it misses is one whose
    /// [`wake_by`](Self::wake_by) sees the sleep.
    pub fn poll_blocking(&self, deadline: impl FnOnce() -> u64, ready: &mut Vec<Waker>) {
        let mut selector = self.selector.lock();
        let Some(selector) = &mut *selector else { return };
        let deadline = self.sleep.begin(deadline);
        selector.wait(self.prepare_wait(deadline));
        self.sleep.end();
        self.count(IoCount::Events, selector.deliver(&self.table, ready));
    }

    /// Sees to it that the sleeper's own wait ends by `deadline`, and returns the timeout to give it.
    fn prepare_wait(&self, deadline: u64) -> Option<Duration> {
        if deadline == NEVER {
            return None;
        }
        let now = nanotime();
        if deadline <= now {
            Some(Duration::ZERO)
        } else if self.has_timer {
            self.sleep.shorten(deadline, |alarm| self.set_alarm(alarm, deadline));
            None
        } else {
            self.sleep.shorten(deadline, |_| {});
            Some(Duration::from_nanos(deadline - now).min(LONGEST_WAIT))
        }
    }

    /// Ends the current [`poll_blocking`](Self::poll_blocking), or else the next.
    pub fn interrupt(&self) {
        if self.sleep.interrupt() {
            self.with_handles(Handles::ring);
        }
    }

    /// Makes sure that a sleeping poller returns by `deadline`. Publish the deadline first, where the
    /// closure given to [`poll_blocking`](Self::poll_blocking) will find it.
    #[inline]
    pub fn wake_by(&self, deadline: u64) {
        if self.sleep.would_oversleep(deadline) {
            self.sleep.shorten(deadline, |alarm| self.set_alarm(alarm, deadline));
        }
    }

    /// Ends the sleeper's wait by `deadline`: with a fine timer, without waking it before then.
    fn set_alarm(&self, alarm: &mut u64, deadline: u64) {
        let now = nanotime();
        // An alarm that is still to come and early enough will do. Timeouts are mostly cancelled and set
        // again a little later, and one needless return costs less than a system call for each.
        if now < *alarm && *alarm <= deadline {
            return;
        }
        self.with_handles(|handles| match handles.timer() {
            Some(timer) if now < deadline => {
                timer.set(Some(deadline - now));
                *alarm = deadline;
            }
            _ => handles.ring(),
        });
    }

    /// Whether a poll may find anything: some source is registered, or on Windows has ever been.
    #[inline]
    pub fn has_sources(&self) -> bool {
        self.table.any_in_use()
    }

    /// Whether any task waits on a descriptor. This visits them all.
    pub fn has_waiters(&self) -> bool {
        self.table.iter().any(desc::PollDesc::has_waiters)
    }

    /// Fails every wait, present and future, and closes the netpoller's own descriptors. Nobody may be in
    /// [`poll_blocking`](Self::poll_blocking). Any method may still be called afterwards.
    pub fn shutdown(&self, ready: &mut Vec<Waker>) {
        self.table.shut_down(ready);
        *self.selector.lock() = None;
        *self.handles.write().unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Calls `f`, unless the netpoller has shut down.
    fn with_handles<R>(&self, f: impl FnOnce(&Handles) -> R) -> Option<R> {
        self.handles.read().unwrap_or_else(PoisonError::into_inner).as_ref().map(f)
    }
}

impl fmt::Debug for Netpoller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Netpoller").field("has_sources", &self.has_sources()).finish_non_exhaustive()
    }
}

/// The text is tokio's, since programs match on it.
#[cold]
fn shutting_down() -> io::Error {
    io::Error::other("A Tokio 1.x context was found, but it is being shutdown.")
}
