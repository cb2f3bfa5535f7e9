//! What other threads can see of an M, and ask of it.

use crate::shim::{Mutex, lock};
use crate::task::{Counter, Kind, Origin, Runnable, Site};
use crossbeam_utils::CachePadded;
use gmp_sys::probe::Probe;
use std::panic::Location;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering::*};

const FIRST_RUN: u64 = 1 << 2;
/// The running code has announced that it may block.
const IN_SYSCALL: u64 = 1 << 3;
const ID: u64 = 1 << 4;

/// The G that an M runs.
#[derive(Clone, Copy)]
pub(crate) struct Curg {
    pub(crate) id: u64,
    pub(crate) kind: Kind,
    pub(crate) site: Site,
    pub(crate) origin: Origin,
    pub(crate) first_run: bool,
    pub(crate) in_syscall: bool,
}

#[derive(Default)]
pub(crate) struct MStatus {
    id: u64,
    hot: CachePadded<Hot>,
    probe: Mutex<Option<Probe>>,
}

/// Written by the M for every G.
#[derive(Default)]
struct Hot {
    /// Go's curg: the G's id times `ID`, its kind in the lowest two bits, and the flags between. Zero for none.
    curg: AtomicU64,
    site: AtomicPtr<Location<'static>>,
    origin: AtomicU64,
    runs: Counter,
    /// When the latest run began, on `Core::coarse_now`.
    run_began: AtomicU32,
    nudged: AtomicBool,
}

impl MStatus {
    pub(crate) fn new(id: u64) -> Arc<MStatus> {
        Arc::new(MStatus { id, ..MStatus::default() })
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    #[inline]
    pub(super) fn set_curg(&self, g: &Runnable, kind: Kind, now: u32) {
        let (header, hot) = (g.header(), &*self.hot);
        hot.runs.add(1);
        hot.run_began.store(now, Relaxed);
        hot.site.store(ptr::from_ref(header.site()).cast_mut(), Relaxed);
        hot.origin.store(header.origin().0, Relaxed);
        let flags =
            u64::from(header.habit().is_new()) * FIRST_RUN + u64::from(kind == Kind::Job) * IN_SYSCALL;
        hot.curg.store(header.id().get() * ID + flags + kind as u64, Release);
    }

    /// Must come before the G parks: shutdown leaves a G that is some M's curg to that M.
    #[inline]
    pub(crate) fn clear_curg(&self) {
        self.hot.curg.store(0, Release);
    }

    /// The G that it runs, or has just run. The fields may disagree if it is changing Gs.
    pub(crate) fn curg(&self) -> Option<Curg> {
        let curg = Some(self.hot.curg.load(Acquire)).filter(|&curg| curg >= ID)?;
        // SAFETY: `set_curg` stored a `&'static` before it stored `curg`.
        let site = unsafe { &*self.hot.site.load(Relaxed) };
        let (kind, origin) = (Kind::ALL[curg as usize % 4], Origin(self.hot.origin.load(Relaxed)));
        let (first_run, in_syscall) = (curg & FIRST_RUN != 0, curg & IN_SYSCALL != 0);
        Some(Curg { id: curg / ID, kind, site, origin, first_run, in_syscall })
    }

    pub(crate) fn runs(&self) -> u64 {
        self.hot.runs.get()
    }

    pub(crate) fn run_began(&self) -> u32 {
        self.hot.run_began.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_in_syscall(&self) -> bool {
        self.hot.curg.load(Relaxed) & IN_SYSCALL != 0
    }

    /// By the M.
    #[inline]
    pub(crate) fn set_in_syscall(&self, announced: bool) {
        let curg = self.hot.curg.load(Relaxed) & !IN_SYSCALL;
        self.hot.curg.store(curg + u64::from(announced) * IN_SYSCALL, Release);
    }

    /// Makes the M look up from its run queue before its next G, and see what the caller has done so far.
    /// A goroutine yields at its next wait.
    pub(crate) fn nudge(&self) {
        self.hot.nudged.swap(true, Release);
    }

    #[inline]
    pub(crate) fn is_nudged(&self) -> bool {
        self.hot.nudged.load(Relaxed)
    }

    pub(crate) fn clear_nudge(&self) {
        if self.is_nudged() {
            self.hot.nudged.swap(false, Acquire);
        }
    }

    /// Makes the calling thread the one that `probe` asks about.
    pub(crate) fn claim_thread(&self) {
        *lock(&self.probe) = Some(Probe::of_this_thread());
    }

    pub(crate) fn probe(&self) -> Option<Probe> {
        *lock(&self.probe)
    }
}
