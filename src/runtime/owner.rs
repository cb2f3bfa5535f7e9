//! The values that own a runtime, and end it when they are dropped.

use super::handle::forbid_nested_block_on;
use super::{Builder, EnterGuard, Handle, RuntimeMetrics};
use crate::GoBuilder;
use crate::debug::checks::Checks;
use crate::debug::observer::Observer;
use crate::debug::{Dump, panics, report};
use crate::sync::oneshot;
use crate::task::JoinHandle;
use gmp_executor::{Label, Patience};
use std::future::poll_fn;
use std::io;
use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// As large as a main thread's usually is.
const MAIN_STACK: usize = 8 << 20;

/// A scheduler, with its netpoller and timers. A process may have several.
///
/// Dropping it drops every future, and waits for blocking jobs and for tasks that are running at that
/// moment. A goroutine that has started is never unwound: once it parks it is abandoned, and its
/// handle reports it as cancelled. Its stack, descriptors and locks are then never given back, so a program that goes on
/// afterwards should use [`Runtime::shutdown_gracefully`].
///
/// # Panics
/// When dropped inside a future, where [`Runtime::shutdown_background`] is the way.
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
    /// A program's main goroutine has returned, which ends it whatever the others are doing.
    main_returned: AtomicBool,
    ended: bool,
    _observer: Observer,
}

/// A current-thread runtime that stays on the thread that built it, so its tasks need not be `Send`.
#[derive(Debug)]
pub struct LocalRuntime {
    runtime: Runtime,
    thread: PhantomData<*mut ()>,
}

/// Settings for [`Builder::build_local`]. There are none yet.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct LocalOptions {
    thread: PhantomData<*mut ()>,
}

/// The methods that both kinds of owner have.
macro_rules! owner_methods {
    () => {
        /// Like [`go`](crate::go), on this runtime.
        #[track_caller]
        pub fn go<F, T>(&self, f: F) -> JoinHandle<T>
        where
            F: FnOnce() -> T + Send + 'static,
            T: Send + 'static,
        {
            self.handle().go(f)
        }

        /// Like [`spawn_blocking`](crate::task::spawn_blocking), on this runtime.
        #[track_caller]
        pub fn spawn_blocking<F, R>(&self, f: F) -> JoinHandle<R>
        where
            F: FnOnce() -> R + Send + 'static,
            R: Send + 'static,
        {
            self.handle().spawn_blocking(f)
        }

        /// Runs `future` on the calling thread, with this as the current runtime. A current-thread
        /// runtime runs its tasks meanwhile.
        ///
        /// # Panics
        /// Inside a future. [`Wait::wait`](crate::Wait::wait) is legal there.
        #[track_caller]
        pub fn block_on<F: Future>(&self, future: F) -> F::Output {
            forbid_nested_block_on();
            #[cfg(all(tokio_unstable, feature = "tracing"))]
            let future = super::unstable::in_block_on_span(future);
            self.handle().sched.block_on(std::pin::pin!(future))
        }

        /// Makes this the current runtime until the guard is dropped.
        pub fn enter(&self) -> EnterGuard<'_> {
            self.handle().enter()
        }

        /// A live view of the runtime's counters.
        pub fn metrics(&self) -> RuntimeMetrics {
            self.handle().metrics()
        }

        /// Shuts down without waiting for anything. Legal inside a future.
        pub fn shutdown_background(self) {
            self.shutdown_timeout(Duration::ZERO);
        }
    };
}

impl Runtime {
    /// A multi-thread runtime with the default settings, sockets and timers.
    pub fn new() -> io::Result<Runtime> {
        Builder::new_multi_thread().enable_all().build()
    }

    pub(super) fn from_parts(handle: Handle, observer: Observer) -> Runtime {
        panics::name_goroutines();
        Runtime { handle, main_returned: false.into(), ended: false, _observer: observer }
    }

    /// A handle, which can be cloned and sent.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Like [`spawn`](crate::spawn), on this runtime.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        crate::task::spawn::future_on(Some(&self.handle.sched), future, Label::of::<F>(None))
    }

    owner_methods!();

    /// Shuts down, but waits for running tasks and jobs no longer than `timeout`. Those that outlast it
    /// are named on stderr, unless `timeout` is zero, and their threads end when they return.
    pub fn shutdown_timeout(mut self, timeout: Duration) {
        self.ended = true;
        let patience = Patience::For(timeout);
        for task in self.handle.sched.shutdown(patience).iter().filter(|_| !timeout.is_zero()) {
            let (id, site) = (task.id, task.site);
            report(format_args!(
                "gmp: shutdown left G{id}, spawned at {site}, still running after {timeout:?}"
            ));
        }
    }

    /// Has the goroutines end by themselves, so that they give back their stacks and descriptors, and then shuts down.
    ///
    /// Futures are aborted at once. Each wait of a goroutine that can fail does from now on, as if it were
    /// [within](crate::context::Context::within) a cancelled context: I/O, a channel, a context. Sleeps, locks and joins
    /// run their course, and so do reads and writes that need not wait.
    ///
    /// Returns the goroutines that had not ended after `timeout`, with their stacks. Those are abandoned.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let runtime = gmp::runtime::Runtime::new()?;
    /// runtime.go(|| {
    ///     let listener = gmp::net::listen("127.0.0.1:0").unwrap();
    ///     while let Ok(_connection) = listener.accept() {}
    /// });
    /// let left = runtime.shutdown_gracefully(Duration::from_secs(60));
    /// assert!(left.tasks().is_empty(), "{left}");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Panics
    /// Inside a future.
    #[track_caller]
    pub fn shutdown_gracefully(mut self, timeout: Duration) -> Dump {
        forbid_nested_block_on();
        let (sched, deadline) = (self.handle.sched.clone(), Instant::now().checked_add(timeout));
        sched.interrupt_goroutines();
        if sched.abort_futures() > 0 {
            // Another thread keeps the time, since a current-thread runtime needs this one, and may have no timers.
            let (sched, (over, is_over)) = (sched.clone(), oneshot::channel::<()>());
            _ = thread::Builder::new().name("gmp-drain".into()).spawn(move || {
                let (_over, mut pause) = (over, Duration::from_micros(100));
                while sched.abort_futures() > 0 && deadline.is_none_or(|deadline| Instant::now() < deadline) {
                    thread::sleep(pause);
                    pause = (2 * pause).min(Duration::from_millis(10));
                }
            });
            let mut is_over = is_over;
            _ = self.block_on(poll_fn(|cx| is_over.poll_uninterrupted(cx)));
        }
        let left = Dump::of_goroutines(&sched);
        self.ended = true;
        sched.shutdown(Patience::For(
            deadline.map_or(timeout, |deadline| deadline.saturating_duration_since(Instant::now())),
        ));
        left
    }

    /// What `#[gmp::main]` and `#[gmp::test]` make of a plain `fn`.
    #[doc(hidden)]
    #[track_caller]
    pub fn run_main<T: 'static>(&self, f: impl FnOnce() -> T + Send + 'static) -> T {
        self.run_checked(Checks::default(), f)
    }

    /// The same, for a test that has asked for checks.
    #[doc(hidden)]
    #[track_caller]
    pub fn run_checked<T: 'static>(&self, checks: Checks, f: impl FnOnce() -> T + Send + 'static) -> T {
        /// `main` may return a `Box<dyn Error>`, which is not `Send`.
        struct Returned<T>(T);
        // SAFETY: the value moves once, after the goroutine has ended. It can share state only with
        // that goroutine's thread-locals, on which no user code runs again: see `last_on_its_thread_locals`.
        // Its thread may be the one to drop the runtime's hooks, but the macros set none.
        unsafe impl<T> Send for Returned<T> {}

        let builder = GoBuilder::new().name("main").stack_size(MAIN_STACK).last_on_its_thread_locals();
        let watch = checks.begin(&self.handle);
        let main = builder.go_on(move || Returned(f()), &self.handle);
        let main = main.unwrap_or_else(|error| panic!("cannot start the main goroutine: {error}"));
        self.block_on(watch.run(async {
            let result = main.await;
            self.main_returned.store(true, Relaxed);
            result.unwrap_or_else(|error| resume_unwind(error.into_panic())).0
        }))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if self.ended {
            return;
        }
        if gmp_executor::in_async() {
            self.handle.sched.shutdown(Patience::For(Duration::ZERO));
            assert!(
                thread::panicking(),
                "Cannot drop a runtime in a context where blocking is not allowed. Inside a future, end it with \
                 `shutdown_background`, or drop it in `spawn_blocking`."
            );
        } else {
            let main_returned = *self.main_returned.get_mut();
            self.handle.sched.shutdown(if main_returned {
                Patience::NotForGoroutines
            } else {
                Patience::Forever
            });
        }
    }
}

impl LocalRuntime {
    /// A local runtime with the default settings, sockets and timers.
    pub fn new() -> io::Result<LocalRuntime> {
        Builder::new_current_thread().enable_all().build_local(LocalOptions::default())
    }

    pub(super) fn from_runtime(runtime: Runtime) -> LocalRuntime {
        LocalRuntime { runtime, thread: PhantomData }
    }

    /// A handle, which can be cloned and sent.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Like [`spawn_local`](crate::task::spawn_local), on this runtime.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        JoinHandle::started(self.handle().sched.spawn_local(future, Label::of::<F>(None)).ok())
    }

    owner_methods!();

    /// See [`Runtime::shutdown_gracefully`].
    #[track_caller]
    pub fn shutdown_gracefully(self, timeout: Duration) -> Dump {
        self.runtime.shutdown_gracefully(timeout)
    }

    /// See [`Runtime::shutdown_timeout`].
    pub fn shutdown_timeout(self, timeout: Duration) {
        self.runtime.shutdown_timeout(timeout);
    }
}
