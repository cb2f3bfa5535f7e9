//! Idle Ps and idle Ms, and how new work finds them.
//!
//! The aim is to wake as few threads as possible, yet never to leave a G queued beside an idle P.
//! A *spinning* M is one that has a P and is looking for work. While there is one, nobody wakes
//! another.
//!
//! - Whoever queues a G: publishes it; **fence A**; if no M spins and a P is idle, starts a
//!   spinning M on that P ([`Idle::wants_spinner`], [`Idle::recruit_spinner`]).
//! - An M that gives up: lists its P and itself as idle and stops spinning; **fence B**; looks at
//!   every queue again, and if it sees a G, does as above, with itself as the first choice.
//! - A spinner that finds a G stops spinning; then does as above, since others relied on it.
//!
//! If fence A comes first, the M's second look sees the G. If fence B comes first, the producer sees
//! the idle P, and sees a spinner only if there really is another, whose own fence is still to come.
//!
//! One idle M sleeps in the netpoller rather than on its mailbox. An M that goes idle beside an idle
//! P takes that post if it is free, so when all Ps are idle somebody waits for I/O and timers.
//!
//! Turned down: waking an M for every G in runnext, as Go does, costs a futex call for each message of
//! a ping-pong. A G that is known to linger after its wakes does that, and sysmon rescues the rest. It also
//! backs an M that leaves the netpoller with a few brief Gs, and wakes nobody for them.

use crate::shim::{AtomicBool, AtomicUsize, Mutex, MutexGuard, Ordering::*, fence, lock};
use crossbeam_utils::CachePadded;

/// What the lists need to know of a P.
pub(super) trait Numbered {
    fn number(&self) -> usize;
}

/// What they need to know of an M.
pub(super) trait Ranked {
    /// Regulars are the first choice for a P, and the others for work without one. It does not change while the M rests.
    fn is_regular(&self) -> bool;
}

/// `P` is the right to use a P, and `M` a handle to an M.
pub(super) struct Idle<P, M> {
    /// Read for every G that enters a ring, and written only when an M starts or stops.
    counts: CachePadded<Counts>,
    lists: Mutex<Lists<P, M>>,
}

struct Counts {
    idle_ps: AtomicUsize,
    spinning: AtomicUsize,
    /// Ps that are neither idle nor removed.
    busy_ps: AtomicUsize,
    /// Ps numbered this or higher are removed as soon as they are let go.
    procs: AtomicUsize,
    polling: AtomicBool,
    closed: AtomicBool,
}

struct Lists<P, M> {
    ps: Vec<P>,
    removed: Vec<P>,
    /// The stand-ins and the regulars. The newest is woken first, so that spare ones reach their time to retire.
    sleepers: [Vec<M>; 2],
    /// The M in the netpoller, until it is given a P.
    poller: Option<M>,
}

/// An M that has been taken off the lists, and must now be sent its order.
#[must_use]
pub(super) enum Recruit<M> {
    Sleeper(M),
    /// It must be interrupted too.
    Poller(M),
    /// There is none: start a thread.
    New,
}

/// How an M is to spend its idleness.
#[must_use]
pub(super) enum Rest {
    Sleep,
    Poll,
    Exit,
}

impl<P: Numbered, M: Ranked + PartialEq + Clone> Idle<P, M> {
    /// Has no Ps until `resize`.
    pub(super) fn new() -> Self {
        let (zero, no) = (|| AtomicUsize::new(0), || AtomicBool::new(false));
        let counts = Counts {
            idle_ps: zero(),
            spinning: zero(),
            busy_ps: zero(),
            procs: zero(),
            polling: no(),
            closed: no(),
        };
        let lists = Lists { ps: Vec::new(), removed: Vec::new(), sleepers: Default::default(), poller: None };
        Idle { counts: counts.into(), lists: Mutex::new(lists) }
    }

    #[inline]
    pub(super) fn idle_ps(&self) -> usize {
        self.counts.idle_ps.load(Relaxed)
    }

    pub(super) fn busy_ps(&self) -> usize {
        self.counts.busy_ps.load(Acquire)
    }

    #[inline]
    pub(super) fn spinning(&self) -> usize {
        self.counts.spinning.load(Relaxed)
    }

    pub(super) fn procs(&self) -> usize {
        self.counts.procs.load(Acquire)
    }

    /// Whether an M sleeps in the netpoller.
    pub(super) fn polling(&self) -> bool {
        self.counts.polling.load(Acquire)
    }

    #[inline]
    pub(super) fn closed(&self) -> bool {
        self.counts.closed.load(Acquire)
    }

    /// Call after queueing a G. If true, call `recruit_spinner`.
    #[inline]
    pub(super) fn wants_spinner(&self) -> bool {
        fence(SeqCst); // Fence A. Its partner is fence B, in `rest`.
        self.idle_ps() > 0 && self.spinning() == 0
    }

    /// Pairs an idle P with an M, `first_choice` if that is idle, and counts that M as spinning.
    pub(super) fn recruit_spinner(&self, first_choice: Option<&M>) -> Option<(P, Recruit<M>)> {
        let mut lists = lock(&self.lists);
        if self.spinning() > 0 {
            return None;
        }
        let p = self.take_p(&mut lists)?;
        self.counts.spinning.fetch_add(1, Relaxed);
        let recruit = match first_choice {
            Some(m) if lists.poller.as_ref() == Some(m) => {
                Recruit::Poller(lists.poller.take().expect("checked"))
            }
            _ => lists.recruit(),
        };
        Some((p, recruit))
    }

    /// The Ms that wait for an order.
    pub(super) fn resting(&self) -> Vec<M> {
        let lists = lock(&self.lists);
        lists.sleepers.iter().flatten().chain(&lists.poller).cloned().collect()
    }

    /// Finds an M for a P that the caller has in hand.
    pub(super) fn recruit(&self) -> Recruit<M> {
        lock(&self.lists).recruit()
    }

    /// Finds an M for work that needs no P. The poller stays at its post.
    pub(super) fn recruit_sleeper(&self) -> Option<M> {
        lock(&self.lists).sleepers.iter_mut().find_map(Vec::pop)
    }

    /// Takes a regular that sleeps, for the P of `stand_in`, and lists that instead. The P stays busy, so nobody need
    /// look at the queues again.
    pub(super) fn change_places(&self, stand_in: &M) -> Option<M> {
        let [stand_ins, regulars] = &mut lock(&self.lists).sleepers;
        regulars.pop().inspect(|_| stand_ins.push(stand_in.clone()))
    }

    pub(super) fn has_resting(&self) -> bool {
        let lists = lock(&self.lists);
        lists.poller.is_some() || lists.sleepers.iter().any(|sleepers| !sleepers.is_empty())
    }

    /// Lets an M with a P spin, unless half of the busy Ps do already.
    pub(super) fn start_spinning(&self) -> bool {
        let allowed = 2 * self.spinning() < self.busy_ps();
        if allowed {
            self.counts.spinning.fetch_add(1, Relaxed);
        }
        allowed
    }

    /// For a spinner that has found work. It must then call `wants_spinner`.
    pub(super) fn stop_spinning(&self) {
        self.counts.spinning.fetch_sub(1, Relaxed);
    }

    /// Lists `m` as idle, and its P, whose queue is empty. It must then look at the queues again.
    pub(super) fn rest(&self, m: &M, p: Option<P>, was_spinning: bool) -> Rest {
        let mut lists = lock(&self.lists);
        if let Some(p) = p {
            self.put_p(&mut lists, p);
        }
        if was_spinning {
            self.stop_spinning();
        }
        let rest = if self.closed() {
            Rest::Exit
        } else if !self.polling() && !lists.ps.is_empty() {
            self.counts.polling.store(true, Relaxed);
            lists.poller = Some(m.clone());
            Rest::Poll
        } else {
            lists.sleepers[usize::from(m.is_regular())].push(m.clone());
            Rest::Sleep
        };
        drop(lists);
        fence(SeqCst); // Fence B. Its partner is fence A, in `wants_spinner`.
        rest
    }

    /// The poller leaves its post, with an idle P if there is one. `Err`: an order is on its way.
    pub(super) fn stop_polling(&self) -> Result<Option<P>, Recruited> {
        let mut lists = lock(&self.lists);
        self.counts.polling.store(false, Release);
        lists.poller.take().ok_or(Recruited)?;
        Ok(self.take_p(&mut lists))
    }

    /// Takes a sleeper off the list so that it can retire. `Err`: an order is on its way.
    pub(super) fn withdraw(&self, m: &M) -> Result<(), Recruited> {
        let sleepers = &mut lock(&self.lists).sleepers[usize::from(m.is_regular())];
        sleepers.remove(sleepers.iter().position(|sleeper| sleeper == m).ok_or(Recruited)?);
        Ok(())
    }

    /// Lists a P, whose queue is empty, without an M. The caller must then look at the queues again.
    pub(super) fn release(&self, p: P, was_spinning: bool) {
        let mut lists = lock(&self.lists);
        self.put_p(&mut lists, p);
        if was_spinning {
            self.stop_spinning();
        }
        drop(lists);
        fence(SeqCst); // Fence B, as in `rest`.
    }

    /// An idle P for an M that is starting.
    pub(super) fn acquire(&self) -> Option<P> {
        self.take_p(&mut lock(&self.lists))
    }

    /// Go's procresize, without stopping the world: a busy P leaves when its holder lets it go.
    /// `create` makes the P of that number unless it exists. Returns the old number.
    pub(super) fn resize(&self, procs: usize, create: impl FnMut(usize) -> Option<P>) -> usize {
        let lists = &mut *lock(&self.lists);
        let all = lists.ps.drain(..).chain(lists.removed.drain(..)).chain((0..procs).filter_map(create));
        (lists.ps, lists.removed) = all.partition(|p| p.number() < procs && !self.closed());
        self.counts.idle_ps.store(lists.ps.len(), Relaxed);
        // Last, and the partner of the load in `procs`: whoever reads the number may look up any P below it.
        self.counts.procs.swap(procs, Release)
    }

    /// From now on no P is given out and no M rests. Returns the idle Ms, which must be told to exit.
    pub(super) fn close(&self) -> Vec<M> {
        let lists = &mut *lock(&self.lists);
        self.counts.closed.store(true, Release);
        lists.removed.append(&mut lists.ps);
        self.counts.idle_ps.store(0, Relaxed);
        std::mem::take(&mut lists.sleepers).into_iter().flatten().chain(lists.poller.take()).collect()
    }

    fn take_p(&self, lists: &mut MutexGuard<'_, Lists<P, M>>) -> Option<P> {
        let p = lists.ps.pop()?;
        self.counts.idle_ps.store(lists.ps.len(), Relaxed);
        self.counts.busy_ps.store(self.busy_ps() + 1, Release);
        Some(p)
    }

    fn put_p(&self, lists: &mut MutexGuard<'_, Lists<P, M>>, p: P) {
        if p.number() < self.procs() && !self.closed() {
            lists.ps.push(p)
        } else {
            lists.removed.push(p)
        }
        self.counts.idle_ps.store(lists.ps.len(), Relaxed);
        self.counts.busy_ps.store(self.busy_ps() - 1, Release);
    }
}

/// Somebody has taken this M off the lists, and is about to send it an order.
pub(super) struct Recruited;

impl<P, M> Lists<P, M> {
    fn recruit(&mut self) -> Recruit<M> {
        let sleeper = self.sleepers.iter_mut().rev().find_map(Vec::pop).map(Recruit::Sleeper);
        sleeper.or_else(|| self.poller.take().map(Recruit::Poller)).unwrap_or(Recruit::New)
    }
}
