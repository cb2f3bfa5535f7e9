//! Starting and retiring the threads of Ms, within the caps.

use crate::g::Runnable;
use crate::g::slab::Slab;
use crate::idle::Idle;
use crate::local::{Local, Mode};
use crate::m::{Errand, M, Order, Worker};
use crate::os::thread::ThreadState;
use crate::p::Owner;
use crate::sched::Sched;
use crate::shim::{Condvar, Mutex, lock};
use crate::shutdown::Stage;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, JoinHandle};

/// What an M is kept for. Each pool has its own idle Ms and its own [cap](crate::caps).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pool {
    Tasks,
    Jobs,
}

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
    /// The Ms of each pool, less those that are retiring.
    sizes: [usize; 2],
    /// Ms that are tied to a goroutine.
    locked: usize,
    /// Threads that are past their last user code. Each is joined by the next to end, or by shutdown.
    pub(crate) to_join: Vec<JoinHandle<()>>,
    /// Ms whose threads stayed on before their handles got here. Those cannot be joined.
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

/// Why there is no new M.
pub(crate) enum Refusal {
    /// The pool has all the Ms that it may have.
    PoolIsFull,
    /// The runtime has.
    Cap,
    System(io::Error),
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
    pub(crate) fn idle_in(&self, pool: Pool) -> &Idle<Owner, Arc<M>, Errand> {
        match pool {
            Pool::Tasks => &self.idle,
            Pool::Jobs => &self.idle_for_jobs,
        }
    }

    /// Whether `pool` may have another M, new or taken from the other pool.
    fn room_in(&self, pool: Pool, roll: &Roll) -> Result<(), Refusal> {
        if roll.sizes[pool as usize] >= [self.caps.tasks, self.caps.jobs][pool as usize] {
            Err(Refusal::PoolIsFull)
        } else if roll.ms.len() >= self.caps.all {
            Err(Refusal::Cap)
        } else {
            Ok(())
        }
    }

    /// Adds an M to `pool`. `Err` gives the order back.
    pub(crate) fn start_thread(&self, pool: Pool, order: Order) -> Result<(), (Order, Refusal)> {
        let mut roll = lock(&self.threads.roll);
        if let Err(refusal) = self.room_in(pool, &roll) {
            let other = if pool == Pool::Tasks { Pool::Jobs } else { Pool::Tasks };
            let spare = matches!(refusal, Refusal::Cap).then(|| self.idle_in(other).recruit_sleeper());
            let Some(m) = spare.flatten() else {
                // A job's own limit is no hit: the M of the last job is about to come free.
                self.events
                    .cap_hits
                    .fetch_add(u64::from(pool == Pool::Tasks || matches!(refusal, Refusal::Cap)), Relaxed);
                return Err((order, refusal));
            };
            roll.sizes[other as usize] -= 1;
            roll.sizes[pool as usize] += 1;
            m.set_pool(pool);
            m.post(order);
            return Ok(());
        }
        // M0 is the thread in `block_on`.
        roll.next_id += 1;
        roll.sizes[pool as usize] += 1;
        let m = M::new(roll.next_id, pool);
        roll.ms.insert(m.id, Thread { m: m.clone(), handle: None, retiring: false });
        drop(roll);
        m.post(order);
        let spawned = self.spawn_cleanly(&m);
        let roll = &mut *lock(&self.threads.roll);
        match (spawned, roll.ms.get_mut(&m.id)) {
            (Ok(handle), Some(thread)) => thread.handle = Some(handle),
            (Ok(handle), None) => roll.to_join.extend((!roll.stayed.remove(&m.id)).then_some(handle)),
            (Err(error), _) => {
                roll.ms.remove(&m.id);
                roll.sizes[pool as usize] -= 1;
                self.threads.ended.notify_all();
                let error = io::Error::new(error.kind(), format!("the system refused a thread: {error}"));
                return Err((m.receive_within(None).expect("posted above"), Refusal::System(error)));
            }
        }
        Ok(())
    }

    /// A thread inherits its priority, CPUs and signal mask. If the caller's are not the ones that the runtime
    /// was built with, sysmon starts the thread in its place, as Go's template thread does.
    fn spawn_cleanly(&self, m: &Arc<M>) -> io::Result<JoinHandle<()>> {
        let mut builder = self.thread_builder();
        crate::g::contain(|| {
            // The caller may be a goroutine in the middle of a switch, which must not park.
            let _mode = Local::get().set_mode(Mode::Thread, false);
            builder = self.thread_builder().name((self.config.thread_name)().replace('\0', " "));
        });
        let (sched, m) = (self.arc(), m.clone());
        let spawn = move || builder.spawn(move || Worker::new(sched, m, None).main());
        match &self.sysmon {
            Some(sysmon) if ThreadState::of_this_thread() != self.thread_state => sysmon.call(spawn),
            _ => spawn(),
        }
    }

    /// For any thread that may run user code.
    pub(crate) fn thread_builder(&self) -> thread::Builder {
        self.config.thread_stack_size.into_iter().fold(thread::Builder::new(), thread::Builder::stack_size)
    }

    /// Whether a sleeper that has idled for long enough may go. One M for each P stays.
    pub(crate) fn retire(&self, m: &Arc<M>) -> bool {
        let (roll, pool) = (&mut *lock(&self.threads.roll), m.pool());
        let keep = if pool == Pool::Tasks { self.idle.procs() + roll.locked } else { 0 };
        let retires = roll.sizes[pool as usize] > keep && self.idle_in(pool).withdraw(m).is_ok();
        if retires {
            roll.sizes[pool as usize] -= 1;
            roll.ms.get_mut(&m.id).expect("it has not ended").retiring = true;
        }
        retires
    }

    /// The last act of an M. If not `exits`, its thread stays on, and is not joined.
    pub(crate) fn thread_ended(&self, m: &M, exits: bool) {
        if self.idle.closed() {
            m.clear_curg();
            self.fail_waits_if_due();
        }
        let earlier = {
            let mut roll = lock(&self.threads.roll);
            self.slab.count_tasks(m.tasks());
            let Thread { handle, retiring, .. } = roll.ms.remove(&m.id).expect("an M ends once");
            roll.sizes[m.pool() as usize] -= usize::from(!retiring);
            if exits {
                std::mem::replace(&mut roll.to_join, handle.into_iter().collect())
            } else {
                roll.stayed.extend(handle.is_none().then_some(m.id));
                Vec::new()
            }
        };
        // There is room under the cap now.
        self.retry_errands();
        if self.has_work() || !self.idle.polling() {
            self.wakep();
        }
        self.threads.ended.notify_all();
        earlier.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// Has `errand` done by an M without a P, as soon as there is one.
    pub(crate) fn send_errand(&self, errand: Errand) {
        let for_jobs = matches!(&errand, Errand::Lane(lane) if lane.jobs);
        let pool = if for_jobs && self.caps.apart { Pool::Jobs } else { Pool::Tasks };
        let idle = self.idle_in(pool);
        if let Some(m) = idle.recruit_sleeper() {
            return m.post(Order::Errand(errand));
        }
        let Err((Order::Errand(errand), refusal)) = self.start_thread(pool, Order::Errand(errand)) else {
            return;
        };
        match (errand, refusal) {
            // Nobody would ever try again.
            (Errand::Lane(lane), Refusal::System(error))
                if lane.jobs && self.threads.count() == 0 && !self.is_watched() =>
            {
                for g in lane.give_up(&self.lanes) {
                    let failure = crate::spawn::refusal(g.header().site, &error);
                    g.fail(failure);
                    self.job_ended();
                }
            }
            (errand, refusal) => match (idle.leave_errand(errand), refusal) {
                (Some((m, errand)), _) => m.post(Order::Errand(errand)),
                // A thread may have ended since the cap turned us away.
                (None, Refusal::Cap | Refusal::PoolIsFull)
                    if self.room_in(pool, &lock(&self.threads.roll)).is_ok() =>
                {
                    self.retry_errands()
                }
                (None, Refusal::PoolIsFull) if pool == Pool::Jobs => {}
                (None, _) => {
                    if !self.caps.apart {
                        // The M in the netpoller may be the only one that is free.
                        self.poller.interrupt();
                    }
                    self.starve()
                }
            },
        }
    }

    fn is_watched(&self) -> bool {
        self.sysmon.is_some() && !self.idle.closed()
    }

    pub(crate) fn retry_errands(&self) {
        for idle in [&self.idle_for_jobs, &self.idle] {
            idle.take_errand().into_iter().for_each(|errand| self.send_errand(errand));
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
            if roll.locked + self.idle.procs() >= self.caps.tasks {
                self.events.cap_hits.fetch_add(1, Relaxed);
                return Err((g, at_cap()));
            }
            roll.locked += 1;
        }
        if let Some(m) = self.idle.recruit_sleeper() {
            m.post(Order::Locked(g));
        } else if let Err((Order::Locked(g), refusal)) = self.start_thread(Pool::Tasks, Order::Locked(g)) {
            self.unlock_m();
            return Err((g, if let Refusal::System(error) = refusal { error } else { at_cap() }));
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
