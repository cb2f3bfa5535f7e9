//! Listing Gs.

use super::sched::Sched;
use crate::context::{COARSE_TICK, MStatus, WaitReason};
use crate::goroutine::{Custom, call::futex, interrupt, parked_stack};
use crate::task::{GRef, Kind, Runnable, Running, Site, Slab};
use gmp_reactor::nanotime;
use gmp_sys::probe::Probe;
use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

/// What a G is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It is in a run queue.
    Runnable,
    /// It has the M of this id.
    Running(u64),
    /// It has the M of this id, and has announced that it may block.
    Syscall(u64),
    /// It is parked.
    Waiting(WaitReason),
}

/// One G.
#[derive(Clone, Debug)]
pub struct GView {
    /// Its id.
    pub id: NonZeroU64,
    /// The name that a builder gave it.
    pub name: Option<Box<str>>,
    /// What it is.
    pub kind: Kind,
    /// Where it was spawned.
    pub site: Site,
    /// What it is doing.
    pub status: Status,
    /// Since its present run began, or else since its last one ended.
    pub age: Duration,
    /// The M that is tied to it.
    pub locked_m: Option<u64>,
    /// Its present run.
    pub run: Option<Sighting>,
    /// The address of the futex that it is parked on.
    pub futex: Option<usize>,
    /// The return addresses of a parked goroutine, innermost first, if they were asked for.
    pub stack: Vec<usize>,
}

/// A G that was seen on an M.
#[derive(Clone)]
pub struct Sighting {
    m: Arc<MStatus>,
    serial: u64,
    g: u64,
}

impl Sighting {
    /// Asks the kernel about the thread.
    pub fn probe(&self) -> Option<Probe> {
        self.m.probe()
    }

    /// Whether that run has not ended.
    pub fn is_under_way(&self) -> bool {
        self.m.curg().is_some_and(|g| g.id == self.g) && self.m.runs() == self.serial
    }
}

impl std::panic::UnwindSafe for Sighting {}
impl std::panic::RefUnwindSafe for Sighting {}

impl std::fmt::Debug for Sighting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sighting").field("m", &self.m.id()).finish_non_exhaustive()
    }
}

/// Shows `f` the id, name and spawn site of the goroutine whose code calls this.
pub fn running_goroutine<R>(f: impl FnOnce(NonZeroU64, Option<&str>, Site) -> R) -> Option<R> {
    // SAFETY: a running goroutine holds its own `Runnable`, which this only borrows.
    let g = unsafe { Runnable::from_ptr(Running::get().own_goroutine()?) }.reference();
    Some(f(g.id(), Custom::of(&g).and_then(|custom| custom.options().name.as_deref()), g.header().site()))
}

/// One run of a G on an M: from its poll or resumption until it next waits.
#[derive(Clone, Copy)]
pub struct Run {
    /// The M's id.
    pub m: u64,
    /// Tells it from the M's other runs.
    pub serial: u64,
    /// The G's id.
    pub g: u64,
    /// What the G is.
    pub kind: Kind,
    /// Where the G was spawned.
    pub site: Site,
    /// Asks the kernel about the thread.
    pub probe: Option<Probe>,
}

/// Every G in the process that has not ended, with the stacks of parked goroutines.
pub fn all_gs() -> Vec<GView> {
    Slab::all().iter().flat_map(|slab| gs_of(slab, true)).collect()
}

/// The Gs of one runtime, with the stacks of parked goroutines.
pub fn gs_with_stacks(sched: &Sched) -> Vec<GView> {
    gs_of(sched.core().slab(), true)
}

impl Sched {
    /// This runtime's Gs, without their stacks.
    pub fn gs(&self) -> Vec<GView> {
        gs_of(self.core().slab(), false)
    }

    /// Has each of its goroutines fail from now on, where it would wait and can.
    pub fn interrupt_goroutines(&self) {
        interrupt::drain(self.core());
        self.core()
            .slab()
            .live()
            .into_iter()
            .filter(|g| g.header().kind().is_goroutine())
            .for_each(GRef::goready);
    }

    /// Aborts its futures. Returns how many goroutines have not ended.
    pub fn abort_futures(&self) -> usize {
        let gs = self.core().slab().live();
        gs.iter().filter(|g| g.header().kind() == Kind::Future).for_each(GRef::abort);
        gs.iter().filter(|g| g.header().kind().is_goroutine()).count()
    }

    /// The runs that are under way.
    pub fn runs(&self) -> Vec<Run> {
        let run = |m: Arc<MStatus>| {
            let (serial, g) = (m.runs(), m.curg()?);
            Some(Run { m: m.id(), serial, g: g.id, kind: g.kind, site: g.site, probe: m.probe() })
        };
        self.ms().into_iter().filter_map(run).collect()
    }

    /// Whether `run` has not ended.
    pub fn is_under_way(&self, run: &Run) -> bool {
        let m = self.scheduler().threads().m(run.m).or_else(|| self.scheduler().callers_m().cloned());
        m.is_some_and(|m| m.curg().is_some_and(|g| g.id == run.g) && m.runs() == run.serial)
    }
}

fn gs_of(slab: &Slab, stacks: bool) -> Vec<GView> {
    // Holding the home keeps it there for a goroutine that is woken while its stack is read.
    let Some(home) = slab.home() else { return Vec::new() };
    let ms = Sched::downcast(home.clone().into_any()).map(|sched| sched.ms()).unwrap_or_default();
    let running: HashMap<u64, &Arc<MStatus>> = ms.iter().filter_map(|m| Some((m.curg()?.id, m))).collect();
    let now = (nanotime() / COARSE_TICK) as u32;
    let futexes = futex::waiters();
    let view = |g: GRef| {
        let header = g.header();
        let (parked_at, reason) = header.last_park();
        let (status, since) = match (reason, running.get(&header.id().get())) {
            (Some(reason), _) => (Status::Waiting(WaitReason::from_code(reason)), parked_at),
            (None, Some(m)) if m.is_in_syscall() => (Status::Syscall(m.id()), m.run_began()),
            (None, Some(m)) => (Status::Running(m.id()), m.run_began()),
            (None, None) => (Status::Runnable, parked_at),
        };
        let custom = Custom::of(&g);
        let watchers_name = || header.watcher()?.name().map(Box::from);
        GView {
            id: header.id(),
            name: custom.and_then(|custom| custom.options().name.clone()).or_else(watchers_name),
            kind: header.kind(),
            site: header.site(),
            status,
            age: Duration::from_nanos(
                u64::from((now.wrapping_sub(since) as i32).max(0) as u32) * COARSE_TICK,
            ),
            locked_m: custom.and_then(Custom::locked_m),
            run: running.get(&header.id().get()).filter(|_| reason.is_none()).map(|&m| Sighting {
                m: m.clone(),
                serial: m.runs(),
                g: header.id().get(),
            }),
            futex: futexes.get(&header.id()).copied(),
            stack: if stacks { parked_stack(&g) } else { Vec::new() },
        }
    };
    let mut gs: Vec<_> = slab.live().into_iter().map(view).collect();
    gs.sort_unstable_by_key(|g| g.id);
    gs
}
