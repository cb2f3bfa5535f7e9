//! The list of a runtime's threads, and what each is doing. All of it is under one lock.

use super::caps::Caps;
use super::thread::{Duty, Order, Thread};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

/// Why there is no thread for a duty.
pub(crate) enum Refusal {
    /// The duty has all that it may have.
    Share,
    /// The runtime has.
    Cap,
    System(io::Error),
}

pub(super) enum Hired {
    Sleeper(Arc<Thread>),
    /// It is on the roll, and is yet to be started.
    New(Arc<Thread>),
}

pub(super) struct Roll {
    caps: Caps,
    threads: BTreeMap<u64, (Arc<Thread>, Option<JoinHandle<()>>)>,
    last_id: u64,
    /// How many threads each duty has.
    on_duty: [usize; 4],
    /// The newest is woken first, so that spare ones reach their time to retire.
    sleepers: Vec<Arc<Thread>>,
    /// Orders that no thread was to be had for.
    pending: VecDeque<Order>,
    /// Threads that are past their last user code. Each is joined by the next to end, or by shutdown.
    to_join: Vec<JoinHandle<()>>,
    /// Threads that stayed on before their handles got here. Those cannot be joined.
    stayed: BTreeSet<u64>,
    closed: bool,
}

impl Roll {
    pub(super) fn new(caps: Caps) -> Roll {
        let (threads, on_duty, sleepers, pending, to_join, stayed) = Default::default();
        Roll { caps, threads, last_id: 0, on_duty, sleepers, pending, to_join, stayed, closed: false }
    }

    pub(super) fn threads(&self) -> impl ExactSizeIterator<Item = &Arc<Thread>> {
        self.threads.values().map(|(thread, _)| thread)
    }

    pub(super) fn get(&self, id: u64) -> Option<&Arc<Thread>> {
        self.threads.get(&id).map(|(thread, _)| thread)
    }

    pub(super) fn sleepers(&self) -> &[Arc<Thread>] {
        &self.sleepers
    }

    pub(super) fn on_duty(&self, duty: Duty) -> usize {
        self.on_duty[duty as usize]
    }

    fn has_share(&self, duty: Duty) -> bool {
        match duty {
            Duty::Schedule | Duty::Locked => {
                self.on_duty(Duty::Schedule) + self.on_duty(Duty::Locked) < self.caps.tasks
            }
            Duty::Jobs => self.on_duty(duty) < self.caps.jobs,
            Duty::Trim => true,
        }
    }

    pub(super) fn can_hire(&self, duty: Duty) -> Result<(), Refusal> {
        if !self.has_share(duty) {
            Err(Refusal::Share)
        } else if self.sleepers.is_empty() && self.threads.len() >= self.caps.all {
            Err(Refusal::Cap)
        } else {
            Ok(())
        }
    }

    /// If the thread must be `fresh`, a sleeper makes way for it at the cap.
    pub(super) fn hire(&mut self, duty: Duty, fresh: bool) -> Result<Hired, Refusal> {
        self.can_hire(duty)?;
        self.on_duty[duty as usize] += 1;
        if fresh && self.threads.len() >= self.caps.all {
            self.sleepers.pop().into_iter().for_each(|sleeper| sleeper.post(Order::Exit));
        }
        Ok((!fresh).then(|| self.sleepers.pop()).flatten().map(Hired::Sleeper).unwrap_or_else(|| {
            // M0 is the thread in `block_on`.
            self.last_id += 1;
            let thread = Thread::new(self.last_id);
            self.threads.insert(self.last_id, (thread.clone(), None));
            Hired::New(thread)
        }))
    }

    pub(super) fn started(&mut self, id: u64, handle: JoinHandle<()>) {
        match self.threads.get_mut(&id) {
            Some((_, place)) => *place = Some(handle),
            None => self.to_join.extend((!self.stayed.remove(&id)).then_some(handle)),
        }
    }

    pub(super) fn never_started(&mut self, id: u64, duty: Duty) {
        self.threads.remove(&id);
        self.end_duty(duty);
    }

    pub(super) fn end_duty(&mut self, duty: Duty) {
        self.on_duty[duty as usize] -= 1;
    }

    pub(super) fn put_off(&mut self, order: Order) {
        self.pending.push_back(order);
    }

    pub(super) fn take_pending(&mut self) -> VecDeque<Order> {
        std::mem::take(&mut self.pending)
    }

    pub(super) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The next order for `thread`, which is off duty. With None, it has been listed as a sleeper.
    pub(super) fn rest(&mut self, thread: &Arc<Thread>) -> Option<Order> {
        let index =
            self.pending.iter().position(|order| order.duty().is_some_and(|duty| self.has_share(duty)));
        let order = index.and_then(|index| self.pending.remove(index)).or(self.closed.then_some(Order::Exit));
        match &order {
            Some(order) => {
                order.duty().into_iter().for_each(|duty| self.on_duty[duty as usize] += 1);
                thread.expect(order);
            }
            None => self.sleepers.push(thread.clone()),
        }
        order
    }

    /// Takes a sleeper off the list, so that it can retire. If it is not there, an order is on its way.
    pub(super) fn withdraw(&mut self, thread: &Arc<Thread>) -> bool {
        let index = self.sleepers.iter().position(|sleeper| Arc::ptr_eq(sleeper, thread));
        index.map(|index| self.sleepers.remove(index)).is_some()
    }

    /// Strikes a thread off. Returns earlier ones for it to join. If not `exits`, it stays on itself.
    pub(super) fn ended(&mut self, id: u64, exits: bool) -> Vec<JoinHandle<()>> {
        let (_, handle) = self.threads.remove(&id).expect("a thread ends once");
        if exits {
            return std::mem::replace(&mut self.to_join, handle.into_iter().collect());
        }
        self.stayed.extend(handle.is_none().then_some(id));
        Vec::new()
    }

    pub(super) fn take_ended(&mut self) -> Vec<JoinHandle<()>> {
        std::mem::take(&mut self.to_join)
    }

    /// From now on no thread sleeps. Returns those that do, which must be told to exit.
    pub(super) fn close(&mut self) -> Vec<Arc<Thread>> {
        self.closed = true;
        std::mem::take(&mut self.sleepers)
    }
}
