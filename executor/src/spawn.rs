//! Making Gs. Each function takes a runtime, or None for the current one, and returns None if there
//! is no current one.

use crate::config::Flavor;
use crate::g::body::{Body, Call};
use crate::g::join::Join;
use crate::g::routine::{GoOptions, Routine};
use crate::g::{Failure, Kind, Runnable, Site};
use crate::local::Local;
use crate::sched::Sched;
use gmp_stackful::Stack;
use std::io::{self, Write};

/// Starts a future.
#[inline]
pub fn spawn<F>(sched: Option<&Sched>, future: F, site: Site) -> Option<Join<F::Output>>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let local = Local::get();
    let sched = sched.or_else(|| local.sched())?;
    // SAFETY: the future and its output are `Send` and `'static`.
    let (g, join) = unsafe { sched.create(local, Kind::Future, site, (), future) };
    sched.submit(local, g);
    Some(join)
}

/// Starts a blocking job.
pub fn spawn_blocking<T, F>(sched: Option<&Sched>, f: F, site: Site) -> Option<Join<T>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let local = Local::get();
    let sched = sched.or_else(|| local.sched())?;
    // SAFETY: the closure and its output are `Send` and `'static`.
    let (g, join) = unsafe { sched.create(local, Kind::Job, site, (), Call::new(f)) };
    if sched.idle.closed() {
        g.fail(Failure::Cancelled)
    } else {
        sched.submit_job(local, g)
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
    let local = Local::get();
    let sched = sched.or_else(|| local.sched())?;
    if gmp_stackful::thread_local_blocks().is_err() {
        let failed = |error| sched.failed(refusal(site, &error), site);
        return Some(sched.go_with(GoOptions::default(), f, site).unwrap_or_else(failed));
    }
    // SAFETY: the closure and its output are `Send` and `'static`.
    let (g, join) = unsafe { sched.create(local, Kind::Goroutine, site, Routine::new(), Call::new(f)) };
    sched.submit(local, g);
    Some(join)
}

/// A G that cannot start fails like one that panics: in its handle, and on stderr in case nobody joins it.
#[cold]
pub(crate) fn refusal(site: Site, error: &io::Error) -> Failure {
    let message = format!("cannot start the task spawned at {site}: {error}");
    drop(writeln!(io::stderr(), "gmp: {message}"));
    Failure::Panic(Box::new(message))
}

impl Sched {
    /// Starts a goroutine, reserving its stack, and its thread if it needs one, at once.
    pub fn go_with<T, F>(&self, options: GoOptions, f: F, site: Site) -> io::Result<Join<T>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (local, kind, stack) = (Local::get(), options.kind(), Stack::new(options.stack())?);
        // SAFETY: the closure and its output are `Send` and `'static`.
        let (g, join) =
            unsafe { self.create(local, kind, site, Routine::with(options, stack), Call::new(f)) };
        if kind == Kind::Goroutine || self.idle.closed() {
            self.submit(local, g);
        } else if let Err((g, error)) = self.lock_m(g) {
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
        if self.config.flavor != Flavor::Local(std::thread::current().id()) {
            return Err(future);
        }
        let local = Local::get();
        // SAFETY: `block_on` and `shutdown` check that they are on this same thread.
        let (g, join) = unsafe { self.create(local, Kind::Future, site, (), future) };
        self.submit(local, g);
        Ok(join)
    }

    #[cold]
    fn failed<T: Send + 'static>(&self, failure: Failure, site: Site) -> Join<T> {
        // SAFETY: the future and its output are `Send` and `'static`.
        let (g, join) = unsafe { self.create(Local::get(), Kind::Future, site, (), std::future::pending()) };
        g.fail(failure);
        join
    }

    /// # Safety
    /// That of `Body::create`.
    #[inline]
    unsafe fn create<X, F: Future>(
        &self,
        local: &Local,
        kind: Kind,
        site: Site,
        extra: X,
        body: F,
    ) -> (Runnable, Join<F::Output>) {
        let (class, now, tasks) = (Body::<X, F>::CLASS, self.coarse_now(), i64::from(kind != Kind::Job));
        let slot = match local.worker() {
            Some(worker) if std::ptr::eq(&*worker.sched, self) => {
                worker.m.count_tasks(tasks);
                worker.cache.get(class, now)
            }
            _ => {
                self.slab.count_tasks(tasks);
                self.slab.get(class, now)
            }
        };
        // SAFETY: the slot is of the right class, and the rest is the caller's promise.
        unsafe { Body::create(slot, kind, site, extra, body) }
    }

    fn submit(&self, local: &Local, g: Runnable) {
        if self.idle.closed() { g.fail(Failure::Cancelled) } else { g.ready(local) }
    }
}
