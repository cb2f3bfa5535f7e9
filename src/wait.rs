//! Waiting and blocking from sequential code.

/// Runs any future from sequential code.
///
/// ```
/// use gmp::Wait;
///
/// #[gmp::main]
/// fn main() {
///     let answer = gmp::spawn(async { 42 });
///     assert_eq!(answer.wait().unwrap(), 42);
/// }
/// ```
pub trait Wait: IntoFuture + Sized {
    /// Returns the future's output, once there is one. It is legal anywhere:
    ///
    /// - A goroutine parks, and its thread runs something else.
    /// - A plain thread or a blocking job blocks.
    /// - A future hands its P to another thread, then blocks. Prefer `.await`, which costs no thread.
    /// - A future on a current-thread runtime runs the other tasks meanwhile, on top of its own stack.
    ///   If one of those calls `wait` too, that call must return first.
    #[inline(always)]
    fn wait(self) -> Self::Output {
        crate::context::ambient::arm();
        gmp_executor::wait(std::pin::pin!(self.into_future()))
    }
}

impl<F: IntoFuture> Wait for F {}

/// Announces that `f` may block, as Go does around a system call.
///
/// Blocking is safe without it. With it, the P is handed off sooner, even where `f` computes or
/// `GMP_DEBUG=handoff=0` is set, and `block_on` is legal inside `f`. It costs nanoseconds when `f` is quick.
/// Calls in `f` keep their thread even under [`park_blocking_calls!`](crate::park_blocking_calls).
///
/// ```
/// # #[gmp::main] async fn main() {
/// let here = gmp::blocking(|| std::fs::canonicalize("."));
/// assert!(here.unwrap().is_absolute());
/// # }
/// ```
#[inline]
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    gmp_executor::blocking(f)
}

/// Calls `f`, in which [`park_blocking_calls!`](crate::park_blocking_calls) does not apply: a blocking call keeps its
/// thread. Unlike [`blocking`], this never enters the scheduler, so an allocator may use it.
///
/// A global allocator that sleeps, yields or takes a second lock while it holds a lock must put its methods in this, or
/// the scheduler may wait for that lock while its holder is parked.
#[inline]
pub fn never_park<R>(f: impl FnOnce() -> R) -> R {
    let _critical = gmp_executor::critical::Critical::enter();
    f()
}

/// What the `blocking_*` methods do.
#[track_caller]
pub(crate) fn blocking_wait<F: Future>(future: F) -> F::Output {
    assert!(
        !gmp_executor::in_async(),
        "Cannot block the current thread from within a runtime. A `blocking_*` method was called inside a future: \
         use the async method with `.await`, or with `gmp::Wait::wait`."
    );
    future.wait()
}
