//! Starting and retiring the threads of Ms, within the cap.

use crate::g::Runnable;
use crate::g::slab::Slab;
use crate::local::{Local, Mode};
use crate::m::{Errand, M, Order, Worker};
use crate::sched::Sched;
use crate::shim::{Condvar, Mutex, lock};
use crate::shutdown::Stage;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, JoinHandle};

#[derive(Default)]
pub(crate) struct Threads {
    pub(crate) roll: Mutex<Roll>,
    /// Signalled when a thread ends, and when shutdown has made timers and sockets fail.
    pub(crate) ended: Condvar,
}

#[derive(Default)]
pub(crate) struct Roll {
    pub(crate) ms: BTreeMap<u64, Thread>,
    next_id: u64,
    /// Ms that are tied to a goroutine.
    locked: usize,
    /// Threads that are past their last user code. Each is joined by the next to end, or by shutdown.
    pub(crate) to_join: Vec<JoinHandle<()>>,
    /// Ms whose threads were parked for good before their handles got here. Those cannot be joined.
    stayed: BTreeSet<u64>,
    /// From sysmon's start to the end of its teardown.
    pub(crate) sysmon_alive: bool,
    pub(crate) stage: Stage,
    pub(crate) sysmon: Option<JoinHandle<()>>,
}

pub(crate) struct Thread {
    pub(crate) m: Arc<M>,
    handle: Option<JoinHandle<()>>,
    retiring: bool,
}

impl Threads {
    pub(crate) fn ms(&self) -> Vec<Arc<M>> {
        lock(&self.roll).ms.values().map(|thread| thread.m.clone()).collect()
    }

    pub(crate) fn m(&self, id: u64) -> Option<Arc<M>> {
        lock(&self.roll).ms.get(&id).map(|thread| thread.m.clone())
    }

    pub(crate) fn count(&self) -> usize {
        lock(&self.roll).ms.len()
    }

    pub(crate) fn tasks(&self, slab: &Slab) -> i64 {
        let roll = lock(&self.roll);
        roll.ms.values().map(|thread| thread.m.tasks()).sum::<i64>() + slab.tasks()
    }
}

impl Sched {
    /// Starts an M. `Err` gives the order back, with the system's refusal, or with None at the cap.
    pub(crate) fn start_thread(&self, order: Order) -> Result<(), (Order, Option<io::Error>)> {
        let m = {
            let mut roll = lock(&self.threads.roll);
            if roll.ms.len() >= self.config.max_threads {
                self.events.cap_hits.fetch_add(1, Relaxed);
                return Err((order, None));
            }
            // M0 is the thread in `block_on`.
            roll.next_id += 1;
            let m = M::new(roll.next_id);
            roll.ms.insert(m.id, Thread { m: m.clone(), handle: None, retiring: false });
            m
        };
        match order {
            Order::Locked(g) => m.resume_locked(g),
            order => m.post(order),
        }
        let mut builder = thread::Builder::new();
        crate::g::contain(|| {
            // The caller may be a goroutine in the middle of a switch, which must not park.
            let _mode = Local::get().set_mode(Mode::Thread, false);
            let name = (self.config.thread_name)().replace('\0', " ");
            builder = thread::Builder::new().name(name);
        });
        if let Some(size) = self.config.thread_stack_size {
            builder = builder.stack_size(size);
        }
        let (sched, own) = (self.arc(), m.clone());
        let spawned = builder.spawn(move || Worker::new(sched, own, None).main());
        let roll = &mut *lock(&self.threads.roll);
        match (spawned, roll.ms.get_mut(&m.id)) {
            (Ok(handle), Some(thread)) => thread.handle = Some(handle),
            (Ok(handle), None) => roll.to_join.extend((!roll.stayed.remove(&m.id)).then_some(handle)),
            (Err(error), _) => {
                roll.ms.remove(&m.id);
                self.threads.ended.notify_all();
                let error = io::Error::new(error.kind(), format!("the system refused a thread: {error}"));
                return Err((m.receive_within(None).expect("posted above"), Some(error)));
            }
        }
        Ok(())
    }

    /// Whether a sleeper that has idled for long enough may go. One M for each P stays.
    pub(crate) fn retire(&self, m: &Arc<M>) -> bool {
        let set_retiring =
            |roll: &mut Roll, retiring| roll.ms.get_mut(&m.id).map(|own| own.retiring = retiring);
        {
            let mut roll = lock(&self.threads.roll);
            let keep = self.idle.procs() + roll.locked;
            if roll.ms.values().filter(|thread| !thread.retiring).nth(keep).is_none() {
                return false;
            }
            set_retiring(&mut roll, true);
        }
        let withdrawn = self.idle.withdraw(m).is_ok();
        set_retiring(&mut lock(&self.threads.roll), withdrawn);
        withdrawn
    }

    /// The last act of an M. If not `exits`, its thread stays parked for good.
    pub(crate) fn thread_ended(&self, m: &M, exits: bool) {
        if self.idle.closed() {
            m.clear_curg();
            self.fail_waits_if_due();
        }
        let earlier = {
            let mut roll = lock(&self.threads.roll);
            self.slab.count_tasks(m.tasks());
            let handle = roll.ms.remove(&m.id).and_then(|thread| thread.handle);
            if exits {
                std::mem::replace(&mut roll.to_join, handle.into_iter().collect())
            } else {
                roll.stayed.extend(handle.is_none().then_some(m.id));
                Vec::new()
            }
        };
        // There is room under the cap now.
        self.retry_errands();
        self.wakep_if_work();
        self.threads.ended.notify_all();
        earlier.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// Has `errand` done by an M without a P, as soon as there is one.
    pub(crate) fn send_errand(&self, errand: Errand) {
        if let Some(m) = self.idle.recruit_sleeper() {
            return m.post(Order::Errand(errand));
        }
        let Err((Order::Errand(errand), refusal)) = self.start_thread(Order::Errand(errand)) else { return };
        match (errand, &refusal) {
            // Nobody would ever try again.
            (Errand::Job(g), Some(error)) if self.threads.count() == 0 && !self.is_watched() => {
                let failure = crate::spawn::refusal(g.header().site, error);
                g.fail(failure);
                self.job_ended();
            }
            (errand, _) => match self.idle.leave_errand(errand) {
                Some((m, errand)) => m.post(Order::Errand(errand)),
                // A thread may have ended since the cap turned us away.
                None if refusal.is_none() && self.threads.count() < self.config.max_threads => {
                    self.retry_errands()
                }
                None => {
                    // The M in the netpoller may be the only one that is free.
                    self.poller.interrupt();
                    self.starve()
                }
            },
        }
    }

    fn is_watched(&self) -> bool {
        self.sysmon.is_some() && !self.idle.closed()
    }

    pub(crate) fn retry_errands(&self) {
        if let Some(errand) = self.idle.take_errand() {
            self.send_errand(errand);
        }
    }

    /// Ties an M to a goroutine that has not started. It cannot wait for one: that could deadlock.
    pub(crate) fn lock_m(&self, g: Runnable) -> Result<(), (Runnable, io::Error)> {
        let at_cap = || {
            let cap = self.config.max_threads;
            let advice = "raise GMP_MAXTHREADS or `Builder::max_threads`";
            io::Error::other(format!(
                "this goroutine needs a thread of its own, and the cap of {cap} is reached: {advice}"
            ))
        };
        {
            let mut roll = lock(&self.threads.roll);
            if roll.locked + self.idle.procs() >= self.config.max_threads {
                self.events.cap_hits.fetch_add(1, Relaxed);
                return Err((g, at_cap()));
            }
            roll.locked += 1;
        }
        if let Some(m) = self.idle.recruit_sleeper() {
            m.resume_locked(g);
        } else if let Err((Order::Locked(g), refusal)) = self.start_thread(Order::Locked(g)) {
            self.unlock_m();
            return Err((g, refusal.unwrap_or_else(at_cap)));
        }
        Ok(())
    }

    pub(crate) fn unlock_m(&self) {
        lock(&self.threads.roll).locked -= 1;
    }

    /// Whether a job or a locked goroutine is at work, which a paused clock must wait for.
    pub(crate) fn is_busy_elsewhere(&self) -> bool {
        self.jobs.any()
            || lock(&self.threads.roll).ms.values().any(|thread| thread.m.locked_awake.load(SeqCst) > 0)
    }
}
