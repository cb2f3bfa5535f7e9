//! Go's errgroup.

use super::{OwnedSemaphorePermit, Semaphore, WaitGroup};
use crate::Wait;
use crate::context::Context;
use gmp_lock::Lock;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Goroutines that work on one job, where the first failure cancels the rest.
///
/// Each is given the group's [`Context`], a child of the one that the group was made with. An error
/// or a panic cancels that context, and so does dropping the group.
///
/// **Unlike Go's, it skips work:** after the first error or panic, work that has not begun is dropped without running.
/// Use a [`WaitGroup`] for work that must run whatever happens.
///
/// ```
/// use gmp::{context::Context, sync::ErrGroup};
///
/// # #[gmp::main] fn main() {
/// let group = ErrGroup::with_limit(&Context::new(), 2);
/// for text in ["1", "2", "three", "4"] {
///     group.go(move |_ctx| text.parse::<u32>().map(drop));
/// }
/// assert_eq!(group.wait().unwrap_err().to_string(), "invalid digit found in string");
/// # }
/// ```
#[must_use = "dropping the group cancels it: call `.wait()`"]
pub struct ErrGroup<E> {
    members: WaitGroup,
    places: Arc<Semaphore>,
    shared: Arc<Shared<E>>,
}

struct Shared<E> {
    context: Context,
    /// Not the same as a context that has ended: if the parent ends, all work still gets to say so.
    failed: AtomicBool,
    first_error: Lock<Option<E>>,
}

impl<E: Send + 'static> ErrGroup<E> {
    /// A group that runs any number of goroutines at once.
    pub fn new(parent: &Context) -> Self {
        Self::with_limit(parent, usize::MAX)
    }

    /// A group that runs at most `limit` goroutines at once.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn with_limit(parent: &Context, limit: usize) -> Self {
        assert!(limit > 0, "the limit of an ErrGroup must be 1 or more");
        let shared =
            Shared { context: parent.child(), failed: AtomicBool::new(false), first_error: Lock::new(None) };
        let places = Semaphore::new(limit.min(Semaphore::MAX_PERMITS));
        Self { members: WaitGroup::new(), places: Arc::new(places), shared: Arc::new(shared) }
    }

    /// The context that the goroutines are given.
    pub fn context(&self) -> &Context {
        &self.shared.context
    }

    /// Starts a goroutine. At the limit, it first waits for one to end, as [`Wait::wait`] does.
    ///
    /// # Panics
    ///
    /// Outside a runtime.
    #[track_caller]
    pub fn go(&self, work: impl FnOnce(&Context) -> Result<(), E> + Send + 'static) {
        if let Err(work) = self.try_go(work) {
            self.start(self.places.clone().acquire_owned().wait().expect("never closed"), work);
        }
    }

    /// Like [`go`](Self::go), but at the limit it gives `work` back.
    #[track_caller]
    pub fn try_go<F: FnOnce(&Context) -> Result<(), E> + Send + 'static>(&self, work: F) -> Result<(), F> {
        let Ok(place) = self.places.clone().try_acquire_owned() else { return Err(work) };
        self.start(place, work);
        Ok(())
    }

    #[track_caller]
    fn start(
        &self,
        place: OwnedSemaphorePermit,
        work: impl FnOnce(&Context) -> Result<(), E> + Send + 'static,
    ) {
        let attempt = Attempt { shared: self.shared.clone(), succeeded: false, _place: place };
        self.members.go(move || attempt.run(work));
    }

    /// Parks the goroutine, or blocks the thread, until all have ended. Returns the first error.
    ///
    /// # Panics
    ///
    /// As [`WaitGroup::wait`] does, even if there is an error to return.
    #[track_caller]
    pub fn wait(self) -> Result<(), E> {
        self.members.wait();
        self.result()
    }

    /// [`wait`](Self::wait) as a future. Dropping it cancels the group.
    #[must_use = "futures do nothing unless you `.await` or `.wait()` them"]
    #[expect(clippy::manual_async_fn, reason = "to carry the `must_use` note")]
    pub fn finished(self) -> impl Future<Output = Result<(), E>> + Send {
        async move {
            self.members.finished().await;
            self.result()
        }
    }

    fn result(&self) -> Result<(), E> {
        self.shared.first_error.lock().take().map_or(Ok(()), Err)
    }
}

impl<E> Drop for ErrGroup<E> {
    fn drop(&mut self) {
        self.shared.context.cancel();
    }
}

impl<E> fmt::Debug for ErrGroup<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrGroup")
            .field("members", &self.members)
            .field("context", &self.shared.context)
            .finish()
    }
}

/// Fails the group unless its work returns `Ok`, and only then lets the next goroutine start.
struct Attempt<E> {
    shared: Arc<Shared<E>>,
    succeeded: bool,
    _place: OwnedSemaphorePermit,
}

impl<E> Attempt<E> {
    fn run(mut self, work: impl FnOnce(&Context) -> Result<(), E>) {
        if self.shared.failed.load(Ordering::Relaxed) {
            return;
        }
        let Err(error) = work(&self.shared.context) else {
            self.succeeded = true;
            return;
        };
        let mut first = self.shared.first_error.lock();
        if first.is_none() {
            *first = Some(error);
        }
    }
}

impl<E> Drop for Attempt<E> {
    fn drop(&mut self) {
        if !self.succeeded {
            self.shared.failed.store(true, Ordering::Relaxed);
            self.shared.context.cancel();
        }
    }
}
