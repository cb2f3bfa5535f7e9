//! A channel that gives every value to every receiver.
//!
//! Senders never wait. When the channel is full its oldest value is dropped, and a receiver that had not
//! got to it is told how many it [missed](error::RecvError::Lagged).
//!
//! ```
//! # #[gmp::main] async fn main() {
//! let (tx, mut first) = gmp::sync::broadcast::channel(16);
//! let mut second = tx.subscribe();
//! tx.send("hello").unwrap();
//! assert_eq!((first.recv().await, second.recv().await), (Ok("hello"), Ok("hello")));
//! # }
//! ```

use super::buffer::Buffer;
use super::condition::until;
use super::error::opaque_debug;
use super::wait_queue::WaitQueue;
use crate::context::ambient::unless_interrupted;
use crate::wait::blocking_wait;
use error::{RecvError, SendError, TryRecvError};
use gmp_executor::WaitReason;
use gmp_lock::Lock;
use gmp_sys::cache::prefetch_line_to_write;
use std::mem::replace;
use std::sync::{Arc, Mutex, PoisonError};

pub mod error {
    //! Why a value was not sent or received.

    use crate::sync::error::error;

    /// There is no receiver. Holds the value that was not sent.
    #[derive(Debug)]
    pub struct SendError<T>(pub T);

    /// The error of [`recv`](super::Receiver::recv).
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum RecvError {
        /// Every sender has gone, and no value is left.
        Closed,
        /// This many values were missed. The receiver goes on from the oldest that is left.
        Lagged(u64),
    }

    /// The error of [`try_recv`](super::Receiver::try_recv).
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum TryRecvError {
        /// There is no value now, but one may come.
        Empty,
        /// Every sender has gone, and no value is left.
        Closed,
        /// This many values were missed. The receiver goes on from the oldest that is left.
        Lagged(u64),
    }

    error!(SendError<T: std::fmt::Debug> { _ => "channel closed"; });
    error!(RecvError { Self::Closed => "channel closed"; Self::Lagged(n) => "channel lagged by {}", n; });
    error!(TryRecvError {
        Self::Empty => "channel empty";
        Self::Closed => "channel closed";
        Self::Lagged(n) => "channel lagged by {}", n;
    });
}

/// A value that can be cloned and dropped outside the channel's lock. The mutex is there because `T` need
/// not be `Sync`.
type Message<T> = Arc<Mutex<T>>;

/// Puts `value` in the memory of `message`, unless a receiver is still reading that. Returns what is to be dropped.
fn overwrite<T>(message: &mut Message<T>, value: T) -> Result<T, Message<T>> {
    match Arc::get_mut(message) {
        Some(place) => Ok(replace(place.get_mut().unwrap_or_else(PoisonError::into_inner), value)),
        None => Err(replace(message, Arc::new(Mutex::new(value)))),
    }
}

fn open<T: Clone>(message: Message<T>) -> T {
    message.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

struct Slot<T> {
    message: Message<T>,
    /// How many receivers have yet to get it. This never falls from one slot to the next.
    unread: usize,
}

struct State<T> {
    buffer: Buffer<Slot<T>>,
    capacity: usize,
    /// The position, among all the values ever sent, of the oldest in `buffer`.
    head: u64,
    senders: usize,
    weak_senders: usize,
    receivers: usize,
    awaiting_value: WaitQueue<()>,
    awaiting_close: WaitQueue<()>,
}

impl<T> State<T> {
    fn tail(&self) -> u64 {
        self.head + self.buffer.len() as u64
    }

    fn pop(&mut self) -> Option<Message<T>> {
        self.look_ahead(0);
        let oldest = self.buffer.pop_front()?;
        self.head += 1;
        self.buffer.trim();
        Some(oldest.message)
    }

    /// Advances a receiver that is at `next`, unless it has to wait.
    fn take(&mut self, next: &mut u64) -> Option<Result<Message<T>, RecvError>> {
        let Some(index) = next.checked_sub(self.head) else {
            return Some(Err(RecvError::Lagged(self.head - replace(next, self.head))));
        };
        let Some(slot) = self.buffer.get_mut(index as usize) else {
            return (self.senders == 0).then_some(Err(RecvError::Closed));
        };
        *next += 1;
        slot.unread -= 1;
        if slot.unread == 0 {
            return self.pop().map(Ok);
        }
        let message = slot.message.clone();
        self.look_ahead(index as usize);
        Some(Ok(message))
    }

    /// For one who works through the buffer and is at `index`. Messages lie anywhere in memory, often in another core's
    /// cache, so each would otherwise be waited for in turn.
    fn look_ahead(&self, index: usize) {
        const AHEAD: usize = 6;
        if let Some(slot) = self.buffer.get(index + AHEAD) {
            // The counts of the `Arc` are just before it.
            let message = Arc::as_ptr(&slot.message);
            prefetch_line_to_write(message.wrapping_byte_sub(2 * size_of::<usize>()));
            prefetch_line_to_write(message);
        }
    }
}

/// Creates a channel that holds `capacity` values, rounded up to a power of two.
///
/// # Panics
///
/// If `capacity` is 0, or more than `usize::MAX / 2`.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}

macro_rules! sender_counts {
    ($strong:ident, $weak:ident) => {
        /// How many senders keep the channel open.
        pub fn $strong(&self) -> usize {
            self.state.lock().senders
        }

        /// How many weak senders there are.
        pub fn $weak(&self) -> usize {
            self.state.lock().weak_senders
        }
    };
}

/// Sends to every receiver. Clone it for more senders.
pub struct Sender<T> {
    state: Arc<Lock<State<T>>>,
}

impl<T> Sender<T> {
    /// Creates a [`channel`] that has no receiver yet.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(capacity > 0, "a broadcast channel needs a capacity of at least 1");
        assert!(
            capacity <= usize::MAX / 2,
            "the capacity of a broadcast channel is at most `usize::MAX / 2`"
        );
        let state = State {
            buffer: Buffer::default(),
            capacity: capacity.next_power_of_two(),
            head: 0,
            senders: 1,
            weak_senders: 0,
            receivers: 0,
            awaiting_value: WaitQueue::new(),
            awaiting_close: WaitQueue::new(),
        };
        Sender { state: Arc::new(Lock::new(state)) }
    }

    /// Sends `value`, and returns how many receivers there are. If there is none, gives it back.
    pub fn send(&self, value: T) -> Result<usize, SendError<T>> {
        let sent = self.state.with(|state, wakeups| {
            if state.receivers == 0 {
                return Err(SendError(value));
            }
            let (message, evicted) = if state.buffer.len() == state.capacity {
                let mut message = state.pop().expect("the capacity is not zero");
                let evicted = overwrite(&mut message, value);
                (message, Some(evicted))
            } else {
                (Arc::new(Mutex::new(value)), None)
            };
            state.buffer.push(Slot { message, unread: state.receivers });
            state.awaiting_value.serve_all(wakeups);
            Ok((state.receivers, evicted))
        });
        sent.map(|(receivers, _evicted)| receivers)
    }

    /// Makes a receiver of the values that are sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.state)
    }

    /// Makes a sender that does not keep the channel open.
    #[must_use = "this makes a weak sender, and leaves the original as it is"]
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender::new(&self.state)
    }

    /// How many values the channel holds: those that some receiver has yet to get.
    pub fn len(&self) -> usize {
        self.state.lock().buffer.len()
    }

    /// Whether every receiver has had every value.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.state.lock().receivers
    }

    /// Whether both send to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }

    /// Waits until there is no receiver. Safe to cancel.
    pub async fn closed(&self) {
        let check = |state: &mut State<T>| (state.receivers == 0).then_some(());
        until(&self.state, WaitReason::ChanSend, |state| &mut state.awaiting_close, check).await
    }

    sender_counts!(strong_count, weak_count);
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.state.lock().senders += 1;
        Sender { state: self.state.clone() }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.state.with(|state, wakeups| {
            state.senders -= 1;
            if state.senders == 0 {
                state.awaiting_value.serve_all(wakeups);
            }
        });
    }
}

/// A sender that does not keep the channel open.
pub struct WeakSender<T> {
    state: Arc<Lock<State<T>>>,
}

impl<T> WeakSender<T> {
    fn new(state: &Arc<Lock<State<T>>>) -> Self {
        state.lock().weak_senders += 1;
        WeakSender { state: state.clone() }
    }

    /// Makes a sender, unless the last one has gone.
    #[must_use]
    pub fn upgrade(&self) -> Option<Sender<T>> {
        let mut state = self.state.lock();
        (state.senders > 0).then(|| {
            state.senders += 1;
            Sender { state: self.state.clone() }
        })
    }

    sender_counts!(strong_count, weak_count);
}

impl<T> Clone for WeakSender<T> {
    fn clone(&self) -> Self {
        Self::new(&self.state)
    }
}

impl<T> Drop for WeakSender<T> {
    fn drop(&mut self) {
        self.state.lock().weak_senders -= 1;
    }
}

/// Receives a clone of each value that is sent after it was made.
pub struct Receiver<T> {
    state: Arc<Lock<State<T>>>,
    /// The position of the value to get next.
    next: u64,
}

impl<T> Receiver<T> {
    fn new(shared: &Arc<Lock<State<T>>>) -> Self {
        let mut state = shared.lock();
        state.receivers += 1;
        Receiver { state: shared.clone(), next: state.tail() }
    }

    /// How many values this receiver is behind, counting those that it has missed.
    pub fn len(&self) -> usize {
        usize::try_from(self.state.lock().tail() - self.next).unwrap_or(usize::MAX)
    }

    /// Whether this receiver has caught up.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether both receive from one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }

    /// Whether every sender has gone. Values may be left.
    pub fn is_closed(&self) -> bool {
        self.sender_strong_count() == 0
    }

    sender_counts!(sender_strong_count, sender_weak_count);
}

impl<T: Clone> Receiver<T> {
    /// Makes another receiver, of the values that are sent from now on.
    pub fn resubscribe(&self) -> Self {
        Self::new(&self.state)
    }

    /// Waits for the next value. Safe to cancel.
    pub async fn recv(&mut self) -> Result<T, RecvError> {
        let check = |state: &mut State<T>| state.take(&mut self.next);
        let message = until(&self.state, WaitReason::ChanReceive, |state| &mut state.awaiting_value, check);
        unless_interrupted(message, WaitReason::ChanReceive, || Err(RecvError::Closed)).await.map(open)
    }

    /// Takes the next value if there is one.
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let taken = self.state.lock().take(&mut self.next);
        match taken {
            Some(Ok(message)) => Ok(open(message)),
            Some(Err(RecvError::Closed)) => Err(TryRecvError::Closed),
            Some(Err(RecvError::Lagged(missed))) => Err(TryRecvError::Lagged(missed)),
            None => Err(TryRecvError::Empty),
        }
    }

    /// [`recv`](Self::recv) for a goroutine or a thread. Panics inside a future.
    #[track_caller]
    pub fn blocking_recv(&mut self) -> Result<T, RecvError> {
        blocking_wait(self.recv())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let _unwanted: Vec<_> = self.state.with(|state, wakeups| {
            state.receivers -= 1;
            if state.receivers == 0 {
                state.awaiting_close.serve_all(wakeups);
            }
            let read = self.next.saturating_sub(state.head) as usize;
            state.buffer.range_mut(read..).for_each(|slot| slot.unread -= 1);
            std::iter::from_fn(|| if state.buffer.front()?.unread == 0 { state.pop() } else { None })
                .collect()
        });
    }
}

opaque_debug!(Sender<T>, WeakSender<T>, Receiver<T>);
