//! Making Gs. Each function takes a runtime, or None for the current one, and returns None if there
//! is no current one.

use super::sched::Sched;
use crate::config::Flavor;
use crate::context::{Core, Count, Locals, MBase, Runtime};
use crate::goroutine::{GoOptions, Routine};
use crate::task::{Body, Call, Extra, Failure, Join, Kind, Label, Runnable, UNSTABLE};
use gmp_sys::critical::Critical;
use std::io;
use std::sync::Arc;

/// Starts a future.
#[inline]
pub fn spawn<F>(sched: Option<&Sched>, future: F, label: Label<'_>) -> Option<Join<F::Output>>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let core = sched.map(Sched::core).or_else(|| Locals::get().core())?;
    let _runtime = hold(core);
    // SAFETY: the future and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Future, label, (), future) };
    submit(core, g);
    Some(join)
}

/// Starts a blocking job.
pub fn spawn_blocking<T, F>(sched: Option<&Sched>, f: F, label: Label<'_>) -> Option<Join<T>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let _critical = Critical::enter();
    let runtime = sched.map(|sched| sched.scheduler().as_runtime()).or_else(|| Locals::get().runtime())?;
    let core = runtime.core();
    let _runtime = hold(core);
    // SAFETY: the closure and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Job, label, (), Call::new(f)) };
    if core.is_closed() {
        g.fail(Failure::Cancelled)
    } else {
        runtime.submit_job(g)
    }
    Some(join)
}

/// Starts a goroutine, which gets its stack when it first runs.
#[inline]
pub fn go<T, F>(sched: Option<&Sched>, f: F, label: Label<'_>) -> Option<Join<T>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    if gmp_stackful::thread_local_blocks().is_err() {
        let sched = sched.cloned().or_else(Sched::current)?;
        let failed = |error| failed(sched.core(), Failure::refusal(label.site, &error), label);
        return Some(sched.go_with(GoOptions::default(), f, label).unwrap_or_else(failed));
    }
    let core = sched.map(Sched::core).or_else(|| Locals::get().core())?;
    let _runtime = hold(core);
    // SAFETY: the closure and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Goroutine, label, Routine::new(), Call::new(f)) };
    submit(core, g);
    Some(join)
}

impl Sched {
    /// Starts a goroutine, reserving its stack, and its thread if it needs one, at once.
    pub fn go_with<T, F>(&self, options: GoOptions, f: F, label: Label<'_>) -> io::Result<Join<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let _critical = Critical::enter();
        let (core, kind) = (self.core(), options.kind());
        let name = UNSTABLE.then(|| options.name.clone()).flatten();
        let label = Label { name: name.as_deref(), ..label };
        let routine = Routine::with(options)?;
        // SAFETY: the closure and its output are `Send` and `'static`.
        let (g, join) = unsafe { create(core, kind, label, routine, Call::new(f)) };
        let own_ms = if self.scheduler().callers_m().is_some() { 0 } else { self.procs() };
        if kind == Kind::Goroutine || core.is_closed() {
            submit(core, g);
        } else if let Err((g, error)) = self.scheduler().threads().lock_thread(g, own_ms) {
            g.fail(Failure::Cancelled);
            return Err(error);
        }
        Ok(join)
    }

    /// Starts a future that is not `Send`. Gives it back unless this is a local runtime's own thread.
    pub fn spawn_local<F>(&self, future: F, label: Label<'_>) -> Result<Join<F::Output>, F>
    where
        F: Future<Output: 'static> + 'static,
    {
        if self.config().flavor != Flavor::Local(std::thread::current().id()) {
            return Err(future);
        }
        // SAFETY: `block_on` and `shutdown` check that they are on this same thread.
        let (g, join) = unsafe { create(self.core(), Kind::Future, label, (), future) };
        submit(self.core(), g);
        Ok(join)
    }
}

#[cold]
fn failed<T: Send + 'static>(core: &Core, failure: Failure, label: Label<'_>) -> Join<T> {
    // SAFETY: the future and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Future, label, (), std::future::pending()) };
    g.fail(failure);
    join
}

/// # Safety
/// That of `Body::create`.
#[inline]
unsafe fn create<X: Extra, F: Future>(
    core: &Core,
    kind: Kind,
    label: Label<'_>,
    extra: X,
    body: F,
) -> (Runnable, Join<F::Output>) {
    if UNSTABLE && kind != Kind::Job {
        core.count(Locals::get().base().and_then(MBase::p), Count::Spawns);
    }
    let watchers = core.config().unstable.watchers.as_deref();
    // SAFETY: the caller's.
    unsafe { Body::create(core.slab(), core.coarse_now(), kind, label, watchers, extra, body) }
}

/// For a caller that has `core` from its context, which the watchers of a new G may leave.
#[inline]
fn hold(core: &Core) -> Option<Arc<dyn Runtime>> {
    UNSTABLE.then(|| core.runtime())
}

#[inline]
fn submit(core: &Core, g: Runnable) {
    if core.is_closed() || core.is_stopped_by_panic() { g.fail(Failure::Cancelled) } else { g.ready() }
}
