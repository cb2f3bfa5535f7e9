//! A reference to a runtime.

use super::RuntimeMetrics;
use super::context::{NO_RUNTIME, in_runtime};
use crate::task::{JoinHandle, spawn};
use gmp_executor::{Entered, Flavor, Label, Sched};
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::{error, fmt};

/// Starts tasks on a runtime from anywhere. It does not keep the runtime from shutting down; tasks
/// started after that are cancelled at once.
#[derive(Clone)]
pub struct Handle {
    pub(crate) sched: Sched,
}

impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

impl Handle {
    /// The current runtime.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    #[track_caller]
    pub fn current() -> Handle {
        Handle { sched: in_runtime(Sched::current()) }
    }

    /// The current runtime, if there is one.
    pub fn try_current() -> Result<Handle, TryCurrentError> {
        Sched::current().map(|sched| Handle { sched }).ok_or(TryCurrentError(()))
    }

    /// Makes this the current runtime until the guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard { _entered: self.sched.enter(), handle: PhantomData }
    }

    /// Like [`spawn`](crate::spawn), on this runtime.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        spawn::future_on(Some(&self.sched), future, Label::of::<F>(None))
    }

    /// Like [`go`](crate::go), on this runtime.
    #[track_caller]
    pub fn go<F, T>(&self, f: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        JoinHandle::started(gmp_executor::go(Some(&self.sched), f, Label::of::<F>(None)))
    }

    /// Like [`spawn_blocking`](crate::task::spawn_blocking), on this runtime.
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, f: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        JoinHandle::started(gmp_executor::spawn_blocking(Some(&self.sched), f, Label::of::<F>(None)))
    }

    /// Waits for `future` with this as the current runtime. In a goroutine, it parks.
    ///
    /// The tasks, timers and sockets of a current-thread runtime move only while some thread is in
    /// [`Runtime::block_on`](super::Runtime::block_on).
    ///
    /// # Panics
    /// Inside a future. [`Wait::wait`](crate::Wait::wait) is legal there.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        forbid_nested_block_on();
        #[cfg(all(tokio_unstable, feature = "tracing"))]
        let future = super::unstable::in_block_on_span(future);
        self.sched.wait_inside(std::pin::pin!(future))
    }

    /// Which kind of runtime this is.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        match self.sched.config().flavor {
            Flavor::MultiThread => RuntimeFlavor::MultiThread,
            Flavor::CurrentThread | Flavor::Local(_) => RuntimeFlavor::CurrentThread,
        }
    }

    /// Tells this runtime from the others of the process.
    pub fn id(&self) -> Id {
        Id(self.sched.id())
    }

    /// The name from [`Builder::name`](super::Builder::name).
    pub fn name(&self) -> Option<&str> {
        self.sched.config().name.as_deref()
    }

    /// A live view of the runtime's counters.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics { handle: self.clone() }
    }
}

#[track_caller]
pub(super) fn forbid_nested_block_on() {
    assert!(
        !gmp_executor::in_async(),
        "Cannot start a runtime from within a runtime. This happens because a function (like `block_on`) \
         attempted to block the current thread while the thread is being used to drive asynchronous tasks. If \
         you are in an async function, use `.await` on the future instead of blocking on it. Where that is not \
         possible, `gmp::Wait::wait` is legal."
    );
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").field("id", &self.id()).field("flavor", &self.runtime_flavor()).finish()
    }
}

/// From [`Handle::enter`]. Guards must be dropped newest first, or dropping panics.
#[must_use = "the runtime is current only until this is dropped"]
pub struct EnterGuard<'a> {
    _entered: Entered,
    handle: PhantomData<&'a Handle>,
}

impl UnwindSafe for EnterGuard<'_> {}
impl RefUnwindSafe for EnterGuard<'_> {}

impl fmt::Debug for EnterGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnterGuard").finish_non_exhaustive()
    }
}

/// The kinds of runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeFlavor {
    /// Tasks run on the thread that is in `block_on`.
    CurrentThread,
    /// Tasks run on the runtime's own threads.
    MultiThread,
}

/// Identifies a runtime or a [`LocalSet`](crate::task::LocalSet) within the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(crate) NonZeroU64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// There is no current runtime.
#[derive(Debug)]
pub struct TryCurrentError(());

impl TryCurrentError {
    /// Always true.
    pub fn is_missing_context(&self) -> bool {
        true
    }

    /// Always false: gmp's thread-local has no destructor.
    pub fn is_thread_local_destroyed(&self) -> bool {
        false
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NO_RUNTIME)
    }
}

impl error::Error for TryCurrentError {}
