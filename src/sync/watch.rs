//! A channel that keeps only its latest value, for any number of senders and receivers.
//!
//! Each receiver remembers which value it has *seen*, and can wait for a newer one.
//!
//! ```
//! # #[gmp::main] async fn main() {
//! let (progress, mut watcher) = gmp::sync::watch::channel(0);
//! gmp::spawn(async move { (1..=100).try_for_each(|percent| progress.send(percent)) });
//! assert_eq!(*watcher.wait_for(|&percent| percent == 100).await.unwrap(), 100);
//! # }
//! ```

use super::condition::until;
use super::shim::AtomicUsize;
use super::wait_queue::WaitQueue;
use crate::context::ambient::unless_interrupted;
use error::{RecvError, SendError};
use gmp_executor::{WaitReason, poll_op};
use gmp_lock::Lock;
use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::task::Poll;

pub mod error {
    //! Why a value was not sent or received.

    use crate::sync::error::{error, opaque_debug};

    /// There is no receiver. Holds the value that was not sent.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct SendError<T>(pub T);

    /// Every sender has gone.
    #[derive(Clone, Debug)]
    pub struct RecvError(pub(super) ());

    opaque_debug!(SendError<T>);
    error!(SendError<T> { _ => "channel closed"; });
    error!(RecvError { _ => "channel closed"; });
}

struct Shared<T> {
    value: RwLock<T>,
    /// Counts the changes to `value`. Written only under its write lock, and before `awaiting_change` is
    /// served.
    version: AtomicUsize,
    /// Whoever brings one of these counts to zero then serves the queue of the other side.
    senders: AtomicUsize,
    receivers: AtomicUsize,
    state: Lock<State>,
}

struct State {
    awaiting_change: WaitQueue<()>,
    awaiting_close: WaitQueue<()>,
}

impl<T> Shared<T> {
    fn version(&self) -> usize {
        self.version.load(Acquire)
    }

    fn senders(&self) -> usize {
        self.senders.load(Acquire)
    }

    /// The value and its version.
    fn read(&self) -> (RwLockReadGuard<'_, T>, usize) {
        (self.value.read().unwrap_or_else(PoisonError::into_inner), self.version())
    }

    fn read_and_update(&self, seen: &mut usize) -> Ref<'_, T> {
        let (value, version) = self.read();
        Ref { value, has_changed: std::mem::replace(seen, version) != version }
    }

    /// Waits for a version other than `seen`.
    fn newer(&self, seen: usize) -> impl Future<Output = Result<usize, RecvError>> {
        // A sender takes the lock between a change and its drop, so this cannot see the drop alone.
        let check = move |_: &mut State| match self.version() {
            version if version != seen => Some(Ok(version)),
            _ => (self.senders() == 0).then_some(Err(RecvError(()))),
        };
        let change = until(&self.state, WaitReason::ChanReceive, |state| &mut state.awaiting_change, check);
        unless_interrupted(change, WaitReason::ChanReceive, || Err(RecvError(())))
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("value", &self.value).field("version", &self.version()).finish()
    }
}

/// Creates a channel that holds `init`, which counts as seen.
pub fn channel<T>(init: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(init);
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// A borrow of the value. It holds a read lock that makes senders block, so keep it briefly.
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: RwLockReadGuard<'a, T>,
    has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not yet seen this value when it was borrowed.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// Replaces the value. Clone it for more senders.
#[derive(Debug)]
pub struct Sender<T> {
    shared: Arc<Shared<T>>,
}

impl<T> Sender<T> {
    /// Creates a channel that holds `init` and has no receiver yet.
    pub fn new(init: T) -> Self {
        let state = State { awaiting_change: WaitQueue::new(), awaiting_close: WaitQueue::new() };
        let shared = Shared {
            value: RwLock::new(init),
            version: AtomicUsize::new(0),
            senders: AtomicUsize::new(1),
            receivers: AtomicUsize::new(0),
            state: Lock::new(state),
        };
        Sender { shared: Arc::new(shared) }
    }

    /// Replaces the value and wakes the receivers. If there is none, gives `value` back instead.
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Replaces the value, whether or not there is a receiver, and returns the old one.
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|old| std::mem::swap(old, &mut value));
        value
    }

    /// Changes the value in place, whether or not there is a receiver. If `modify` panics, nobody is woken.
    pub fn send_modify<F: FnOnce(&mut T)>(&self, modify: F) {
        self.send_if_modified(|value| {
            modify(value);
            true
        });
    }

    /// [`send_modify`](Self::send_modify), but it counts as a change only if `modify` returns true.
    /// Returns what `modify` did.
    pub fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let shared = &*self.shared;
        let mut value = shared.value.write().unwrap_or_else(PoisonError::into_inner);
        if !modify(&mut value) {
            return false;
        }
        shared.version.store(shared.version().wrapping_add(1), Release);
        drop(value);
        shared.state.with(|state, wakeups| state.awaiting_change.serve_all(wakeups));
        true
    }

    /// Borrows the latest value.
    pub fn borrow(&self) -> Ref<'_, T> {
        Ref { value: self.shared.read().0, has_changed: false }
    }

    /// Whether there is no receiver. [`subscribe`](Self::subscribe) opens the channel again.
    pub fn is_closed(&self) -> bool {
        self.receiver_count() == 0
    }

    /// Waits until there is no receiver. Safe to cancel.
    pub async fn closed(&self) {
        let check = |_: &mut State| self.is_closed().then_some(());
        until(&self.shared.state, WaitReason::ChanSend, |state| &mut state.awaiting_close, check).await
    }

    /// Makes a receiver that has seen the current value.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.shared, self.shared.version())
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.shared.receivers.load(Acquire)
    }

    /// How many senders there are.
    pub fn sender_count(&self) -> usize {
        self.shared.senders()
    }

    /// Whether both send to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.shared.senders.fetch_add(1, Relaxed);
        Sender { shared: self.shared.clone() }
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.shared.senders.fetch_sub(1, AcqRel) == 1 {
            self.shared.state.with(|state, wakeups| state.awaiting_change.serve_all(wakeups));
        }
    }
}

/// Watches the value. A clone has seen what the original has.
#[derive(Debug)]
pub struct Receiver<T> {
    shared: Arc<Shared<T>>,
    seen: usize,
}

impl<T> Receiver<T> {
    fn new(shared: &Arc<Shared<T>>, seen: usize) -> Self {
        shared.receivers.fetch_add(1, Relaxed);
        Receiver { shared: shared.clone(), seen }
    }

    /// Borrows the latest value, without marking it as seen.
    pub fn borrow(&self) -> Ref<'_, T> {
        let (value, version) = self.shared.read();
        Ref { value, has_changed: version != self.seen }
    }

    /// Borrows the latest value, and marks it as seen.
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        self.shared.read_and_update(&mut self.seen)
    }

    /// Whether the value has yet to be seen. Fails once every sender has gone, even if it has.
    #[inline]
    pub fn has_changed(&self) -> Result<bool, RecvError> {
        if self.is_closed() { Err(RecvError(())) } else { Ok(self.shared.version() != self.seen) }
    }

    /// Whether every sender has gone.
    pub fn is_closed(&self) -> bool {
        self.shared.senders() == 0
    }

    /// Marks the value as not seen.
    pub fn mark_changed(&mut self) {
        self.seen = self.seen.wrapping_sub(1);
    }

    /// Marks the value as seen.
    pub fn mark_unchanged(&mut self) {
        self.seen = self.shared.version();
    }

    /// Waits for a value that has not been seen, and marks it as seen. Fails if there is none and every
    /// sender has gone. Safe to cancel.
    pub async fn changed(&mut self) -> Result<(), RecvError> {
        self.seen = self.shared.newer(self.seen).await?;
        Ok(())
    }

    /// Waits for a value that `accept` returns true for, starting with the current one, and marks those
    /// that it looks at as seen. Fails if every sender has gone and the last value will not do.
    /// Safe to cancel.
    pub async fn wait_for(&mut self, mut accept: impl FnMut(&T) -> bool) -> Result<Ref<'_, T>, RecvError> {
        // A value that will do at once costs budget too.
        poll_fn(|cx| poll_op(cx, WaitReason::ChanReceive, |_| Poll::Ready(()))).await;
        loop {
            {
                let value = self.shared.read_and_update(&mut self.seen);
                if accept(&value) {
                    return Ok(value);
                }
            }
            self.shared.newer(self.seen).await?;
        }
    }

    /// Whether both watch one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self::new(&self.shared, self.seen)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        if self.shared.receivers.fetch_sub(1, AcqRel) == 1 {
            self.shared.state.with(|state, wakeups| state.awaiting_close.serve_all(wakeups));
        }
    }
}
