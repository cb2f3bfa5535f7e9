//! Who may use a P: the handshake between an M and sysmon.
//!
//! Go takes a P only from a G that has announced a system call. gmp takes it from any G, and that G
//! may call `wake` or `spawn` at any moment afterwards. So an M *lends* its P for as long as user
//! code runs, and must *reclaim* it before each use. Sysmon *seizes* only a lent P.
//!
//! | To reclaim, the M | To seize, sysmon |
//! |---|---|
//! | writes that the P is no longer lent; | writes that it contests the loan; |
//! | **fences**; | **fences**; |
//! | has the P, unless the loan is contested. | has the P, if it is still lent. |
//!
//! At least one of them sees the other's write. Sysmon does its part under a lock, where an M that finds
//! the loan contested reads the outcome. Lending releases and seizing acquires, which passes the run queue
//! on. The lease is the M's rather than the P's, so an M that has lost its P overwrites nobody's word.
//!
//! An M reclaims for every poll and every wake, and sysmon seizes rarely. So a busy M lends with a
//! [free fence](gmp_sys::fence), which costs sysmon microseconds. One that has just started uses a real
//! fence: in a burst of blocking calls, each is seized at its first G.

use crate::config::MAX_PROCS;
use crate::shim::{AtomicBool, AtomicU64, Mutex, Ordering::*, fence, lock};

#[cfg(all(gmp_loom, test))]
use crate::shim::model::{heavy, light};
#[cfg(not(all(gmp_loom, test)))]
use gmp_sys::fence::{heavy, light};

const LENT: u64 = 1 << 0;
/// The G has announced that it may block.
const ANNOUNCED: u64 = 1 << 1;
/// The M will reclaim with the free fence.
const LIGHT: u64 = 1 << 2;
/// The P's number is counted in these, and above it the P's runs.
const P: u64 = 1 << 3;
const RUN: u64 = P * MAX_PROCS as u64;

#[derive(Default)]
pub(super) struct Lease {
    /// Only the M writes it.
    terms: AtomicU64,
    /// Written under the lock.
    contested: AtomicBool,
    /// From a seizure until the M learns of it.
    seized: Mutex<bool>,
}

/// The terms of one loan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Terms(u64);

impl Terms {
    /// `light` needs [`gmp_sys::fence::is_available`].
    #[inline]
    pub(super) fn new(p: usize, run: u64, light: bool) -> Terms {
        Terms(run.wrapping_mul(RUN) | (p as u64 * P) | (u64::from(light) * LIGHT) | LENT)
    }

    /// Stays the same for as long as one G keeps running.
    pub(super) fn run(self) -> u64 {
        self.0 / RUN
    }

    /// Whether it says that P number `p` is lent.
    pub(super) fn lends(self, p: usize) -> bool {
        self.0 & LENT != 0 && self.0 % RUN / P == p as u64
    }

    #[inline]
    pub(super) fn is_announced(self) -> bool {
        self.0 & ANNOUNCED != 0
    }

    #[inline]
    pub(super) fn announced(self, announced: bool) -> Terms {
        Terms(self.0 & !ANNOUNCED | (u64::from(announced) * ANNOUNCED))
    }
}

impl Lease {
    pub(super) fn peek(&self) -> Terms {
        Terms(self.terms.load(Acquire))
    }

    /// By the M, which holds the P or has lent it.
    #[inline]
    pub(super) fn lend(&self, terms: Terms) {
        self.terms.store(terms.0, Release);
    }

    /// By the M: those of its last `lend`, until it reclaims.
    #[inline]
    pub(super) fn terms(&self) -> Terms {
        Terms(self.terms.load(Relaxed))
    }

    /// By the M, once for each `lend`. It holds the P again if this is true, or else `survives_contest` is.
    #[inline]
    #[must_use]
    pub(super) fn reclaim(&self, terms: Terms) -> bool {
        self.terms.store(terms.0 & !LENT, Relaxed);
        // Partner: the fence in `seize`.
        if terms.0 & LIGHT != 0 {
            light()
        } else {
            fence(SeqCst)
        }
        !self.contested.load(Relaxed)
    }

    pub(super) fn survives_contest(&self) -> bool {
        let mut seized = lock(&self.seized);
        self.contested.store(false, Relaxed);
        !std::mem::take(&mut seized)
    }

    /// By anyone. Returns whether the caller has become the holder of the P that `seen` lends.
    #[must_use]
    pub(super) fn seize(&self, seen: Terms) -> bool {
        let mut seized = lock(&self.seized);
        if *seized || seen.0 & LENT == 0 {
            return false;
        }
        self.contested.store(true, Relaxed);
        fence(SeqCst); // Partner, with `heavy`: the fence in `reclaim`.
        *seized = (seen.0 & LIGHT == 0 || heavy()) && self.peek() == seen;
        self.contested.store(*seized, Relaxed);
        *seized
    }
}
