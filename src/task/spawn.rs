//! Starting futures and blocking jobs, and making way for others.

use super::JoinHandle;
use gmp_executor::{Label, Sched};
use std::future::poll_fn;
use std::task::Poll;

/// A larger future is boxed first, or a debug build would copy it from frame to frame.
pub(super) const BOX_ABOVE: usize = 2048;

/// Starts `future` as a task of the current runtime.
///
/// It runs whether or not the handle is awaited. If it blocks or computes for long, the other tasks of
/// a multi-thread runtime go on without it. Futures that it has joined or selected over do not.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let task = gmp::spawn(async { 6 * 7 });
/// assert_eq!(task.await.unwrap(), 42);
/// # }
/// ```
///
/// # Panics
/// Outside a runtime.
#[inline]
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    if const { size_of::<F>() > BOX_ABOVE } {
        future_on(None, Box::pin(future), Label::of::<F>(None))
    } else {
        future_on(None, future, Label::of::<F>(None))
    }
}

#[inline]
#[track_caller]
pub(crate) fn future_on<F>(sched: Option<&Sched>, future: F, label: Label<'_>) -> JoinHandle<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    JoinHandle::started(gmp_executor::spawn(sched, future, label))
}

/// Runs `f` as a task that announces that it may block.
///
/// A job gets a thread, unless those from the same place have been quick: then it runs on the thread that
/// spawned it. Inside `f`, `block_on` and the `blocking_*` methods are legal. A job cannot be aborted once it has
/// started, and shutdown waits for it.
///
/// # Panics
/// Outside a runtime.
#[track_caller]
pub fn spawn_blocking<F, R>(f: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    JoinHandle::started(gmp_executor::spawn_blocking(None, f, Label::of::<F>(None)))
}

/// [`blocking`](crate::blocking), but it refuses where blocking would hold up other tasks.
///
/// # Panics
/// In a future on a current-thread runtime or in a [`LocalSet`](super::LocalSet).
#[track_caller]
pub fn block_in_place<F: FnOnce() -> R, R>(f: F) -> R {
    assert!(
        gmp_executor::may_block_in_place(),
        "cannot call `block_in_place` from a `current_thread` runtime or from within a `LocalSet`"
    );
    gmp_executor::blocking(f)
}

/// Lets the other runnable tasks of this P go first.
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
