//! A P: a run queue, a timer heap, and the types that say who may use them.

use crate::g::{Header, Runnable};
use crate::global::Global;
use crate::lease::{Lease, Ticket};
use crate::m::M;
use crate::ring::{CAPACITY, Ring};
use crate::shim::{AtomicPtr, Mutex, Ordering::Relaxed, lock};
use crossbeam_utils::CachePadded;
use gmp_reactor::{TimerHeap, nanotime};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

/// What the holder writes for every G. Thieves never read it, so it stays in the holder's cache.
struct Private {
    lease: Lease,
    /// Only the holder uses this. It is atomic so that sysmon can see that something is stuck here.
    runnext: AtomicPtr<Header>,
}

pub(crate) struct P {
    pub(crate) id: usize,
    private: CachePadded<Private>,
    ring: Ring<Header>,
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
        let private = Private { lease: Lease::new(), runnext: AtomicPtr::new(ptr::null_mut()) }.into();
        let metrics = PMetrics { busy_since: nanotime().into(), ..PMetrics::default() };
        Owner(Arc::new(P { id, private, ring: Ring::new(), timers, m: Mutex::new(None), metrics }))
    }

    /// The Gs that a thief could take.
    #[inline]
    pub(crate) fn ring_len(&self) -> usize {
        self.ring.len()
    }

    /// Tells one occupant of runnext from another. Zero if there is none.
    #[inline]
    pub(crate) fn runnext_address(&self) -> usize {
        self.private.runnext.load(Relaxed).addr()
    }

    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        self.runnext_address() != 0 || self.ring_len() > 0
    }

    pub(crate) fn ticket(&self) -> Ticket {
        self.private.lease.peek()
    }

    /// The M that runs this P's Gs.
    pub(crate) fn m(&self) -> Option<Arc<M>> {
        lock(&self.m).clone()
    }

    /// Takes the P from its M, if that is still in the run that `seen` is from.
    pub(crate) fn seize(self: &Arc<Self>, seen: Ticket) -> Option<Owner> {
        self.private.lease.seize(seen).then(|| Owner(self.clone()))
    }
}

/// The sole right to put Gs into a P's queue, and to use its runnext.
#[must_use]
pub(crate) struct Owner(Arc<P>);

/// A P that its M has lent while user code runs. Sysmon may have seized it since.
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

    #[inline]
    pub(crate) fn lend(self, announced: bool) -> Loan {
        Loan { ticket: self.private.lease.lend(announced), p: self.0 }
    }

    /// Lends the P for the rest of the run that it was reclaimed from.
    #[inline]
    pub(crate) fn lend_again(self, ticket: Ticket) -> Loan {
        self.private.lease.lend_again(ticket);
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

    /// Puts `g` at the back of the ring. A full ring first sheds its older half to `global`.
    #[inline]
    pub(crate) fn push(&mut self, g: Runnable, global: &Global) {
        // SAFETY: we are the owner.
        while !unsafe { self.ring.push(g.as_ptr()) } {
            self.shed(global);
        }
    }

    #[cold]
    fn shed(&mut self, global: &Global) {
        // SAFETY: we are the owner, and take all that is shed right here.
        if let Some(half) = unsafe { self.ring.shed() } {
            // SAFETY: `shed` took them out.
            global.push_many(half.rev().map(|entry| unsafe { dequeued(entry) }).collect());
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Runnable> {
        // SAFETY: we are the owner.
        unsafe { self.ring.pop().map(|entry| dequeued(entry)) }
    }

    /// Moves this P's share of the global queue into its ring, and returns how many Gs that was.
    pub(crate) fn refill(&mut self, global: &Global, procs: usize) -> usize {
        if global.is_empty() {
            return 0;
        }
        // One G comes in even if others must leave for it, or a full ring would starve the queue.
        let room = (CAPACITY - self.ring_len()).max(1);
        global.take((global.len() / procs + 1).min(CAPACITY / 2), room, |g| self.push(g, global))
    }

    /// Takes half of `victim`'s ring, if ours is empty. Returns how many Gs that was.
    pub(crate) fn steal_from(&mut self, victim: &P) -> usize {
        if self.ring_len() > 0 {
            return 0;
        }
        // SAFETY: we are the owner, so the ring stays empty.
        let count = unsafe { self.ring.steal_from(&victim.ring) };
        self.metrics.steals.add(count as u64);
        count
    }

    /// Moves all of this P's Gs to `global`.
    pub(crate) fn drain(&mut self, global: &Global) {
        if self.has_work() {
            let mut all: Vec<_> =
                self.swap_runnext(None).into_iter().chain(std::iter::from_fn(|| self.pop())).collect();
            all.reverse();
            global.push_many(all);
        }
    }
}

impl Loan {
    /// None if sysmon has seized the P.
    #[inline]
    pub(crate) fn reclaim(self) -> Option<Owner> {
        if self.p.private.lease.reclaim(self.ticket) { Some(Owner(self.p)) } else { None }
    }
}
