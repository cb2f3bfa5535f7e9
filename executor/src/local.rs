//! The scheduler's one thread-local: what the running code is, and on whose behalf it runs.
//!
//! A goroutine has a copy of its own, like any thread-local.

use crate::coop::WaitReason;
use crate::g::Header;
use crate::m::{Requests, Worker};
use crate::pinned::Set;
use crate::sched::Sched;
use std::cell::Cell;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the process has ever had a goroutine whose thread-locals change under it.
static ANY_SHARES: AtomicBool = AtomicBool::new(false);

/// What waiting means for the running code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// A plain thread or a blocking job: it blocks.
    Thread,
    /// A future: it should return `Pending`, and may block only by announcing it.
    Async,
    /// A future whose thread nothing else can stand in for: current-thread, or in a `LocalSet`.
    Confined,
    /// A goroutine: it parks.
    Goroutine,
    /// A goroutine that is polling a future for `wait`.
    GoroutinePolling,
}

pub(crate) struct Local {
    worker: Cell<Option<NonNull<Worker>>>,
    /// Those of the worker's M. Every operation reads them, and this saves it a load that others depend on.
    requests: Cell<*const Requests>,
    /// The G whose code this is.
    pub(crate) g: Cell<Option<NonNull<Header>>>,
    /// The goroutine whose stack this is. `g` differs while that runs the tasks of a `LocalSet`.
    pub(crate) goroutine: Cell<Option<NonNull<Header>>>,
    /// The runtime from `enter`, which outranks the worker's. An `Arc` taken apart, so that this
    /// thread-local needs no destructor.
    entered: Cell<Option<NonNull<Sched>>>,
    /// The current `LocalSet`. An `Rc` taken apart.
    set: Cell<Option<NonNull<Set>>>,
    pub(crate) rng: Cell<u64>,
    depth: Cell<u32>,
    /// Operations that were refused in a row for lack of budget.
    pub(crate) refusals: Cell<u16>,
    pub(crate) mode: Cell<Mode>,
    pub(crate) budget: Cell<u8>,
    /// Whether the budget applies.
    pub(crate) limited: Cell<bool>,
    /// Whether `g` has woken itself.
    pub(crate) yielded: Cell<bool>,
    pub(crate) reason: Cell<WaitReason>,
}

impl Local {
    pub(crate) const fn new() -> Local {
        Local {
            worker: Cell::new(None),
            requests: Cell::new(Requests::none()),
            g: Cell::new(None),
            goroutine: Cell::new(None),
            entered: Cell::new(None),
            set: Cell::new(None),
            rng: Cell::new(0),
            depth: Cell::new(0),
            refusals: Cell::new(0),
            mode: Cell::new(Mode::Thread),
            budget: Cell::new(0),
            limited: Cell::new(false),
            yielded: Cell::new(false),
            reason: Cell::new(WaitReason::Unknown),
        }
    }

    /// Get it anew after anything that may park: a goroutine that shares its M's thread-locals may
    /// be on another M by then.
    #[inline(always)]
    pub(crate) fn get() -> &'static Local {
        if ANY_SHARES.load(Relaxed) { Local::look_up_afresh() } else { Local::look_up() }
    }

    /// The compiler takes the result to be constant within a function.
    #[inline(always)]
    fn look_up() -> &'static Local {
        #[cfg(not(all(gmp_loom, test)))]
        thread_local!(static LOCAL: Local = const { Local::new() });
        #[cfg(all(gmp_loom, test))]
        loom::thread_local!(static LOCAL: Local = Local::new());
        // SAFETY: `Local` has no destructor and is not `Sync`, so the reference stays with a thread or
        // goroutine that it is valid for.
        unsafe { &*LOCAL.with(std::ptr::from_ref) }
    }

    /// This is opaque to the compiler, so that it cannot keep the address.
    #[cold]
    #[inline(never)]
    fn look_up_afresh() -> &'static Local {
        // SAFETY: the asm is empty.
        unsafe { std::arch::asm!("", options(nostack, preserves_flags, nomem)) };
        Local::look_up()
    }

    /// Must come before the start of a goroutine that shares its M's thread-locals.
    pub(crate) fn expect_sharing() {
        if !ANY_SHARES.load(Relaxed) {
            ANY_SHARES.store(true, Relaxed);
        }
    }

    /// The M that this code runs on. Like `get`, the result is stale after a park.
    #[inline]
    pub(crate) fn worker(&self) -> Option<&Worker> {
        // SAFETY: the contract of `set_worker`.
        self.worker.get().map(|worker| unsafe { worker.as_ref() })
    }

    /// # Safety
    /// `worker` belongs to the thread that runs this code, and is replaced here before either changes.
    #[inline]
    pub(crate) unsafe fn set_worker(&self, worker: Option<NonNull<Worker>>) -> Option<NonNull<Worker>> {
        // SAFETY: the caller's.
        self.requests.set(worker.map_or(Requests::none(), |worker| unsafe { worker.as_ref() }.m.requests()));
        self.worker.replace(worker)
    }

    #[inline]
    pub(crate) fn requests(&self) -> &Requests {
        // SAFETY: they live as long as the worker.
        unsafe { &*self.requests.get() }
    }

    /// The current runtime. The result must not be held while user code runs, which may leave it.
    #[inline]
    pub(crate) fn sched(&self) -> Option<&Sched> {
        match self.entered.get() {
            // SAFETY: `entered` holds a count.
            Some(sched) => Some(unsafe { sched.as_ref() }),
            None => self.worker().map(|worker| &*worker.sched),
        }
    }

    fn replace_entered(&self, sched: Option<Arc<Sched>>) -> Option<Arc<Sched>> {
        let old = self.entered.replace(sched.and_then(|sched| NonNull::new(Arc::into_raw(sched).cast_mut())));
        // SAFETY: it came from `into_raw` above.
        old.map(|old| unsafe { Arc::from_raw(old.as_ptr()) })
    }

    pub(crate) fn replace_set(&self, set: Option<Rc<Set>>) -> Option<Rc<Set>> {
        let old = self.set.replace(set.and_then(|set| NonNull::new(Rc::into_raw(set).cast_mut())));
        // SAFETY: it came from `into_raw` above.
        old.map(|old| unsafe { Rc::from_raw(old.as_ptr()) })
    }

    /// Forgets guards that the last goroutine on this block leaked.
    #[inline]
    pub(crate) fn leave_all(&self) {
        self.entered.set(None);
        self.set.set(None);
        self.depth.set(0);
    }

    /// Exchanges all that describes the running code, for a switch that keeps the thread-locals.
    pub(crate) fn swap(&self, other: &Local) {
        self.g.swap(&other.g);
        self.goroutine.swap(&other.goroutine);
        self.entered.swap(&other.entered);
        self.set.swap(&other.set);
        self.depth.swap(&other.depth);
        self.mode.swap(&other.mode);
        self.limited.swap(&other.limited);
        self.yielded.swap(&other.yielded);
    }

    #[inline]
    pub(crate) fn in_goroutine(&self) -> bool {
        matches!(self.mode.get(), Mode::Goroutine | Mode::GoroutinePolling)
    }

    /// Changes the mode until the guard is dropped.
    #[inline]
    pub(crate) fn set_mode(&self, mode: Mode, limited: bool) -> ModeGuard {
        ModeGuard { mode: self.mode.replace(mode), limited: self.limited.replace(limited) }
    }
}

pub(crate) struct ModeGuard {
    pub(crate) mode: Mode,
    limited: bool,
}

impl Drop for ModeGuard {
    #[inline]
    fn drop(&mut self) {
        let local = Local::get();
        local.mode.set(self.mode);
        local.limited.set(self.limited);
    }
}

/// Makes a runtime the current one until it is dropped.
pub struct Entered {
    outer: Option<Arc<Sched>>,
    depth: u32,
    /// Not `Send`, but `Sync`.
    thread: PhantomData<std::sync::MutexGuard<'static, ()>>,
}

impl Sched {
    /// Makes this the current runtime.
    pub fn enter(self: &Arc<Self>) -> Entered {
        let local = Local::get();
        local.depth.set(local.depth.get() + 1);
        Entered {
            outer: local.replace_entered(Some(self.clone())),
            depth: local.depth.get(),
            thread: PhantomData,
        }
    }

    /// The current runtime.
    pub fn current() -> Option<Arc<Sched>> {
        Local::get().sched().map(Sched::arc)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let local = Local::get();
        if local.depth.get() == self.depth {
            local.depth.set(self.depth - 1);
            local.replace_entered(self.outer.take());
        } else if !std::thread::panicking() {
            panic!("`EnterGuard` values dropped out of order: drop the one from the latest `enter` first");
        }
    }
}

/// The id of the running G.
pub fn current_id() -> Option<NonZeroU64> {
    // SAFETY: a G is alive while its code runs.
    Local::get().g.get().map(|g| unsafe { g.as_ref() }.id)
}

/// The number of the P that the running task started its run on.
pub fn current_p() -> Option<usize> {
    let local = Local::get();
    local.worker().filter(|_| local.mode.get() != Mode::Thread)?.p_id.get()
}

/// Whether the caller is inside a future that a runtime polls.
pub fn in_async() -> bool {
    matches!(Local::get().mode.get(), Mode::Async | Mode::Confined)
}
