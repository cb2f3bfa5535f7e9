//! A P: a run queue, a timer heap, and the types that say who may use them.
//!
//! The queue is first in, first out, however long it gets:
//!
//! ```text
//! runnext | ring | overflow: whole batches, the P's part of the global queue | spill: the next batch
//! ```
//!
//! Go sheds the older half of a full ring to one queue for all. That starves some of a thousand busy
//! connections, and moves Gs from core to core, away from their memory and their timers.

mod audit;

use crate::g::{Header, Kind, Runnable};
use crate::global::{BATCH, Global};
use crate::lease::{Lease, Ticket};
use crate::m::M;
use crate::ring::{CAPACITY, Ring};
use crate::shim::{AtomicPtr, AtomicUsize, Mutex, Ordering::Relaxed, lock};
use audit::Audit;
use crossbeam_utils::CachePadded;
use gmp_reactor::{TimerHeap, nanotime};
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

/// What the holder writes for every G. Thieves never read it, so it stays in the holder's cache.
struct Private {
    /// Go's schedtick: how many Gs have run.
    runs: Counter,
    /// Only the holder uses this. It is atomic so that sysmon can see that something is stuck here.
    runnext: AtomicPtr<Header>,
    backlog: UnsafeCell<Backlog>,
    audit: UnsafeCell<Audit>,
    /// The length of the spill, which is empty only if the overflow is too.
    spilled: AtomicUsize,
}

// SAFETY: only the P's one `Owner` reaches `backlog` and `audit`, and the lease orders one owner after another.
unsafe impl Sync for Private {}

#[derive(Default)]
struct Backlog {
    spill: Vec<Runnable>,
    /// How many Gs have gone ahead of the backlog since it last moved.
    overtakers: usize,
}

/// The ring is topped up from the backlog when it is down to this.
const LOW_WATER: usize = CAPACITY / 4;
/// For each batch that the backlog advances, this many Gs may overtake it.
const MAX_OVERTAKERS: usize = BATCH / 2;

pub(crate) struct P {
    pub(crate) id: usize,
    private: CachePadded<Private>,
    ring: Ring<Header>,
    overflow: Global,
    pub(crate) timers: Arc<TimerHeap>,
    m: Mutex<Option<Arc<M>>>,
    pub(crate) metrics: PMetrics,
}

/// A count that one thread at a time adds to.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, n: u64) {
        self.0.store(self.get().wrapping_add(n), Relaxed);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// What a P has done so far.
#[derive(Default)]
pub struct PMetrics {
    /// Odd while the P is idle.
    transitions: Counter,
    busy: Counter,
    busy_since: AtomicU64,
    /// Times that its M has looked up from the run queue.
    pub(crate) rounds: Counter,
    /// Gs that it has stolen.
    pub(crate) steals: Counter,
    /// Calls that Gs have announced.
    pub(crate) syscalls: Counter,
    /// Vacant Gs in the cache of its M, as of the last `account`.
    pub(crate) free_gs: AtomicU64,
}

impl PMetrics {
    /// How often the P has gone idle or left idle. Odd while it is idle.
    pub fn transitions(&self) -> u64 {
        self.transitions.get()
    }

    /// The time that the P has not been idle, up to its last round.
    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.busy.get())
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.transitions() % 2 == 1
    }

    pub(crate) fn account(&self, now: u64) {
        self.busy.add(now.saturating_sub(self.busy_since.load(Relaxed)));
        self.busy_since.store(now, Relaxed);
    }

    pub(crate) fn start_busy(&self, now: u64) {
        self.busy_since.store(now, Relaxed);
    }

    pub(crate) fn set_idle(&self, idle: bool, now: u64) {
        if idle == self.is_idle() {
            return;
        }
        if idle {
            self.account(now);
        }
        self.start_busy(now);
        self.transitions.add(1);
    }
}

impl P {
    pub(crate) fn create(id: usize, timers: Arc<TimerHeap>) -> Owner {
        let private = CachePadded::new(Private {
            runs: Counter::default(),
            runnext: AtomicPtr::new(ptr::null_mut()),
            backlog: UnsafeCell::default(),
            audit: UnsafeCell::default(),
            spilled: AtomicUsize::new(0),
        });
        let (ring, overflow) = (Ring::new(), Global::default());
        let metrics = PMetrics { busy_since: nanotime().into(), ..PMetrics::default() };
        Owner(Arc::new(P { id, private, ring, overflow, timers, m: Mutex::new(None), metrics }))
    }

    #[inline]
    pub(crate) fn ring_len(&self) -> usize {
        self.ring.len()
    }

    #[inline]
    fn spilled(&self) -> usize {
        self.private.spilled.load(Relaxed)
    }

    /// The Gs that wait behind the ring.
    pub(crate) fn backlog_len(&self) -> usize {
        self.overflow.len() + self.spilled()
    }

    /// Whether a thief would find anything.
    pub(crate) fn has_loot(&self) -> bool {
        self.ring_len() > 0 || !self.overflow.is_empty()
    }

    /// Whether any G waits, runnext aside.
    #[inline]
    pub(crate) fn has_queued(&self) -> bool {
        self.ring_len() > 0 || self.spilled() > 0
    }

    /// Tells one occupant of runnext from another. Zero if there is none.
    #[inline]
    pub(crate) fn runnext_address(&self) -> usize {
        self.private.runnext.load(Relaxed).addr()
    }

    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        self.runnext_address() != 0 || self.has_queued()
    }

    pub(crate) fn runs(&self) -> u64 {
        self.private.runs.get()
    }

    /// The M that runs this P's Gs.
    pub(crate) fn m(&self) -> Option<Arc<M>> {
        lock(&self.m).clone()
    }

    /// Takes the P from the M that has `lease`, if that is still in the run that `seen` is from.
    pub(crate) fn seize(self: &Arc<Self>, lease: &Lease, seen: Ticket) -> Option<Owner> {
        (seen.lends(self.id) && lease.seize(seen)).then(|| Owner(self.clone()))
    }
}

/// The sole right to put Gs into a P's queue, and to use its runnext.
#[must_use]
pub(crate) struct Owner(Arc<P>);

/// A P that its M has lent while user code runs. Sysmon may have seized it since. Each method takes
/// that M's lease.
pub(crate) struct Loan {
    p: Arc<P>,
    pub(crate) ticket: Ticket,
}

impl std::ops::Deref for Owner {
    type Target = Arc<P>;

    #[inline]
    fn deref(&self) -> &Arc<P> {
        &self.0
    }
}

/// # Safety
/// `entry` has just been taken out of a run queue, which held its `Runnable`.
#[inline]
unsafe fn dequeued(entry: NonNull<Header>) -> Runnable {
    // SAFETY: as the caller says.
    unsafe { Runnable::from_ptr(entry) }
}

impl Owner {
    pub(crate) fn set_m(&mut self, m: Option<Arc<M>>) {
        *lock(&self.m) = m;
    }

    /// Starts a run. See [`Ticket::new`] for `light`.
    #[inline]
    pub(crate) fn next_ticket(&mut self, light: bool) -> Ticket {
        self.private.runs.add(1);
        Ticket::new(self.id, self.runs(), light)
    }

    /// Lends the P for a new run, or for the rest of the one that it was reclaimed from.
    #[inline]
    pub(crate) fn lend(self, lease: &Lease, ticket: Ticket) -> Loan {
        lease.lend(ticket);
        Loan { p: self.0, ticket }
    }

    /// Puts `g` in runnext, or empties that. Returns the G that was there.
    #[inline]
    pub(crate) fn swap_runnext(&mut self, g: Option<Runnable>) -> Option<Runnable> {
        let old = self.private.runnext.load(Relaxed);
        self.private.runnext.store(g.map_or(ptr::null_mut(), |g| g.as_ptr().as_ptr()), Relaxed);
        // SAFETY: runnext is ours alone.
        NonNull::new(old).map(|entry| unsafe { dequeued(entry) })
    }

    #[inline]
    fn backlog(&mut self) -> &mut Backlog {
        // SAFETY: we are the owner, and are borrowed for as long.
        unsafe { &mut *self.private.backlog.get() }
    }

    #[inline]
    pub(crate) fn audit(&mut self) -> &mut Audit {
        // SAFETY: as in `backlog`.
        unsafe { &mut *self.private.audit.get() }
    }

    /// Gives `g` back if the ring is full.
    #[inline]
    fn push_to_ring(&mut self, g: Runnable) -> Option<Runnable> {
        // SAFETY: we are the owner.
        (!unsafe { self.ring.push(g.as_ptr()) }).then_some(g)
    }

    /// Puts `g` at the back of the queue.
    #[inline]
    pub(crate) fn push(&mut self, g: Runnable) {
        if let Some(g) = if self.spilled() == 0 { self.push_to_ring(g) } else { Some(g) } {
            self.spill(g);
        }
    }

    /// Like `push`, for a G that a timer, I/O or another thread has woken. A few of these may overtake
    /// a backlog, so that a service stays responsive while it works through a million spawns.
    #[inline]
    pub(crate) fn push_promptly(&mut self, g: Runnable) {
        if self.spilled() > 0 && self.backlog().overtakers < MAX_OVERTAKERS && self.ring_len() < CAPACITY {
            self.backlog().overtakers += 1;
            self.push_to_ring(g).into_iter().for_each(|g| self.spill(g));
        } else {
            self.push(g);
        }
    }

    fn spill(&mut self, g: Runnable) {
        if self.spilled() == BATCH {
            let batch = std::mem::replace(&mut self.backlog().spill, Vec::with_capacity(BATCH));
            self.overflow.push_batch(batch);
        }
        let spill = &mut self.backlog().spill;
        spill.push(g);
        let spilled = spill.len();
        self.private.spilled.store(spilled, Relaxed);
        if self.ring_len() <= LOW_WATER {
            self.top_up();
        }
    }

    /// Moves the oldest batch of the backlog into the ring, which has room for it.
    #[cold]
    fn top_up(&mut self) {
        // SAFETY: we are the owner.
        let admit = |g: Runnable| assert!(unsafe { self.ring.push(g.as_ptr()) }, "the ring has room");
        if self.overflow.take(1, admit) == 0 {
            // SAFETY: as in `backlog`.
            unsafe { &mut *self.private.backlog.get() }.spill.drain(..).for_each(admit);
            self.private.spilled.store(0, Relaxed);
        }
        self.backlog().overtakers = 0;
    }

    /// Takes the oldest G in the ring. Behind an empty ring there may be a backlog: see `refill`.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Runnable> {
        // SAFETY: we are the owner.
        unsafe { self.ring.pop().map(|entry| dequeued(entry)) }
    }

    /// Tops the ring up from the backlog, and takes this P's share of `global`. Returns whether that
    /// has left Gs where others should be told of them.
    pub(crate) fn refill(&mut self, global: &Global, procs: usize) -> bool {
        let low = self.spilled() > 0 && self.ring_len() <= LOW_WATER;
        if low {
            self.top_up();
        }
        let share = || (global.len() / procs + 1).min(BATCH);
        let taken = !global.is_empty() && global.take(share(), |g| self.push_promptly(g)) > 0;
        (low || taken) && self.ring_len() > 1
    }

    /// If our queue is empty, takes half of `victim`'s ring, or else a batch of its overflow. Returns
    /// how many Gs that was.
    pub(crate) fn steal_from(&mut self, victim: &P) -> usize {
        if self.has_queued() {
            return 0;
        }
        // SAFETY: we are the owner, so the ring stays empty.
        let count = match unsafe { self.ring.steal_from(&victim.ring) } {
            0 => victim.overflow.take(1, |g| self.push(g)),
            count => count,
        };
        self.metrics.steals.add(count as u64);
        count
    }

    /// Takes a batch from `victim` if its queue is much longer than ours. Returns how many Gs that was.
    pub(crate) fn relieve(&mut self, victim: &P) -> usize {
        let overflow = victim.overflow.len();
        if overflow == 0 || overflow <= self.ring_len() + self.backlog_len() + BATCH {
            return 0;
        }
        let count = victim.overflow.take(1, |g| self.push(g));
        self.metrics.steals.add(count as u64);
        count
    }

    /// Takes the jobs out of the queue, which keeps its order.
    pub(crate) fn take_jobs(&mut self) -> Vec<Runnable> {
        let (all, mut jobs) = (Global::default(), Vec::new());
        self.drain(&all);
        all.take(usize::MAX, |g| if g.header().kind == Kind::Job { jobs.push(g) } else { self.push(g) });
        jobs
    }

    /// Moves all of this P's Gs to `global`.
    pub(crate) fn drain(&mut self, global: &Global) {
        self.swap_runnext(None).into_iter().for_each(|g| global.push(g));
        while self.has_queued() {
            let batch: Vec<_> = std::iter::from_fn(|| self.pop()).take(BATCH).collect();
            if !batch.is_empty() {
                global.push_batch(batch);
            } else if self.spilled() > 0 {
                self.top_up();
            }
        }
    }
}

impl Loan {
    /// Puts `g` in runnext, and returns whether that has moved a G to where thieves look. Gives `g`
    /// back if sysmon has seized the P.
    #[inline]
    pub(crate) fn put_next(self, lease: &Lease, g: Runnable) -> Result<(Loan, bool), Runnable> {
        let ticket = self.ticket;
        let Some(mut p) = self.reclaim(lease) else { return Err(g) };
        let displaced = p.swap_runnext(Some(g)).map(|g| p.push(g)).is_some();
        Ok((p.lend(lease, ticket), displaced))
    }

    /// Like `put_next`, but puts `g` at the back of the queue, where thieves look.
    pub(crate) fn put(self, lease: &Lease, g: Runnable) -> Result<Loan, Runnable> {
        let ticket = self.ticket;
        let Some(mut p) = self.reclaim(lease) else { return Err(g) };
        p.push(g);
        Ok(p.lend(lease, ticket))
    }

    /// None if sysmon has seized the P.
    #[inline]
    pub(crate) fn reclaim(self, lease: &Lease) -> Option<Owner> {
        if lease.reclaim(self.ticket) { Some(Owner(self.p)) } else { None }
    }
}
