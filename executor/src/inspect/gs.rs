//! Listing Gs.

use crate::coop::WaitReason;
use crate::g::slab::Slab;
use crate::g::{GRef, Kind, Site};
use crate::m::M;
use crate::sched::{COARSE_TICK, Sched};
use gmp_reactor::nanotime;
use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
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
    /// The return addresses of a parked goroutine, innermost first, if they were asked for.
    pub stack: Vec<usize>,
}

/// Every G in the process that has not ended, with the stacks of parked goroutines.
pub fn all_gs() -> Vec<GView> {
    Slab::all().iter().flat_map(|slab| gs_of(slab, true)).collect()
}

/// The Gs of one runtime, with the stacks of parked goroutines.
pub fn gs_with_stacks(sched: &Sched) -> Vec<GView> {
    gs_of(&sched.slab, true)
}

impl Sched {
    /// This runtime's Gs, without their stacks.
    pub fn gs(&self) -> Vec<GView> {
        gs_of(&self.slab, false)
    }
}

fn gs_of(slab: &Slab, stacks: bool) -> Vec<GView> {
    // Holding the home keeps it there for a goroutine that is woken while its stack is read.
    let Some(home) = slab.home() else { return Vec::new() };
    let ms = home.ms();
    let running: HashMap<u64, &Arc<M>> = ms.iter().filter_map(|m| Some((m.curg()?.id, m))).collect();
    let now = (nanotime() / COARSE_TICK) as u32;
    let view = |g: GRef| {
        let header = g.header();
        let parked_at = header.parked_at.load(Relaxed);
        let (status, since) = match running.get(&header.id.get()) {
            _ if header.state.is_waiting() => {
                (Status::Waiting(WaitReason::from_code(header.reason.load(Relaxed))), parked_at)
            }
            Some(m) if m.is_in_syscall() => (Status::Syscall(m.id), m.run_began()),
            Some(m) => (Status::Running(m.id), m.run_began()),
            None => (Status::Runnable, parked_at),
        };
        let custom = g.custom();
        GView {
            id: header.id,
            name: custom.and_then(|custom| custom.options.name.clone()),
            kind: header.kind,
            site: header.site,
            status,
            age: Duration::from_nanos(
                u64::from((now.wrapping_sub(since) as i32).max(0) as u32) * COARSE_TICK,
            ),
            locked_m: custom.and_then(|custom| Some(custom.m.get()?.id)),
            stack: if stacks { g.parked_stack() } else { Vec::new() },
        }
    };
    let mut gs: Vec<_> = slab.live().into_iter().map(view).collect();
    gs.sort_unstable_by_key(|g| g.id);
    gs
}
