//! A P: a run queue, a timer heap, and the types that say who may use them.
//!
//! The queue is first in, first out, but for the few that [`overtake`] its overflow:
//!
//! ```text
//! runnext | ring | overflow: whole batches, which thieves may take, and then the open batch
//! ```
//!
//! Go sheds the older half of a full ring to one queue for all. That starves some of a thousand busy
//! connections, and moves Gs from core to core, away from their memory and their timers.

mod audit;
mod overtake;
pub(super) mod ring;

use super::handle::{Handle, Order};
use super::lease::{Lease, Terms};
use crate::context::{Count, PInfo, PMetrics};
use crate::scheduler::PView;
use crate::shim::{AtomicPtr, AtomicUsize, Mutex, Ordering::Relaxed, lock};
use crate::task::{Counter, Header, Kind, Runnable, SharedQueue, prefetch_g};
use audit::Audit;
use crossbeam_utils::CachePadded;
pub(super) use overtake::Cause;
use overtake::{Claim, Overtakers, RESERVED};
use ring::{CAPACITY, Ring};
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::Arc;

pub(super) type MHandle = Handle<Owner>;
pub(super) type MOrder = Order<Owner>;

/// The overflow moves half a ring at a time.
const BATCH: usize = CAPACITY / 2;

/// What the holder writes for every G. Thieves never read it, so it stays in the holder's cache.
struct Private {
    /// Go's schedtick: how many Gs have run.
    runs: Counter,
    /// Only the holder uses this. It is atomic so that sysmon can see that something is stuck here.
    runnext: AtomicPtr<Header>,
    open: UnsafeCell<OpenBatch>,
    audit: UnsafeCell<Audit>,
    /// The length of the open batch, which is empty only if all the overflow is.
    open_len: AtomicUsize,
}

// SAFETY: only the P's one `Owner` reaches `open` and `audit`, and the lease orders one owner after another.
unsafe impl Sync for Private {}

#[derive(Default)]
struct OpenBatch {
    gs: Vec<Runnable>,
    overtakers: Overtakers,
}

/// The ring is topped up from the overflow when it is down to this.
const LOW_WATER: usize = CAPACITY / 4;

pub(super) struct P {
    id: usize,
    private: CachePadded<Private>,
    ring: Ring<Header>,
    /// The whole batches.
    overflow: SharedQueue,
    info: Arc<PInfo>,
    m: Mutex<Option<Arc<MHandle>>>,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    /// Times that its M has looked up from the run queue.
    rounds: Counter,
    /// Gs that it has stolen.
    steals: Counter,
    /// Calls that Gs have announced.
    syscalls: Counter,
    /// Vacant Gs in the cache of its M, when that last said.
    free_gs: std::sync::atomic::AtomicUsize,
}

impl P {
    pub(super) fn create(id: usize, info: Arc<PInfo>) -> Owner {
        let private = CachePadded::new(Private {
            runs: Counter::default(),
            runnext: AtomicPtr::new(ptr::null_mut()),
            open: UnsafeCell::default(),
            audit: UnsafeCell::default(),
            open_len: AtomicUsize::new(0),
        });
        let (ring, overflow) = (Ring::new(), SharedQueue::default());
        Owner(Arc::new(P {
            id,
            private,
            ring,
            overflow,
            info,
            m: Mutex::new(None),
            counts: Counts::default(),
        }))
    }

    #[inline]
    pub(super) fn id(&self) -> usize {
        self.id
    }

    #[inline]
    pub(super) fn metrics(&self) -> &PMetrics {
        self.info.metrics()
    }

    pub(super) fn rounds(&self) -> u64 {
        self.counts.rounds.get()
    }

    pub(super) fn view(&self) -> PView {
        let idle = self.metrics().is_idle();
        PView {
            idle,
            removed: false,
            runs: self.runs(),
            syscalls: self.counts.syscalls.get(),
            steals: self.counts.steals.get(),
            m: self.m().filter(|_| !idle).map(|m| m.status().id()),
            ring_len: self.ring_len(),
            free_gs: self.counts.free_gs.load(Relaxed) as u64,
            timers: self.info.timers().len(),
        }
    }

    #[inline]
    pub(super) fn ring_len(&self) -> usize {
        self.ring.len()
    }

    #[inline]
    fn open_len(&self) -> usize {
        self.private.open_len.load(Relaxed)
    }

    /// The Gs that wait behind the ring.
    pub(super) fn overflow_len(&self) -> usize {
        self.overflow.len() + self.open_len()
    }

    /// How many Gs wait, runnext aside.
    fn queued(&self) -> usize {
        self.ring_len() + self.overflow_len()
    }

    /// Whether a thief would find anything.
    pub(super) fn has_stealable(&self) -> bool {
        self.ring_len() > 0 || !self.overflow.is_empty()
    }

    /// Whether any G waits, runnext aside.
    #[inline]
    pub(super) fn has_queued(&self) -> bool {
        self.ring_len() > 0 || self.open_len() > 0
    }

    /// Tells one occupant of runnext from another. Zero if there is none.
    #[inline]
    pub(super) fn runnext_address(&self) -> usize {
        self.private.runnext.load(Relaxed).addr()
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.runnext_address() != 0 || self.has_queued()
    }

    pub(super) fn runs(&self) -> u64 {
        self.private.runs.get()
    }

    /// The M that runs this P's Gs.
    pub(super) fn m(&self) -> Option<Arc<MHandle>> {
        lock(&self.m).clone()
    }

    /// Takes the P from the M that has `lease`, if that is still in the run that `seen` is from.
    pub(super) fn seize(self: &Arc<Self>, lease: &Lease, seen: Terms) -> Option<Owner> {
        (seen.lends(self.id) && lease.seize(seen)).then(|| Owner(self.clone()))
    }
}

/// The sole right to put Gs into a P's queue, and to use its runnext.
#[must_use]
pub(super) struct Owner(Arc<P>);

/// A P that its M has lent while user code runs. Sysmon may have seized it since. Each method takes
/// that M's lease.
pub(super) struct Loan(Arc<P>);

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
    pub(super) fn set_m(&mut self, m: Option<Arc<MHandle>>) {
        *lock(&self.m) = m;
    }

    pub(super) fn note_free_gs(&mut self, count: usize) {
        self.counts.free_gs.store(count, Relaxed);
    }

    /// For an M that has just got the P. Returns whether its last round was interrupted.
    pub(super) fn begin_round(&mut self, now: u64) -> bool {
        let runs = self.runs();
        self.audit().begin_round(now, runs)
    }

    /// A round is what the P runs between two looks at its timers and I/O. It is audited if `audits` and need be.
    /// See [`Audit::end_round`] for `own`.
    pub(super) fn end_round(&mut self, now: u64, audits: bool, own: impl FnOnce(u64) -> u64) {
        let runs = self.runs();
        self.counts.rounds.add(1);
        self.metrics().account(now);
        if audits { self.audit().end_round(now, runs, own) } else { _ = self.audit().begin_round(now, runs) }
    }

    /// Whether runnext may go before the queue again, as it has `length` times in a row.
    #[inline]
    pub(super) fn may_chain(&mut self, length: u8) -> bool {
        // Most chains end before the queue need be counted.
        length < self.audit().least_chain() || {
            let (taken, queued) = (self.ring.taken(), self.queued());
            self.audit().extend_chain(length, taken, queued)
        }
    }

    pub(super) fn saw_slow_run(&mut self) {
        let queued = self.queued();
        self.audit().saw_slow_run(queued);
    }

    /// Starts a run. See [`Terms::new`] for `light`.
    #[inline]
    pub(super) fn next_terms(&mut self, light: bool) -> Terms {
        self.private.runs.add(1);
        Terms::new(self.id, self.runs(), light)
    }

    /// Lends the P for a new run, or for the rest of the one that it was reclaimed from.
    #[inline]
    pub(super) fn lend(self, lease: &Lease, terms: Terms) -> Loan {
        lease.lend(terms);
        Loan(self.0)
    }

    /// Puts `g` in runnext. Returns the G that was there.
    #[inline]
    pub(super) fn swap_runnext(&mut self, g: Runnable) -> Option<Runnable> {
        let old = self.private.runnext.load(Relaxed);
        self.private.runnext.store(g.as_ptr().as_ptr(), Relaxed);
        // SAFETY: runnext is ours alone.
        NonNull::new(old).map(|entry| unsafe { dequeued(entry) })
    }

    #[inline]
    pub(super) fn take_runnext(&mut self) -> Option<Runnable> {
        let entry = NonNull::new(self.private.runnext.load(Relaxed))?;
        self.private.runnext.store(ptr::null_mut(), Relaxed);
        // SAFETY: runnext is ours alone.
        Some(unsafe { dequeued(entry) })
    }

    #[inline]
    fn open(&mut self) -> &mut OpenBatch {
        // SAFETY: we are the owner, and are borrowed for as long.
        unsafe { &mut *self.private.open.get() }
    }

    #[inline]
    pub(super) fn audit(&mut self) -> &mut Audit {
        // SAFETY: as in `open`.
        unsafe { &mut *self.private.audit.get() }
    }

    /// Gives `g` back unless the ring has room for it and `spared` more.
    #[inline]
    fn push_to_ring(&mut self, g: Runnable, spared: usize) -> Option<Runnable> {
        // SAFETY: we are the owner.
        (!unsafe { self.ring.push(g.as_ptr(), spared) }).then_some(g)
    }

    /// Puts `g` at the back of the queue.
    #[inline]
    pub(super) fn push(&mut self, g: Runnable) {
        if let Some(g) = if self.open_len() == 0 { self.push_to_ring(g, RESERVED) } else { Some(g) } {
            self.push_to_overflow(g);
        }
    }

    /// Like `push`, for a G that a timer, I/O or another thread has woken. It may overtake an overflow, and so may
    /// its next steps.
    #[inline]
    pub(super) fn push_woken(&mut self, g: Runnable, cause: Cause) {
        if self.open_len() == 0 {
            return self.push(g);
        }
        let claim = if g.renew_steps() { Claim::Heavy(cause) } else { Claim::Light(cause) };
        self.overtake(g, claim);
    }

    /// Like `push`, for a G that has yielded, or that another G has woken or spawned.
    #[inline]
    pub(super) fn push_step(&mut self, g: Runnable) {
        if self.open_len() > 0 && g.take_step() { self.overtake(g, Claim::Step) } else { self.push(g) }
    }

    #[inline(never)]
    fn overtake(&mut self, g: Runnable, claim: Claim) {
        let ring_len = self.ring_len();
        let refused =
            if self.open().overtakers.admit(claim, ring_len) { self.push_to_ring(g, 0) } else { Some(g) };
        refused.into_iter().for_each(|g| self.push_to_overflow(g));
    }

    fn push_to_overflow(&mut self, g: Runnable) {
        if self.open_len() % BATCH == 0 {
            self.metrics().count(Count::Overflows, 1);
        }
        if self.open_len() == BATCH {
            let batch = std::mem::replace(&mut self.open().gs, Vec::with_capacity(BATCH));
            self.overflow.push_batch(batch);
        }
        let gs = &mut self.open().gs;
        gs.push(g);
        let open_len = gs.len();
        self.private.open_len.store(open_len, Relaxed);
        if self.ring_len() <= LOW_WATER {
            self.top_up();
        }
    }

    /// Moves the oldest batch of the overflow into the ring, which has room for it.
    #[cold]
    fn top_up(&mut self) {
        let admit = |g: Runnable| {
            prefetch_g(g.as_ptr().as_ptr());
            // SAFETY: we are the owner.
            assert!(unsafe { self.ring.push(g.as_ptr(), 0) }, "the ring has room");
        };
        if self.overflow.take(1, admit) == 0 {
            // SAFETY: as in `open`.
            unsafe { &mut *self.private.open.get() }.gs.drain(..).for_each(admit);
            self.private.open_len.store(0, Relaxed);
        }
        self.open().overtakers = Overtakers::default();
    }

    /// Takes the oldest G in the ring. Behind an empty ring there may be an overflow: see `refill`.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<Runnable> {
        // SAFETY: we are the owner.
        unsafe { self.ring.pop().map(|entry| dequeued(entry)) }
    }

    /// Tops the ring up from the overflow, and takes this P's share of `global`. Returns whether that
    /// has left Gs where others should be told of them.
    pub(super) fn refill(&mut self, global: &SharedQueue, procs: usize) -> bool {
        let low = self.open_len() > 0 && self.ring_len() <= LOW_WATER;
        if low {
            self.top_up();
        }
        let share = || (global.len() / procs + 1).min(BATCH);
        let taken = !global.is_empty() && global.take(share(), |g| self.push_woken(g, Cause::Thread)) > 0;
        (low || taken) && self.ring_len() > 1
    }

    /// If our queue is empty, takes half of `victim`'s ring, or else a batch of its overflow. Returns
    /// how many Gs that was.
    pub(super) fn steal_from(&mut self, victim: &P) -> usize {
        if self.has_queued() {
            return 0;
        }
        // SAFETY: we are the owner, so the ring stays empty.
        let count = match unsafe { self.ring.steal_from(&victim.ring) } {
            0 => victim.overflow.take(1, |g| self.push(g)),
            count => count,
        };
        self.count_stolen(count)
    }

    /// Takes a batch from `victim` if its queue is much longer than ours. Returns how many Gs that was.
    pub(super) fn relieve(&mut self, victim: &P) -> usize {
        let overflow = victim.overflow.len();
        if overflow == 0 || overflow <= self.queued() + BATCH {
            return 0;
        }
        let count = victim.overflow.take(1, |g| self.push(g));
        self.count_stolen(count)
    }

    /// Takes the ring of a `victim` that runs nothing, as far as ours has room. Returns how many Gs that was.
    pub(super) fn rescue(&mut self, victim: &P) -> usize {
        let mut count = 0;
        while self.open_len() == 0 && self.ring_len() <= BATCH && count < BATCH {
            // SAFETY: we are the owner, so the ring gets no fuller.
            match unsafe { self.ring.steal_from(&victim.ring) } {
                0 => break,
                more => count += more,
            }
        }
        self.count_stolen(count)
    }

    fn count_stolen(&mut self, count: usize) -> usize {
        if count > 0 {
            self.counts.steals.add(count as u64);
            self.metrics().count(Count::Stolen, count as u64);
            self.metrics().count(Count::Thefts, 1);
        }
        count
    }

    /// Takes the jobs out of the queue, which keeps its order.
    pub(super) fn take_jobs(&mut self) -> Vec<Runnable> {
        let (all, mut jobs) = (SharedQueue::default(), Vec::new());
        self.drain(&all);
        all.take(usize::MAX, |g| if g.header().kind() == Kind::Job { jobs.push(g) } else { self.push(g) });
        jobs
    }

    /// Moves all of this P's Gs to `global`.
    pub(super) fn drain(&mut self, global: &SharedQueue) {
        self.take_runnext().into_iter().for_each(|g| global.push(g));
        while self.has_queued() {
            let batch: Vec<_> = std::iter::from_fn(|| self.pop()).take(BATCH).collect();
            if !batch.is_empty() {
                global.push_batch(batch);
            } else if self.open_len() > 0 {
                self.top_up();
            }
        }
    }
}

impl Loan {
    /// Puts `g` in runnext if `next`, and else at the back. Returns whether that has moved a G to where thieves
    /// look. Gives `g` back if sysmon has seized the P.
    #[inline(always)]
    pub(super) fn put(self, lease: &Lease, g: Runnable, next: bool) -> Result<(Loan, bool), Runnable> {
        let terms = lease.terms();
        let Some(mut p) = self.reclaim_from(lease, terms) else { return Err(g) };
        if p.open_len() > 0 {
            g.inherit_steps();
        }
        let stealable = if next { p.swap_runnext(g) } else { Some(g) }.map(|g| p.push_step(g)).is_some();
        Ok((p.lend(lease, terms), stealable))
    }

    /// Tells sysmon whether the running G is in a call that may block. None if it finds the P seized.
    #[inline]
    pub(super) fn announce(self, lease: &Lease, announced: bool) -> Option<Loan> {
        let terms = lease.terms().announced(announced);
        if !announced {
            // The P is lent before and after, so sysmon may seize it by either terms.
            lease.lend(terms);
            return Some(self);
        }
        let p = self.reclaim(lease)?;
        p.counts.syscalls.add(1);
        Some(p.lend(lease, terms))
    }

    /// None if sysmon has seized the P.
    #[inline]
    pub(super) fn reclaim(self, lease: &Lease) -> Option<Owner> {
        self.reclaim_from(lease, lease.terms())
    }

    #[inline]
    fn reclaim_from(self, lease: &Lease, terms: Terms) -> Option<Owner> {
        #[cold]
        fn contest(loan: Loan, lease: &Lease) -> Option<Owner> {
            lease.survives_contest().then(|| Owner(loan.0))
        }
        if lease.reclaim(terms) { Some(Owner(self.0)) } else { contest(self, lease) }
    }
}
