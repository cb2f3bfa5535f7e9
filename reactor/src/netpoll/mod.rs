//! The netpoller: a runtime's epoll or kqueue instances, or its completion port.
//!
//! Each descriptor is added once, edge-triggered. Its readiness and waiters are its own, so a read, a write
//! or a wait touches nothing that the runtime shares. Wakers are never called here: they are handed to the
//! scheduler, which decides where their tasks run.
//!
//! Lock order: a shard's selector, the alarm in [`Sleep`], `handles`. The tables' locks are leaves.

#[cfg(any(unix, windows))]
mod desc;
#[cfg(any(unix, windows))]
mod readiness;
#[cfg(any(unix, windows))]
mod registration;
#[cfg(any(unix, windows))]
mod shard;
#[cfg_attr(not(any(unix, windows)), path = "no_shards.rs")]
mod shards;
mod sleep;
#[cfg(any(unix, windows))]
mod table;

#[cfg(all(test, gmp_loom))]
mod loom_models;
#[cfg(all(test, not(gmp_loom)))]
mod tests;

use std::sync::{Arc, PoisonError, RwLock};
use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

use crossbeam_utils::sync::Parker;
use gmp_sys::timer::Timer;

use self::shards::Shards;
use self::sleep::{NEVER, Sleep};
#[cfg(any(unix, windows))]
pub use self::{
    desc::Direction,
    readiness::{Snapshot, flag},
    registration::{Registered, Registration, Waiter},
    shard::Shard,
};
use crate::nanotime;
use crate::shim::Mutex;

/// macOS's `kevent` refuses a timeout of many years, such as that of `sleep(Duration::MAX)`.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Turns the kernel's I/O events into wakers, and gives an idle thread somewhere to sleep.
pub struct Netpoller {
    bed: Bed,
    /// Locked for writing only by shutdown, which leaves `None`.
    handles: RwLock<Option<Handles>>,
    has_timer: bool,
    sleep: Sleep,
}

/// Where the sleeper waits.
enum Bed {
    Io(Shards),
    /// For a runtime without I/O, which needs no descriptor. `None` after shutdown.
    Parker(Mutex<Option<Parker>>),
}

/// How other threads end that wait.
struct Handles {
    /// Ends the current wait, or else the next.
    ring: Box<dyn Fn() + Send + Sync>,
    timer: Option<Timer>,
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
    /// A netpoller for `procs` Ps, that takes up to `max_events` from the kernel at a time. A `portable` one does
    /// without shards and a fine timer, as some systems must, and so may round a wait up to the next millisecond.
    pub fn new(procs: usize, max_events: usize, portable: bool) -> io::Result<Arc<Self>> {
        Shards::new(procs, max_events, portable).map(|(shards, handles)| Self::with(Bed::Io(shards), handles))
    }

    /// One that is only a place to sleep. It holds no descriptor, and can watch none.
    pub fn without_io() -> Arc<Self> {
        let parker = Parker::new();
        let [ring, timers_ring] =
            [(); 2].map(|()| parker.unparker().clone()).map(|bell| move || bell.unpark());
        let handles = Handles { ring: Box::new(ring), timer: Timer::calling(timers_ring) };
        Self::with(Bed::Parker(Mutex::new(Some(parker))), handles)
    }

    fn with(bed: Bed, handles: Handles) -> Arc<Self> {
        let has_timer = handles.timer.is_some();
        Arc::new(Self { bed, has_timer, handles: RwLock::new(Some(handles)), sleep: Sleep::default() })
    }

    #[inline]
    fn shards(&self) -> Option<&Shards> {
        if let Bed::Io(shards) = &self.bed { Some(shards) } else { None }
    }

    /// Where the source of this number belongs. None without I/O.
    #[cfg(any(unix, windows))]
    #[inline]
    pub fn shard(&self, number: usize) -> Option<&Arc<Shard>> {
        self.shards().map(|shards| shards.of(number))
    }

    /// How often `what` has happened. Zero without `--cfg tokio_unstable`.
    pub fn counted(&self, what: IoCount) -> u64 {
        self.shards().map_or(0, |shards| shards.counted(what))
    }

    /// Adds to `ready` the wakers of tasks whose I/O is ready. Never blocks, and leaves alone what another
    /// thread is polling. It looks at a part of the sources: `procs` calls in successive `turn`s look at them all.
    pub fn poll_now(&self, turn: usize, procs: usize, ready: &mut Vec<Waker>) {
        if let Some(shards) = self.shards().filter(|_| !self.sleep.is_asleep()) {
            shards.poll_now(turn, procs, ready);
        }
    }

    /// Sleeps until there are events, an interrupt comes or [`nanotime`] reaches the deadline, and may return
    /// earlier. For one caller at a time.
    ///
    /// `deadline` is called after the sleep is announced, so a timer that it misses is one whose
    /// [`wake_by`](Self::wake_by) sees the sleep.
    pub fn poll_blocking(&self, deadline: impl FnOnce() -> u64, ready: &mut Vec<Waker>) {
        let sleep = |wait: &mut dyn FnMut(Option<Duration>)| {
            let deadline = self.sleep.begin(deadline);
            wait(self.prepare_wait(deadline));
            self.sleep.end();
        };
        match &self.bed {
            Bed::Io(shards) => shards.poll_with(sleep, ready),
            Bed::Parker(parker) => {
                if let Some(parker) = &*parker.lock() {
                    sleep(&mut |timeout| {
                        timeout.map_or_else(|| parker.park(), |time| parker.park_timeout(time))
                    });
                }
            }
        }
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
            self.with_handles(|handles| (handles.ring)());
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
        self.with_handles(|handles| match &handles.timer {
            Some(timer) if now < deadline => {
                timer.set(Some(deadline - now));
                *alarm = deadline;
            }
            _ => (handles.ring)(),
        });
    }

    /// Whether a poll may find anything: some source is registered, or on Windows has ever been.
    #[inline]
    pub fn has_sources(&self) -> bool {
        self.shards().is_some_and(Shards::has_sources)
    }

    /// Whether any task waits on a descriptor. This visits them all.
    pub fn has_waiters(&self) -> bool {
        self.shards().is_some_and(Shards::has_waiters)
    }

    /// Fails every wait, present and future, and closes the netpoller's own descriptors. Nobody may be in
    /// [`poll_blocking`](Self::poll_blocking). Any method may still be called afterwards.
    pub fn shutdown(&self, ready: &mut Vec<Waker>) {
        match &self.bed {
            Bed::Io(shards) => shards.shut_down(ready),
            Bed::Parker(parker) => *parker.lock() = None,
        }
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
