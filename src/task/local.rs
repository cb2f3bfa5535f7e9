//! Tasks that are not `Send`.

use super::JoinHandle;
use crate::runtime::{Id, Runtime};
use gmp_executor::{Flavor, Label, LocalSetEntered, Sched};
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

/// Tasks that stay on one thread, and run while the set is being polled.
///
/// Hand-off cannot help them: one that blocks holds up the rest of its set. Awaiting the set waits for
/// all of its tasks, and dropping it drops them.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let shared = std::rc::Rc::new(21);
/// let doubled = gmp::task::LocalSet::new().run_until(async { gmp::task::spawn_local(async move { *shared * 2 }).await }).await;
/// assert_eq!(doubled.unwrap(), 42);
/// # }
/// ```
pub struct LocalSet(pub(super) gmp_executor::LocalSet);

impl Default for LocalSet {
    fn default() -> LocalSet {
        LocalSet::new()
    }
}

/// Starts a future that need not be `Send` in the current [`LocalSet`], or else on the current
/// [`LocalRuntime`](crate::runtime::LocalRuntime).
///
/// # Panics
/// If there is neither, or the runtime belongs to another thread.
#[track_caller]
pub fn spawn_local<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + 'static,
    F::Output: 'static,
{
    spawn_labelled(future, Label::of::<F>(None))
}

#[track_caller]
pub(super) fn spawn_labelled<F: Future<Output: 'static> + 'static>(
    future: F,
    label: Label<'_>,
) -> JoinHandle<F::Output> {
    let future = match gmp_executor::LocalSet::spawn_on_current(future, label) {
        Ok(join) => return JoinHandle::started(Some(join)),
        Err(future) => future,
    };
    let Some(sched) = Sched::current().filter(|sched| matches!(sched.config().flavor, Flavor::Local(_)))
    else {
        panic!("`spawn_local` called from outside of a `task::LocalSet` or `runtime::LocalRuntime`")
    };
    let Ok(join) = sched.spawn_local(future, label) else {
        panic!("Local tasks can only be spawned on a LocalRuntime from the thread the runtime was created on")
    };
    JoinHandle::started(Some(join))
}

impl LocalSet {
    /// An empty set.
    pub fn new() -> LocalSet {
        #[cfg(tokio_unstable)]
        return LocalSet(gmp_executor::LocalSet::new(Some(&crate::runtime::unstable::LocalWatchers)));
        #[cfg(not(tokio_unstable))]
        LocalSet(gmp_executor::LocalSet::new(None))
    }

    /// What a panic in one of its tasks does to the set.
    #[cfg(tokio_unstable)]
    pub fn unhandled_panic(&mut self, behavior: crate::runtime::UnhandledPanic) -> &mut Self {
        self.0.set_stop_on_panic(behavior.stops());
        self
    }

    /// Makes [`spawn_local`] add to this set until the guard is dropped.
    pub fn enter(&self) -> LocalEnterGuard {
        LocalEnterGuard { _entered: self.0.enter() }
    }

    /// Adds a task to this set, whether or not it is being polled.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        JoinHandle::started(Some(self.0.spawn(future, Label::of::<F>(None))))
    }

    /// [`Runtime::block_on`] of [`LocalSet::run_until`].
    #[track_caller]
    pub fn block_on<F: Future>(&self, runtime: &Runtime, future: F) -> F::Output {
        runtime.block_on(self.run_until(future))
    }

    /// Runs the set's tasks until `future` ends. Those that are left go on the next time.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            let poll = self.0.confine(|| future.as_mut().poll(cx));
            if poll.is_pending() {
                self.0.tick(cx.waker());
            }
            poll
        })
        .await
    }

    /// Tells this set from other sets and runtimes.
    pub fn id(&self) -> Id {
        Id(self.0.id())
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.0.tick(cx.waker());
        if self.0.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSet").finish_non_exhaustive()
    }
}

/// From [`LocalSet::enter`].
pub struct LocalEnterGuard {
    _entered: LocalSetEntered,
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEnterGuard").finish_non_exhaustive()
    }
}
