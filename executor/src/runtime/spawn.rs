//! Making Gs. Each function takes a runtime, or None for the current one, and returns None if there
//! is no current one.

use super::sched::Sched;
use crate::config::Flavor;
use crate::context::{Core, Locals};
use crate::goroutine::{GoOptions, Routine};
use crate::task::{Body, Call, Extra, Failure, Join, Kind, Runnable, Site};
use gmp_stackful::Stack;
use std::io;

/// Starts a future.
#[inline]
pub fn spawn<F>(sched: Option<&Sched>, future: F, site: Site) -> Option<Join<F::Output>>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let core = sched.map(Sched::core).or_else(|| Locals::get().core())?;
    // SAFETY: the future and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Future, site, (), future) };
    submit(core, g);
    Some(join)
}

/// Starts a blocking job.
pub fn spawn_blocking<T, F>(sched: Option<&Sched>, f: F, site: Site) -> Option<Join<T>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let runtime = sched.map(|sched| sched.scheduler() as _).or_else(|| Locals::get().runtime())?;
    let core = runtime.core();
    // SAFETY: the closure and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Job, site, (), Call::new(f)) };
    if core.is_closed() {
        g.fail(Failure::Cancelled)
    } else {
        runtime.submit_job(g)
    }
    Some(join)
}

/// Starts a goroutine, which gets its stack when it first runs.
#[inline]
pub fn go<T, F>(sched: Option<&Sched>, f: F, site: Site) -> Option<Join<T>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    if gmp_stackful::thread_local_blocks().is_err() {
        let sched = sched.cloned().or_else(Sched::current)?;
        let failed = |error| failed(sched.core(), Failure::refusal(site, &error), site);
        return Some(sched.go_with(GoOptions::default(), f, site).unwrap_or_else(failed));
    }
    let core = sched.map(Sched::core).or_else(|| Locals::get().core())?;
    // SAFETY: the closure and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Goroutine, site, Routine::new(), Call::new(f)) };
    submit(core, g);
    Some(join)
}

impl Sched {
    /// Starts a goroutine, reserving its stack, and its thread if it needs one, at once.
    pub fn go_with<T, F>(&self, options: GoOptions, f: F, site: Site) -> io::Result<Join<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (core, kind, stack) = (self.core(), options.kind(), Stack::new(options.stack())?);
        // SAFETY: the closure and its output are `Send` and `'static`.
        let (g, join) = unsafe { create(core, kind, site, Routine::with(options, stack), Call::new(f)) };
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
    pub fn spawn_local<F>(&self, future: F, site: Site) -> Result<Join<F::Output>, F>
    where
        F: Future<Output: 'static> + 'static,
    {
        if self.config().flavor != Flavor::Local(std::thread::current().id()) {
            return Err(future);
        }
        // SAFETY: `block_on` and `shutdown` check that they are on this same thread.
        let (g, join) = unsafe { create(self.core(), Kind::Future, site, (), future) };
        submit(self.core(), g);
        Ok(join)
    }
}

#[cold]
fn failed<T: Send + 'static>(core: &Core, failure: Failure, site: Site) -> Join<T> {
    // SAFETY: the future and its output are `Send` and `'static`.
    let (g, join) = unsafe { create(core, Kind::Future, site, (), std::future::pending()) };
    g.fail(failure);
    join
}

/// # Safety
/// That of `Body::create`.
#[inline]
unsafe fn create<X: Extra, F: Future>(
    core: &Core,
    kind: Kind,
    site: Site,
    extra: X,
    body: F,
) -> (Runnable, Join<F::Output>) {
    // SAFETY: the caller's.
    unsafe { Body::create(core.slab(), core.coarse_now(), kind, site, extra, body) }
}

#[inline]
fn submit(core: &Core, g: Runnable) {
    if core.is_closed() { g.fail(Failure::Cancelled) } else { g.ready() }
}
