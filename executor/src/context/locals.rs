//! The thread-local that says what the running code is, and on whose behalf it runs.

use super::core::{Core, Runtime};
use super::counts::Count;
use super::m::{M, MBase};
use super::reason::WaitReason;
use crate::task::{Inlet, Running, per_thread};
use gmp_reactor::TimerHeap;
use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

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

impl Mode {
    #[inline]
    pub(crate) fn may_park(self) -> bool {
        matches!(self, Mode::Goroutine | Mode::GoroutinePolling)
    }
}

pub(crate) struct Locals {
    m: Cell<Option<NonNull<dyn M>>>,
    /// That of `m`, which saves a call.
    base: Cell<Option<NonNull<MBase>>>,
    /// The runtime from `enter`, which outranks the M's. An `Arc` taken apart, so that this needs no destructor.
    entered: Cell<Option<NonNull<dyn Runtime>>>,
    depth: Cell<u32>,
    /// The current `LocalSet`. An `Rc` taken apart.
    local_set: Cell<Option<NonNull<dyn Any>>>,
    mode: Cell<Mode>,
    /// See `goroutine::interrupt`.
    pub(crate) interrupter: Cell<*const ()>,
    pub(super) rng: Cell<u64>,
    pub(super) budget: Cell<u8>,
    /// Whether the budget applies.
    pub(super) limited: Cell<bool>,
    /// Operations that were refused since the budget was last renewed.
    pub(super) refusals: Cell<u16>,
    pub(super) reason: Cell<WaitReason>,
}

per_thread!(Locals);

impl Locals {
    pub(crate) const fn new() -> Locals {
        Locals {
            m: Cell::new(None),
            base: Cell::new(None),
            entered: Cell::new(None),
            depth: Cell::new(0),
            local_set: Cell::new(None),
            mode: Cell::new(Mode::Thread),
            interrupter: Cell::new(std::ptr::null()),
            rng: Cell::new(0),
            budget: Cell::new(0),
            limited: Cell::new(false),
            refusals: Cell::new(0),
            reason: Cell::new(WaitReason::Unknown),
        }
    }

    /// The M that this code runs on. Like `get`, the result is stale after a park.
    #[inline]
    pub(crate) fn m(&self) -> Option<&dyn M> {
        // SAFETY: the contract of `set_m`.
        self.m.get().map(|m| unsafe { m.as_ref() })
    }

    #[inline]
    pub(crate) fn base(&self) -> Option<&MBase> {
        // SAFETY: the contract of `set_m`.
        self.base.get().map(|base| unsafe { base.as_ref() })
    }

    /// # Safety
    /// `m` belongs to the thread that runs this code, and is replaced here before either changes.
    #[inline(always)]
    pub(crate) unsafe fn set_m<T: M>(&self, m: Option<&T>) {
        self.m.set(m.map(|m| NonNull::from(m as &dyn M)));
        self.base.set(m.map(|m| m.base().into()));
        // SAFETY: the caller's.
        unsafe { Running::get().set_m(m.map(|m| Inlet::new(m.base().cache(), m))) };
    }

    /// The same, for a goroutine that has been switched to. It mostly has the M that it had before. If that has
    /// ended and another has its address, the pointers are the same bits, and the switch hides their past from the compiler.
    ///
    /// # Safety
    /// That of `set_m`, and any M that is there is a `T` of the same runtime, or was until it ended.
    #[inline(always)]
    pub(crate) unsafe fn update_m<T: M>(&self, m: &T) {
        if self.base.get() != Some(m.base().into()) {
            // SAFETY: the caller's.
            unsafe { self.set_m(Some(m)) }
        }
    }

    /// The current runtime. The result must not be held while user code runs, which may leave it.
    #[inline]
    pub(crate) fn runtime(&self) -> Option<&dyn Runtime> {
        // SAFETY: `entered` holds a count.
        self.entered
            .get()
            .map(|runtime| unsafe { runtime.as_ref() })
            .or_else(|| Some(&**self.base()?.runtime()))
    }

    /// The same, to keep.
    #[inline]
    pub(crate) fn share_runtime(&self) -> Option<Arc<dyn Runtime>> {
        if self.entered.get().is_some() {
            Some(self.core()?.runtime())
        } else {
            Some(self.base()?.runtime().clone())
        }
    }

    /// That of `runtime`, and under the same rule.
    #[inline]
    pub(crate) fn core(&self) -> Option<&Core> {
        if self.entered.get().is_some() { Some(self.runtime()?.core()) } else { Some(self.base()?.core()) }
    }

    /// Counts something for the current runtime.
    pub(crate) fn count(&self, what: Count) {
        self.core().into_iter().for_each(|core| core.count(self.base().and_then(MBase::p), what));
    }

    fn replace_entered(&self, runtime: Option<Arc<dyn Runtime>>) -> Option<Arc<dyn Runtime>> {
        let old =
            self.entered.replace(runtime.and_then(|runtime| NonNull::new(Arc::into_raw(runtime).cast_mut())));
        // SAFETY: it came from `into_raw` above.
        old.map(|old| unsafe { Arc::from_raw(old.as_ptr()) })
    }

    pub(crate) fn replace_local_set(&self, set: Option<Rc<dyn Any>>) -> Option<Rc<dyn Any>> {
        let old = self.local_set.replace(set.and_then(|set| NonNull::new(Rc::into_raw(set).cast_mut())));
        // SAFETY: it came from `into_raw` above.
        old.map(|old| unsafe { Rc::from_raw(old.as_ptr()) })
    }

    /// Forgets guards that the last goroutine on this block leaked.
    #[inline]
    pub(crate) fn leave_all(&self) {
        self.entered.set(None);
        self.local_set.set(None);
        self.depth.set(0);
    }

    /// Exchanges all that describes the running code, for a switch that keeps the thread-locals.
    pub(crate) fn swap(&self, other: &Locals) {
        self.entered.swap(&other.entered);
        self.local_set.swap(&other.local_set);
        self.depth.swap(&other.depth);
        self.mode.swap(&other.mode);
        self.interrupter.swap(&other.interrupter);
        self.limited.swap(&other.limited);
    }

    #[inline]
    pub(crate) fn mode(&self) -> Mode {
        self.mode.get()
    }

    #[inline]
    pub(crate) fn is_limited(&self) -> bool {
        self.limited.get()
    }

    /// For a stack that is starting or ending.
    #[inline]
    pub(crate) fn reset_mode(&self, mode: Mode) {
        self.mode.set(mode);
    }

    /// Changes the mode, and whether the budget applies, until the guard is dropped.
    #[inline]
    pub(crate) fn set_mode(&self, mode: Mode, limited: bool) -> ModeGuard {
        ModeGuard { mode: self.mode.replace(mode), limited: self.limited.replace(limited) }
    }
}

pub(crate) struct ModeGuard {
    mode: Mode,
    limited: bool,
}

impl ModeGuard {
    #[inline]
    pub(crate) fn outer(&self) -> Mode {
        self.mode
    }
}

impl Drop for ModeGuard {
    #[inline]
    fn drop(&mut self) {
        let locals = Locals::get();
        locals.mode.set(self.mode);
        locals.limited.set(self.limited);
    }
}

/// Runs `f` with `m` as the current M. A goroutine that calls this must not park in `f`.
pub(crate) fn install<R>(m: &impl M, f: impl FnOnce() -> R) -> R {
    struct Outer(Option<NonNull<dyn M>>, Option<NonNull<MBase>>, Option<Inlet>);
    impl Drop for Outer {
        fn drop(&mut self) {
            Locals::get().m.set(self.0);
            Locals::get().base.set(self.1);
            // SAFETY: these calls nest, so the outer M is still there.
            unsafe { Running::get().set_m(self.2) };
        }
    }
    let _outer = Outer(Locals::get().m.get(), Locals::get().base.get(), Running::get().m());
    // SAFETY: the guard takes it out again, on this thread.
    unsafe { Locals::get().set_m(Some(m)) };
    f()
}

/// Makes a runtime the current one until it is dropped.
pub struct Entered {
    outer: Option<Arc<dyn Runtime>>,
    depth: u32,
    /// Not `Send`, but `Sync`.
    thread: PhantomData<std::sync::MutexGuard<'static, ()>>,
}

pub(crate) fn enter(runtime: Arc<dyn Runtime>) -> Entered {
    let locals = Locals::get();
    locals.depth.set(locals.depth.get() + 1);
    Entered { outer: locals.replace_entered(Some(runtime)), depth: locals.depth.get(), thread: PhantomData }
}

impl Drop for Entered {
    fn drop(&mut self) {
        let locals = Locals::get();
        if locals.depth.get() == self.depth {
            locals.depth.set(self.depth - 1);
            locals.replace_entered(self.outer.take());
        } else if !std::thread::panicking() {
            panic!("`EnterGuard` values dropped out of order: drop the one from the latest `enter` first");
        }
    }
}

/// The number of the P that the running task started its run on, or in whose name it runs.
pub fn current_p() -> Option<usize> {
    let locals = Locals::get();
    locals.base().filter(|_| locals.mode() != Mode::Thread)?.p()
}

/// Whether the caller is inside a future that a runtime polls.
pub fn in_async() -> bool {
    matches!(Locals::get().mode(), Mode::Async | Mode::Confined)
}

/// Why the current runtime cannot provide something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unavailable {
    /// There is no current runtime.
    NoRuntime,
    /// It was built without that driver.
    Disabled,
}

/// The part of the current runtime's netpoller that is for the source of this number.
#[cfg(any(unix, windows))]
pub fn current_shard(number: usize) -> Result<Arc<gmp_reactor::Shard>, Unavailable> {
    let core = Locals::get().core().ok_or(Unavailable::NoRuntime)?;
    core.poller().shard(number).cloned().ok_or(Unavailable::Disabled)
}

/// The timer heap of the current P, or of the first if the caller has none.
#[inline]
pub fn current_timer_heap() -> Result<Arc<TimerHeap>, Unavailable> {
    let locals = Locals::get();
    let core = locals.core().ok_or(Unavailable::NoRuntime)?;
    let own = locals.base().and_then(|base| core.ps().get(base.p()?));
    let p = own.or_else(|| core.ps().get(0)).expect("a runtime has a P");
    core.config().time.then(|| p.timers().clone()).ok_or(Unavailable::Disabled)
}
