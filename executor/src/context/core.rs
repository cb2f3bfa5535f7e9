//! What every runtime has, whichever scheduler it uses.

use super::counts::{Count, Counts};
use super::metrics::PMetrics;
use super::table::Table;
use super::trace::{Event, Happening, Recorder, Track};
use crate::config::{Config, Flavor, MAX_PROCS};
use crate::task::{Home, Runnable, Slab, UNSTABLE};
use crossbeam_utils::CachePadded;
use gmp_reactor::{Clock, Netpoller, TimerHeap, nanotime};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Waker;

/// The unit of `Core::coarse_now`, in nanoseconds. 32 bits of these last 497 days.
pub(crate) const COARSE_TICK: u64 = 10_000_000;

/// A runtime, as its Gs see it.
pub(crate) trait Runtime: Home + AsRuntime {
    fn core(&self) -> &Arc<Core>;

    /// Takes a new blocking job.
    fn submit_job(&self, g: Runnable);
}

/// What casts do from Rust 1.86.
pub(crate) trait AsRuntime {
    fn as_runtime(&self) -> &dyn Runtime;

    fn into_runtime(self: Arc<Self>) -> Arc<dyn Runtime>;
}

impl<T: Runtime> AsRuntime for T {
    fn as_runtime(&self) -> &dyn Runtime {
        self
    }

    fn into_runtime(self: Arc<Self>) -> Arc<dyn Runtime> {
        self
    }
}

/// What shutdown needs to hear while it is under way.
pub(crate) trait Closing: Send + Sync {
    /// A thread is about to block on a future, and nobody polls any more.
    fn thread_blocks(&self);

    /// A thread has run its last G. It may still call wakers.
    fn thread_stops(&self);

    fn thread_ended(&self);
}

/// The part of a P that is no scheduler's own.
pub(crate) struct PInfo {
    timers: Arc<TimerHeap>,
    metrics: PMetrics,
}

impl PInfo {
    pub(crate) fn new(timers: Arc<TimerHeap>) -> Arc<PInfo> {
        Arc::new(PInfo { timers, metrics: PMetrics::new() })
    }

    #[inline]
    pub(crate) fn timers(&self) -> &Arc<TimerHeap> {
        &self.timers
    }

    #[inline]
    pub(crate) fn metrics(&self) -> &PMetrics {
        &self.metrics
    }
}

pub(crate) struct Core {
    config: Config,
    runtime: Weak<dyn Runtime>,
    slab: Arc<Slab>,
    poller: Arc<Netpoller>,
    clock: Arc<Clock>,
    /// Every P that the runtime has ever had.
    ps: Table<Arc<PInfo>>,
    coarse_now: AtomicU32,
    has_goroutines: AtomicBool,
    draining: AtomicBool,
    closing: OnceLock<Weak<dyn Closing>>,
    recorder: Recorder,
    counts: CachePadded<Counts>,
    /// How many choices have been drawn from the seed.
    draws: AtomicU64,
}

impl Core {
    pub(crate) fn new(config: Config, poller: Arc<Netpoller>, runtime: Weak<impl Runtime>) -> Arc<Core> {
        let threaded = config.flavor == Flavor::MultiThread;
        Arc::new(Core {
            slab: Slab::new(runtime.clone()),
            runtime,
            poller,
            clock: Clock::new(!threaded, config.start_paused),
            ps: Table::with_capacity(if threaded { MAX_PROCS } else { 1 }),
            coarse_now: ((nanotime() / COARSE_TICK) as u32).into(),
            has_goroutines: false.into(),
            draining: false.into(),
            closing: OnceLock::new(),
            recorder: Recorder::default(),
            counts: CachePadded::default(),
            draws: 0.into(),
            config,
        })
    }

    #[inline]
    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    /// For a caller that is inside the runtime, or has borrowed this from it.
    pub(crate) fn runtime(&self) -> Arc<dyn Runtime> {
        self.runtime.upgrade().expect("a runtime that is in use is alive")
    }

    #[inline]
    pub(crate) fn slab(&self) -> &Arc<Slab> {
        &self.slab
    }

    #[inline]
    pub(crate) fn poller(&self) -> &Arc<Netpoller> {
        &self.poller
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }

    #[inline]
    pub(crate) fn ps(&self) -> &Table<Arc<PInfo>> {
        &self.ps
    }

    /// For one thread at a time.
    pub(crate) fn add_p(&self) -> Arc<PInfo> {
        let p = PInfo::new(TimerHeap::new(self.clock.clone(), self.poller.clone()));
        self.ps.push(p.clone());
        p
    }

    /// When to wake for the timers of any P, on the runtime's clock.
    pub(crate) fn next_timer(&self) -> u64 {
        self.ps.iter().map(|p| p.timers.wake_at()).min().unwrap_or(u64::MAX)
    }

    /// Collects the due timers of every `step`th P from `first` on. Reads the clock only if they have any timer.
    pub(crate) fn expire_timers(&self, first: usize, step: usize, ready: &mut Vec<Waker>) {
        let mut time = None;
        let ps = (first..self.ps.len()).step_by(step).filter_map(|id| self.ps.get(id));
        for p in ps.filter(|p| p.timers.earliest() != u64::MAX) {
            let now = *time.get_or_insert_with(|| self.clock.now());
            if p.timers.earliest() <= now {
                p.timers.expire(now, ready);
            }
        }
    }

    /// Lets a paused clock see that something has stopped which it was waiting for.
    pub(crate) fn may_advance_clock(&self) {
        if self.clock.is_paused() {
            self.poller.interrupt();
        }
    }

    /// The time, without the cost of reading a clock. It is kept fresh while any G runs.
    #[inline]
    pub(crate) fn coarse_now(&self) -> u32 {
        self.coarse_now.load(Relaxed)
    }

    pub(crate) fn set_coarse_now(&self, now: u64) {
        let now = (now / COARSE_TICK) as u32;
        if self.coarse_now() != now {
            self.coarse_now.store(now, Relaxed);
        }
    }

    pub(crate) fn has_goroutines(&self) -> bool {
        self.has_goroutines.load(Relaxed)
    }

    #[inline]
    pub(crate) fn note_goroutines(&self) {
        if !self.has_goroutines() {
            self.has_goroutines.store(true, Relaxed);
        }
    }

    /// Whether its goroutines are to fail where they would wait.
    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    /// The wake that follows is what shows this to a goroutine.
    pub(crate) fn start_draining(&self) {
        self.draining.store(true, Relaxed);
    }

    /// Whether shutdown has begun, so that new Gs are refused.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closing.get().is_some()
    }

    /// Whether a task has panicked, and that is to end the others.
    #[inline]
    pub(crate) fn is_stopped_by_panic(&self) -> bool {
        UNSTABLE && self.config.unstable.stop_on_panic && self.slab.has_panicked()
    }

    /// Counts something in the name of P number `p`, if of any.
    #[inline(always)]
    pub(crate) fn count(&self, p: Option<usize>, what: Count) {
        if UNSTABLE {
            match p.and_then(|p| self.ps.get(p)) {
                Some(p) => p.metrics.count(what, 1),
                None => self.counts.add(what, 1),
            }
        }
    }

    /// How often `what` has happened, in anybody's name.
    pub(crate) fn counted(&self, what: Count) -> u64 {
        self.counts.get(what) + self.ps.iter().map(|p| p.metrics.counted(what)).sum::<u64>()
    }

    /// The seed, if there is one, and how many choices were drawn from it before this one.
    #[inline]
    pub(super) fn draw(&self) -> Option<(u64, u64)> {
        Some((self.config.unstable.seed?, self.draws.fetch_add(1, Relaxed)))
    }

    /// Returns `false` if it was closed already.
    pub(crate) fn close(&self, closing: Weak<dyn Closing>) -> bool {
        self.closing.set(closing).is_ok()
    }

    /// None before shutdown, and once that has no more to do.
    pub(crate) fn closing(&self) -> Option<Arc<dyn Closing>> {
        self.closing.get()?.upgrade()
    }

    pub(crate) fn take_trace(&self) -> (Vec<Event>, u64) {
        self.recorder.take()
    }

    pub(super) fn record(&self, event: Event) {
        self.recorder.record(event);
    }

    /// Records something that takes no time.
    #[inline]
    pub(crate) fn trace(&self, p: usize, what: impl FnOnce() -> Happening) {
        if self.config.trace {
            let now = nanotime();
            self.record(Event { track: Track::P(p), start: now, end: now, what: what() });
        }
    }
}
