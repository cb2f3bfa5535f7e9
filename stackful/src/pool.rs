//! The process-wide pool of stacks.
//!
//! The lock covers only lists and the rare `mmap`. Guards, page faults and destructors happen outside it,
//! on slots that the thread has taken off every list.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gmp_sys::stack::memory::{self, Slots};

use crate::stack::{Layout, Slot};
use crate::{Stack, StackSpec, enter_thread, fork, overflow};

/// The most address space to reserve at once, unless a single stack needs more.
const MAX_MAPPING: usize = 4 << 30;
/// The most slots to guard and commit at once.
const MAX_BATCH: usize = 32;
/// Retiring this many stacks in one go means that a burst is over.
const BURST: usize = 64;

/// How many stacks are in each state.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Stats {
    /// Held as a [`Stack`].
    pub in_use: usize,
    /// Waiting for reuse, with their pages and thread-local values.
    pub pooled: usize,
    /// Waiting for reuse, after [`retire_idle`] took those away.
    pub retired: usize,
    /// Given up with live frames.
    pub abandoned: usize,
}

pub(crate) struct Pool {
    classes: Vec<Class>,
    stats: Stats,
}

/// The slots of one size and kind.
struct Class {
    spec: StackSpec,
    layout: Layout,
    /// Oldest first. Reuse takes the newest, so that the surplus grows old.
    pooled: VecDeque<(Slot, Instant)>,
    retired: Vec<Slot>,
    /// Guarded, and never used.
    fresh: Vec<Slot>,
    /// Mapped, and not yet guarded.
    raw: Vec<Slots>,
    mapped: usize,
}

// SAFETY: `raw` is owned memory like a `Slot`, and the rest is `Send`.
unsafe impl Send for Class {}

pub(crate) fn lock() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool {
        classes: Vec::new(),
        stats: Stats { in_use: 0, pooled: 0, retired: 0, abandoned: 0 },
    });
    fork::watch();
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks the pool and finds the class for `spec`, adding it if need be.
fn lock_class(spec: StackSpec) -> io::Result<(MutexGuard<'static, Pool>, usize)> {
    let spec = spec.class()?;
    let mut layout = None;
    loop {
        let mut pool = lock();
        if let Some(index) = pool.classes.iter().position(|class| class.spec == spec) {
            return Ok((pool, index));
        }
        if let Some(layout) = layout {
            let (pooled, retired, fresh, raw) = Default::default();
            let index = pool.classes.len();
            pool.classes.push(Class { spec, layout, pooled, retired, fresh, raw, mapped: 0 });
            return Ok((pool, index));
        }
        // These take the dynamic loader's lock, under which a library's constructor may be asking for ours.
        drop(pool);
        overflow::install();
        layout = Some(Layout::new(spec)?);
    }
}

impl Class {
    /// Takes a batch of raw slots. Mappings and batches grow with the class, so a small program reserves little.
    fn cut(&mut self) -> io::Result<Slots> {
        let Layout { stride, guard, .. } = self.layout;
        let mut raw = match self.raw.pop() {
            Some(raw) => raw,
            None => {
                let mut count = self.mapped.max(4).min(MAX_MAPPING / stride).max(1);
                let start = loop {
                    match memory::map_leaving_room(count * stride) {
                        Err(_) if count > 1 => count /= 2,
                        result => break result?,
                    }
                };
                self.mapped += count;
                let slots = Slots { start, stride, count };
                overflow::watch(slots, guard);
                slots
            }
        };
        let batch = raw.take((self.mapped / 64).clamp(1, MAX_BATCH));
        self.put_raw(raw);
        Ok(batch)
    }

    fn put_raw(&mut self, slots: Slots) {
        if slots.count > 0 {
            self.raw.push(slots);
        }
    }
}

pub(crate) fn take(spec: StackSpec) -> io::Result<Stack> {
    let (mut pool, index) = lock_class(spec)?;
    let Pool { classes, stats } = &mut *pool;
    let class = &mut classes[index];
    let layout = class.layout;

    if let Some((slot, _)) = class.pooled.pop_back() {
        stats.pooled -= 1;
        stats.in_use += 1;
        return Ok(layout.open(slot, spec, index));
    }
    let slot = if let Some(slot) = class.retired.pop() {
        stats.retired -= 1;
        stats.in_use += 1;
        drop(pool);
        slot
    } else {
        let slot = take_fresh(pool, index)?;
        layout.build(&slot);
        slot
    };
    if let Err(error) = layout.start(&slot) {
        let mut pool = lock();
        pool.stats.in_use -= 1;
        pool.stats.retired += 1;
        pool.classes[index].retired.push(slot);
        return Err(error);
    }
    Ok(layout.open(slot, spec, index))
}

/// Takes a slot that has never been used, counts it as in use, and unlocks the pool.
fn take_fresh(mut pool: MutexGuard<'static, Pool>, index: usize) -> io::Result<Slot> {
    loop {
        let class = &mut pool.classes[index];
        if let Some(slot) = class.fresh.pop() {
            pool.stats.in_use += 1;
            return Ok(slot);
        }
        let (mut batch, layout) = (class.cut()?, class.layout);
        drop(pool);
        // SAFETY: the slots are raw, and on no list.
        let result = unsafe { memory::guard(batch, layout.hot(), crate::portable::is_forced()) };
        let guarded = batch.take(*result.as_ref().unwrap_or(&0));
        pool = lock();
        let class = &mut pool.classes[index];
        class.fresh.extend(guarded.starts().rev().map(Slot));
        class.put_raw(batch);
        result?;
    }
}

pub(crate) fn give_back(stack: &mut Stack) {
    let now = Instant::now();
    let mut pool = lock();
    let class = &mut pool.classes[stack.class()];
    class.pooled.push_back((class.layout.close(stack), now));
    pool.stats.in_use -= 1;
    pool.stats.pooled += 1;
}

pub(crate) fn count_abandoned() {
    let mut pool = lock();
    pool.stats.in_use -= 1;
    pool.stats.abandoned += 1;
}

/// Counts the process's stacks.
pub fn stats() -> Stats {
    lock().stats
}

/// When [`retire_idle`] will next have work, unless those stacks are reused first.
pub fn next_retirement(idle: Duration) -> Option<Instant> {
    lock().classes.iter().filter_map(|class| class.pooled.front()?.1.checked_add(idle)).min()
}

/// Retires the stacks that have been pooled for `idle` or longer: runs the destructors of their
/// thread-locals, and gives their pages back to the kernel.
///
/// The destructors run on the calling thread's stack with no lock held, and may take any time. One that
/// panics aborts the process, as at the exit of a thread.
pub fn retire_idle(idle: Duration) {
    let _thread = enter_thread();
    let now = Instant::now();
    let is_due = |class: &Class| {
        class.pooled.front().is_some_and(|(_, since)| since.checked_add(idle).is_some_and(|due| due <= now))
    };
    let mut count = 0;
    let mut pool = lock();
    while let Some(index) = pool.classes.iter().position(is_due) {
        let class = &mut pool.classes[index];
        let (layout, (slot, _)) = (class.layout, class.pooled.pop_front().expect("one is due"));
        drop(pool);
        layout.retire(&slot);
        count += 1;
        pool = lock();
        pool.classes[index].retired.push(slot);
        pool.stats.pooled -= 1;
        pool.stats.retired += 1;
    }
    drop(pool);
    if count >= BURST {
        gmp_sys::memory::trim_allocator();
    }
}
