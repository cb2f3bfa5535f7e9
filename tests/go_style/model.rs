//! Seeded sequences of operations, polls and drops, against a model that keeps everything in lists.

use crate::Manual;
use gmp::chan::{self, RecvError, SendError, TryRecvError, TrySendError};
use std::collections::{BTreeMap, VecDeque};
use std::task::Poll;

/// A waiting operation is known by the step that began it, which is also the value that it sends.
#[derive(Default)]
struct Model {
    capacity: usize,
    closed: bool,
    buffer: VecDeque<u32>,
    senders: VecDeque<u32>,
    receivers: VecDeque<u32>,
    /// Operations that are over but not yet polled, with the value if one changed hands.
    over: BTreeMap<u32, Option<u32>>,
}

impl Model {
    fn try_send(&mut self, value: u32) -> Result<(), TrySendError<u32>> {
        if self.closed {
            return Err(TrySendError::Closed(value));
        }
        if self.receivers.is_empty() && self.buffer.len() >= self.capacity {
            return Err(TrySendError::Full(value));
        }
        self.buffer.push_back(value);
        self.serve_a_receiver();
        Ok(())
    }

    fn try_recv(&mut self) -> Result<u32, TryRecvError> {
        if self.buffer.len() <= self.capacity
            && let Some(value) = self.senders.pop_front()
        {
            self.buffer.push_back(value);
            self.over.insert(value, Some(value));
        }
        self.buffer.pop_front().ok_or(if self.closed { TryRecvError::Closed } else { TryRecvError::Empty })
    }

    fn serve_a_receiver(&mut self) {
        if let Some(id) = self.receivers.pop_front() {
            self.over.insert(id, self.buffer.pop_front());
        }
    }

    fn drop_recv(&mut self, id: u32) {
        self.receivers.retain(|&other| other != id);
        if let Some(Some(value)) = self.over.remove(&id) {
            self.buffer.push_front(value);
            self.serve_a_receiver();
        }
    }

    fn close(&mut self) {
        self.closed = true;
        self.over.extend(self.senders.drain(..).chain(self.receivers.drain(..)).map(|id| (id, None)));
    }
}

fn run(seed: u64) {
    let mut state = seed;
    let mut below = |n: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % n
    };
    let capacity = [0, 0, 1, 2, 5, usize::MAX][below(6)];
    let (tx, rx) = if capacity == usize::MAX { chan::unbounded() } else { chan::bounded(capacity) };
    let mut model = Model { capacity, ..Model::default() };
    let (mut sends, mut recvs) = (Vec::new(), Vec::new());

    for step in 0..200 {
        let at = format!("seed {seed}, step {step}");
        match below(9) {
            0 => assert_eq!(tx.try_send(step), model.try_send(step), "{at}"),
            1 => assert_eq!(rx.try_recv(), model.try_recv(), "{at}"),
            2 => {
                let mut send = Manual::new(tx.send(step));
                let expected = match model.try_send(step) {
                    Err(TrySendError::Full(_)) => Poll::Pending,
                    result => Poll::Ready(result.map_err(|_| SendError(step))),
                };
                assert_eq!(send.poll(), expected, "{at}");
                if expected.is_pending() {
                    model.senders.push_back(step);
                    sends.push((step, send));
                }
            }
            3 => {
                let mut recv = Manual::new(rx.recv());
                let expected = match model.try_recv() {
                    Err(TryRecvError::Empty) => Poll::Pending,
                    result => Poll::Ready(result.map_err(|_| RecvError)),
                };
                assert_eq!(recv.poll(), expected, "{at}");
                if expected.is_pending() {
                    model.receivers.push_back(step);
                    recvs.push((step, recv));
                }
            }
            4 if !sends.is_empty() => {
                let (id, mut send) = sends.swap_remove(below(sends.len()));
                let expected = model.over.remove(&id).map(|value| value.map(drop).ok_or(SendError(id)));
                assert_eq!(send.poll(), expected.map_or(Poll::Pending, Poll::Ready), "{at}");
                sends.extend(expected.is_none().then_some((id, send)));
            }
            5 if !recvs.is_empty() => {
                let (id, mut recv) = recvs.swap_remove(below(recvs.len()));
                let expected = model
                    .over
                    .remove(&id)
                    .map(|value| value.or_else(|| model.buffer.pop_front()).ok_or(RecvError));
                assert_eq!(recv.poll(), expected.map_or(Poll::Pending, Poll::Ready), "{at}");
                recvs.extend(expected.is_none().then_some((id, recv)));
            }
            6 if !sends.is_empty() => {
                let (id, _) = sends.swap_remove(below(sends.len()));
                model.senders.retain(|&other| other != id);
            }
            7 if !recvs.is_empty() => model.drop_recv(recvs.swap_remove(below(recvs.len())).0),
            8 if below(25) == 0 => {
                tx.close();
                model.close();
            }
            _ => {}
        }
        assert_eq!((rx.len(), rx.is_closed()), (model.buffer.len(), model.closed), "{at}");
        assert!(sends.iter().all(|(id, send)| send.is_woken() == model.over.contains_key(id)), "{at}");
        assert!(recvs.iter().all(|(id, recv)| recv.is_woken() == model.over.contains_key(id)), "{at}");
    }
}

#[test]
fn channels_agree_with_the_model() {
    (0..1000).for_each(run);
}
