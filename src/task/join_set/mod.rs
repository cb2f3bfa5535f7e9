//! A group of tasks, joined in the order in which they end.

#[cfg(tokio_unstable)]
mod builder;

#[cfg(tokio_unstable)]
pub use builder::Builder;

use super::{AbortHandle, Id, JoinError, JoinHandle, LocalSet};
use crate::runtime::Handle;
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::Lock;
use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

/// Tasks whose results are taken as they end. Dropping the set aborts those that are left.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let mut squares: gmp::task::JoinSet<u32> = (1..=3).map(|n| async move { n * n }).collect();
/// let mut sum = 0;
/// while let Some(square) = squares.join_next().await {
///     sum += square.unwrap();
/// }
/// assert_eq!(sum, 14);
/// # }
/// ```
pub struct JoinSet<T> {
    slots: Vec<Option<JoinHandle<T>>>,
    vacant: Vec<usize>,
    ended: Arc<Lock<Ended>>,
}

#[derive(Default)]
struct Ended {
    slots: VecDeque<usize>,
    joiner: Option<Waker>,
}

/// The waker that a member's handle holds. It is woken once, when the task ends.
struct Member {
    slot: usize,
    ended: Arc<Lock<Ended>>,
}

impl Wake for Member {
    fn wake(self: Arc<Self>) {
        self.ended.with(|ended, wakeups| {
            ended.slots.push_back(self.slot);
            ended.joiner.take().into_iter().for_each(|joiner| wakeups.wake(joiner));
        });
    }
}

type Joined<T> = Option<Result<(Id, T), JoinError>>;

fn without_id<T>(joined: Joined<T>) -> Option<Result<T, JoinError>> {
    joined.map(|result| result.map(|(_, output)| output))
}

impl<T> JoinSet<T> {
    /// An empty set.
    pub fn new() -> Self {
        JoinSet { slots: Vec::new(), vacant: Vec::new(), ended: Arc::default() }
    }

    /// How many tasks have not been joined.
    pub fn len(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    /// Whether every task has been joined.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Aborts every task. They stay in the set, to be joined.
    pub fn abort_all(&mut self) {
        self.slots.iter().flatten().for_each(JoinHandle::abort);
    }

    /// Empties the set, and lets its tasks run on.
    pub fn detach_all(&mut self) {
        self.vacant.clear();
        self.ended = Arc::default();
        self.slots.clear();
    }

    fn insert(&mut self, mut handle: JoinHandle<T>) -> AbortHandle {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let waker = Waker::from(Arc::new(Member { slot, ended: self.ended.clone() }));
        if handle.poll_finished(&waker).is_ready() {
            waker.wake();
        }
        self.slots[slot].insert(handle).abort_handle()
    }

    fn take(&mut self, slot: usize) -> Result<(Id, T), JoinError> {
        let mut handle = self.slots[slot].take().expect("a member is woken once");
        self.vacant.push(slot);
        let Poll::Ready(result) = handle.poll_unbudgeted(Waker::noop()) else {
            unreachable!("a member is woken when it has ended")
        };
        result.map(|output| (handle.id(), output))
    }
}

impl<T: 'static> JoinSet<T> {
    /// Adds a task, as [`spawn`](super::spawn) starts it.
    #[track_caller]
    pub fn spawn<F>(&mut self, task: F) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        self.insert(super::spawn(task))
    }

    /// Adds a task, as [`Handle::spawn`] starts it.
    #[track_caller]
    pub fn spawn_on<F>(&mut self, task: F, handle: &Handle) -> AbortHandle
    where
        F: Future<Output = T> + Send + 'static,
        T: Send,
    {
        self.insert(handle.spawn(task))
    }

    /// Adds a task, as [`spawn_local`](super::spawn_local) starts it.
    #[track_caller]
    pub fn spawn_local<F: Future<Output = T> + 'static>(&mut self, task: F) -> AbortHandle {
        self.insert(super::spawn_local(task))
    }

    /// Adds a task, as [`LocalSet::spawn_local`] starts it.
    #[track_caller]
    pub fn spawn_local_on<F: Future<Output = T> + 'static>(
        &mut self,
        task: F,
        local_set: &LocalSet,
    ) -> AbortHandle {
        self.insert(local_set.spawn_local(task))
    }

    /// Adds a job, as [`spawn_blocking`](super::spawn_blocking) starts it.
    #[track_caller]
    pub fn spawn_blocking<F>(&mut self, f: F) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.insert(super::spawn_blocking(f))
    }

    /// Adds a job, as [`Handle::spawn_blocking`] starts it.
    #[track_caller]
    pub fn spawn_blocking_on<F>(&mut self, f: F, handle: &Handle) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send,
    {
        self.insert(handle.spawn_blocking(f))
    }

    /// Waits for a task to end, and removes it. None if the set is empty. Cancelling it loses no result.
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// [`JoinSet::join_next`], with the task's id.
    pub async fn join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// Removes a task that has ended, if there is one.
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        without_id(self.try_join_next_with_id())
    }

    /// [`JoinSet::try_join_next`], with the task's id.
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(Id, T), JoinError>> {
        let slot = self.ended.lock().slots.pop_front()?;
        Some(self.take(slot))
    }

    /// [`JoinSet::join_next`] for hand-written futures.
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_join_next_with_id(cx).map(without_id)
    }

    /// [`JoinSet::join_next_with_id`] for hand-written futures.
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(Id, T), JoinError>>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        let slot = poll_op(cx, WaitReason::Join, |cx| {
            self.ended.with(|ended, wakeups| match ended.slots.pop_front() {
                Some(slot) => Poll::Ready(slot),
                None => {
                    wakeups.register(&mut ended.joiner, cx.waker());
                    Poll::Pending
                }
            })
        });
        slot.map(|slot| Some(self.take(slot)))
    }

    /// Aborts every task and waits for them all, ignoring their panics.
    pub async fn shutdown(&mut self) {
        self.abort_all();
        while self.join_next().await.is_some() {}
    }

    /// Waits for every task, and returns the outputs in the order in which the tasks ended.
    ///
    /// # Panics
    /// If a task panics or is aborted. The rest are then aborted.
    pub async fn join_all(mut self) -> Vec<T> {
        let mut outputs = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            match result.map_err(JoinError::try_into_panic) {
                Ok(output) => outputs.push(output),
                Err(Ok(payload)) => std::panic::resume_unwind(payload),
                Err(Err(error)) => panic!("{error}"),
            }
        }
        outputs
    }
}

impl<T> Drop for JoinSet<T> {
    fn drop(&mut self) {
        self.abort_all();
    }
}

impl<T> Default for JoinSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for JoinSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinSet").field("len", &self.len()).finish()
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> Extend<F> for JoinSet<T> {
    #[track_caller]
    fn extend<I: IntoIterator<Item = F>>(&mut self, tasks: I) {
        for task in tasks {
            self.spawn(task);
        }
    }
}

impl<T: Send + 'static, F: Future<Output = T> + Send + 'static> FromIterator<F> for JoinSet<T> {
    fn from_iter<I: IntoIterator<Item = F>>(tasks: I) -> Self {
        let mut set = JoinSet::new();
        set.extend(tasks);
        set
    }
}
