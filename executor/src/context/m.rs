//! An M: a thread that runs Gs. There are three kinds, one in each scheduler and the spare M of `threads`.

use super::core::{Core, Runtime};
use super::counts::Count;
use super::status::MStatus;
use super::trace::{Event, Happening, Track};
use crate::config::Hook;
use crate::task::{Cache, Kind, RunQueue, Runnable, Running, contain};
use gmp_reactor::nanotime;
use gmp_sys::critical::Critical;
use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;

/// An M, as the code that it runs sees it.
pub(crate) trait M: RunQueue + 'static {
    fn base(&self) -> &MBase;

    /// The running G has entered or left a call that may block.
    fn announce(&self, _: bool) {}

    /// The running G is about to block the thread until other Gs have run.
    fn step_aside(&self) {}

    /// Whether no other thread can stand in for this one.
    fn is_alone(&self) -> bool {
        false
    }

    /// For an M that is alone: runs other Gs until `future` ends. Returns `false` at once if it cannot.
    fn run_until(&self, _future: Pin<&mut dyn Future<Output = ()>>) -> bool {
        false
    }
}

/// What an M lends to the goroutines that it runs, if they have thread-locals of their own.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    /// Has the thread-locals of the M's own stack.
    pub(crate) g0: gmp_stackful::Context,
    /// Parks the running goroutine, and touches no other thread-local of its than the executor's.
    pub(crate) gopark: unsafe fn(),
}

impl Host {
    /// Calls `f` on the thread-locals of the M's own stack. A panic aborts.
    ///
    /// # Safety
    /// It is that of the current M, and `f` does not park.
    #[inline]
    pub(crate) unsafe fn run<R>(self, f: impl FnOnce() -> R) -> R {
        let (mut f, mut result) = (Some(f), None);
        let mut call = || {
            let _critical = Critical::enter();
            result = f.take().map(|f| f());
        };
        // SAFETY: the M's own stack is suspended for as long as it has a host.
        unsafe { self.g0.lend_thread_locals(&mut call) };
        result.expect("it has been called")
    }
}

/// What every kind of M has. Only its own thread touches it.
pub(crate) struct MBase {
    runtime: Arc<dyn Runtime>,
    core: Arc<Core>,
    status: Arc<MStatus>,
    cache: Cache,
    /// The number of the P in whose name it runs tasks.
    p: Cell<Option<usize>>,
    /// Parks the goroutine that is running on this kind of M.
    gopark: unsafe fn(&Running),
    host: Cell<Option<Host>>,
    /// The start of the run that is being traced.
    traced: Cell<Option<(u64, Happening)>>,
}

impl MBase {
    pub(crate) fn new(runtime: Arc<dyn Runtime>, status: Arc<MStatus>, gopark: unsafe fn(&Running)) -> MBase {
        let core = runtime.core().clone();
        let cache = Cache::new(core.slab().clone());
        MBase { runtime, core, status, cache, p: None.into(), gopark, host: None.into(), traced: None.into() }
    }

    #[inline]
    pub(super) fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.runtime
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        &self.core
    }

    #[inline]
    pub(crate) fn status(&self) -> &Arc<MStatus> {
        &self.status
    }

    #[inline]
    pub(crate) fn cache(&self) -> &Cache {
        &self.cache
    }

    #[inline]
    pub(crate) fn p(&self) -> Option<usize> {
        self.p.get()
    }

    pub(crate) fn set_p(&self, p: Option<usize>) {
        self.p.set(p);
    }

    #[inline]
    pub(crate) fn gopark(&self) -> unsafe fn(&Running) {
        self.gopark
    }

    #[inline]
    pub(crate) fn host(&self) -> Option<Host> {
        self.host.get()
    }

    #[inline]
    pub(crate) fn set_host(&self, host: Option<Host>) {
        self.host.set(host);
    }

    /// Shows `g`, which is of that kind, as the G that it runs.
    #[inline]
    pub(crate) fn set_curg(&self, g: &Runnable, kind: Kind) {
        debug_assert_eq!(g.header().kind(), kind);
        self.status.set_curg(g, kind, self.core.coarse_now());
        self.count(g, Count::Runs);
    }

    /// Counts something that this M does with `g`, unless that is a job.
    #[inline(always)]
    pub(crate) fn count(&self, g: &Runnable, what: Count) {
        if g.header().kind() != Kind::Job {
            self.core.count(self.p(), what);
        }
    }

    /// For a run of `g` that is starting, if runs are traced.
    #[cold]
    pub(crate) fn start_trace(&self, g: &Runnable, name: Option<&str>) {
        let (header, name) = (g.header(), name.map(Box::from));
        let what = Happening::Run { g: header.id().get(), kind: header.kind(), name, site: header.site() };
        self.traced.set(Some((nanotime(), what)));
    }

    /// Likewise for its end. `on_p` says whether it has had its P throughout.
    #[cold]
    pub(crate) fn end_trace(&self, on_p: bool) {
        if let Some((start, what)) = self.traced.take() {
            let track = self.p().filter(|_| on_p).map_or(Track::M(self.status.id()), Track::P);
            self.core.record(Event { track, start, end: nanotime(), what });
        }
    }
}

/// Calls a hook, whose panic harms nothing else.
pub(crate) fn call(hook: &Option<Hook>) {
    if let Some(hook) = hook {
        contain(|| hook());
    }
}
