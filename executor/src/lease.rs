//! Who may use a P: the handshake between an M and sysmon.
//!
//! Go takes a P only from a G that has announced a system call. gmp takes it from any G, and that G
//! may call `wake` or `spawn` at any moment afterwards. So an M *lends* its P for as long as user
//! code runs, and must *reclaim* it before each use. Sysmon *seizes* only a lent P. Both are a
//! compare-and-swap of the same word from the same value, so exactly one of them wins.
//!
//! ```text
//!            lend                    seize
//!   HELD  ---------->  LENT  -------------------> HELD, by sysmon, with a new run number
//!         <----------  or SYSCALL
//!           reclaim
//! ```
//!
//! The run number only grows, so the ticket of an M that has lost its P never matches again. Lending
//! releases, and reclaiming and seizing acquire: that passes the run queue from holder to holder.

use crate::shim::{AtomicU64, Ordering::*};

const HELD: u64 = 0;
const LENT: u64 = 1;
/// Lent to a G that has announced that it may block.
const SYSCALL: u64 = 2;
const STATUS: u64 = 3;
/// Counts the Gs that have run on this P.
const RUN: u64 = 4;

pub(crate) struct Lease(AtomicU64);

/// A value of the lease word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

impl Ticket {
    /// Stays the same for as long as one G keeps running.
    pub(crate) fn run(self) -> u64 {
        self.0 / RUN
    }

    pub(crate) fn is_lent(self) -> bool {
        self.0 & STATUS != HELD
    }

    #[inline]
    pub(crate) fn is_announced(self) -> bool {
        self.0 & STATUS == SYSCALL
    }

    #[inline]
    fn with(self, status: u64) -> Ticket {
        Ticket(self.0 & !STATUS | status)
    }

    #[inline]
    pub(crate) fn announced(self, announced: bool) -> Ticket {
        self.with(if announced { SYSCALL } else { LENT })
    }
}

impl Lease {
    /// A lease that its maker holds.
    pub(crate) fn new() -> Lease {
        Lease(AtomicU64::new(HELD))
    }

    pub(crate) fn peek(&self) -> Ticket {
        Ticket(self.0.load(Acquire))
    }

    /// By the holder: starts a new run.
    #[inline]
    pub(crate) fn lend(&self, announced: bool) -> Ticket {
        let ticket = Ticket(self.0.load(Relaxed) + RUN).announced(announced);
        self.lend_again(ticket);
        ticket
    }

    /// By the holder: goes on with the run that it reclaimed `ticket` from.
    #[inline]
    pub(crate) fn lend_again(&self, ticket: Ticket) {
        self.0.store(ticket.0, Release);
    }

    /// By the lender: returns whether it is the holder again.
    #[inline]
    #[must_use]
    pub(crate) fn reclaim(&self, ticket: Ticket) -> bool {
        self.0.compare_exchange(ticket.0, ticket.with(HELD).0, Acquire, Relaxed).is_ok()
    }

    /// By anyone: returns whether the caller has become the holder.
    #[must_use]
    pub(crate) fn seize(&self, seen: Ticket) -> bool {
        seen.is_lent() && self.0.compare_exchange(seen.0, seen.with(HELD).0 + RUN, Acquire, Relaxed).is_ok()
    }
}
