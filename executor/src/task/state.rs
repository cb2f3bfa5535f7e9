//! The state word of a G: who may run it, who owns its result, and when its memory is free.
//!
//! # Access rules
//!
//! 1. The body (future or closure) and the goroutine's context belong to the holder of the G's one
//!    `Runnable`, which exists exactly while `ACTIVE` is set.
//! 2. The output belongs to the `Runnable` until it sets `COMPLETE`. Then it belongs to the join
//!    handle if `JOINABLE` was set at that moment, and is dropped by the runner if not.
//! 3. While `JOINER` is clear, the join handle may write the joiner's waker. While it is set, all
//!    may only read it. Whoever clears `JOINER`, or sets `COMPLETE` beside it, owns that waker.
//! 4. A G that is not `COMPLETE` holds references to itself, at least one, so a queue needs none. Their
//!    number belongs to the `Runnable`, which hands them to the wakers that the G clones while it runs.
//!    The memory is free when the count is zero, and still says `COMPLETE` then, which keeps walkers of
//!    the slab out.

use crate::shim::{AtomicU64, Ordering::*};

/// The G is in a run queue or running. Clear: it waits for a wake.
pub(super) const ACTIVE: u64 = 1 << 0;
/// A wake came while `ACTIVE`, so the G must not park before it has run again.
const NOTIFIED: u64 = 1 << 1;
/// The body is gone and the output is stored. `ACTIVE` stays set, so wakes do nothing.
pub(super) const COMPLETE: u64 = 1 << 2;
/// The next run drops the body instead. A goroutine that has started ignores this.
const CANCELLED: u64 = 1 << 3;
/// The join handle exists.
const JOINABLE: u64 = 1 << 4;
/// The join handle has stored a waker. Never set without `JOINABLE`.
const JOINER: u64 = 1 << 5;
/// One reference. 58 bits cannot be filled by leaking wakers, at one a nanosecond, in nine years.
const REF: u64 = 1 << 6;

/// How many references to itself a G takes at a time.
pub(crate) const OWN_REFS: u8 = if cfg!(all(gmp_loom, test)) { 2 } else { 192 };

pub(crate) struct State(AtomicU64);

/// What a waker has to do next.
#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum Woke {
    /// It has made the G's `Runnable`, and must queue it.
    Schedule,
    Nothing,
    /// It has dropped the last reference.
    Free,
}

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum Begin {
    Run,
    Cancel,
}

#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum Parked {
    /// The `Runnable` is gone, and the G may already be running elsewhere.
    Yes,
    /// A wake came first: the caller keeps the `Runnable`.
    Refused,
}

/// What is left for the runner to do. Unless `Done`, it still holds one reference.
#[must_use]
#[derive(Debug, PartialEq)]
pub(crate) enum Completed {
    Done,
    WakeJoiner,
    DropOutput,
}

/// The G completed first, so a change by the join handle was not made.
#[derive(Debug, PartialEq)]
pub(crate) struct AlreadyComplete;

impl State {
    /// The state of memory that holds no G.
    pub(crate) fn vacant() -> State {
        State(AtomicU64::new(ACTIVE | COMPLETE))
    }

    /// Publishes a new G, with its `Runnable` and its join handle, to walkers of the slab.
    #[inline]
    pub(crate) fn start(&self) {
        self.0.store(ACTIVE | JOINABLE | ((1 + u64::from(OWN_REFS)) * REF), Release);
    }

    #[inline]
    fn update(&self, change: impl FnMut(u64) -> Option<u64>) -> Result<u64, u64> {
        self.0.fetch_update(AcqRel, Acquire, change)
    }

    /// Always writes, so that what the waker did before is seen by the run that follows.
    #[inline]
    fn notify(&self, set: u64, release: u64) -> Woke {
        let mark = |s: u64| if s & ACTIVE == 0 { ACTIVE } else { NOTIFIED };
        let (Ok(old) | Err(old)) = self.update(|s| Some((s | set | mark(s)) - release));
        if old & ACTIVE == 0 {
            Woke::Schedule
        } else if old - release < REF {
            Woke::Free
        } else {
            Woke::Nothing
        }
    }

    #[inline]
    pub(crate) fn wake(&self) -> Woke {
        self.notify(0, 0)
    }

    #[inline]
    pub(crate) fn wake_and_unref(&self) -> Woke {
        self.notify(0, REF)
    }

    pub(crate) fn cancel(&self) -> Woke {
        self.notify(CANCELLED, 0)
    }

    /// Starts a run. A wake that this load misses leaves `NOTIFIED` for `park` to find, so the usual
    /// case needs no write.
    #[inline]
    pub(crate) fn begin(&self) -> Begin {
        let mut state = self.0.load(Acquire);
        if state & NOTIFIED != 0 {
            state = self.0.fetch_and(!NOTIFIED, Acquire);
        }
        if state & CANCELLED == 0 { Begin::Run } else { Begin::Cancel }
    }

    /// Go's commit step: gives up the `Runnable`, unless a wake came during the run.
    #[inline]
    pub(crate) fn park(&self) -> Parked {
        match self.update(|s| (s & NOTIFIED == 0).then_some(s & !ACTIVE)) {
            Ok(_) => Parked::Yes,
            Err(_) => Parked::Refused,
        }
    }

    /// Publishes the output, and drops the G's `own` references.
    #[inline]
    pub(crate) fn complete(&self, own: u8) -> Completed {
        let only_held = |s: u64| s & (JOINABLE | JOINER) == JOINABLE;
        let dropped = |s: u64| (u64::from(own) - u64::from(!only_held(s))) * REF;
        let (Ok(old) | Err(old)) = self.update(|s| Some((s | COMPLETE) - dropped(s)));
        if only_held(old) {
            Completed::Done
        } else if old & JOINER != 0 {
            Completed::WakeJoiner
        } else {
            Completed::DropOutput
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.0.load(Acquire) & ACTIVE == 0
    }

    /// Makes the `Runnable` of a waiting G without waking it, for a caller that will park it again.
    #[must_use]
    pub(crate) fn borrow_if_waiting(&self) -> bool {
        self.update(|s| (s & ACTIVE == 0).then_some(s | ACTIVE)).is_ok()
    }

    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.0.load(Acquire) & COMPLETE != 0
    }

    fn update_incomplete(&self, change: impl Fn(u64) -> u64) -> Result<(), AlreadyComplete> {
        self.update(|s| (s & COMPLETE == 0).then(|| change(s))).map(drop).map_err(|_| AlreadyComplete)
    }

    pub(crate) fn set_joiner(&self) -> Result<(), AlreadyComplete> {
        self.update_incomplete(|s| s | JOINER)
    }

    pub(crate) fn clear_joiner(&self) -> Result<(), AlreadyComplete> {
        self.update_incomplete(|s| s & !JOINER)
    }

    /// Drops the join handle, its claim on the output and its reference.
    #[inline]
    pub(crate) fn detach(&self) -> Result<(), AlreadyComplete> {
        self.update_incomplete(|s| (s & !(JOINABLE | JOINER)) - REF)
    }

    #[inline]
    pub(crate) fn add_refs(&self, count: u8) {
        self.0.fetch_add(u64::from(count) * REF, Relaxed);
    }

    /// For a walker of the slab, which holds no reference yet.
    pub(crate) fn add_ref_if_alive(&self) -> bool {
        self.update_incomplete(|s| s + REF).is_ok()
    }

    /// Returns whether that was the last reference.
    #[inline]
    #[must_use]
    pub(crate) fn unref(&self) -> bool {
        // By rule 4, a lone reference is to a complete G, to which nobody can add another.
        self.0.load(Acquire) < 2 * REF || self.0.fetch_sub(REF, AcqRel) < 2 * REF
    }
}
