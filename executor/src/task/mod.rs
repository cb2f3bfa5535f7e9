//! A G: one header for futures, goroutines and blocking jobs alike, and the handles that point at it.
//!
//! This layer knows no scheduler. A G that is woken goes to the current M's [`RunQueue`], or else to its [`Home`].

mod body;
mod counter;
mod habit;
mod join;
#[cfg(all(gmp_loom, test))]
mod loom_models;
mod per_thread;
mod queue;
mod running;
mod slab;
mod state;
mod steps;
mod waker;
mod watch;

pub(crate) use body::{Body, Call, Extra};
pub(crate) use counter::Counter;
pub(crate) use habit::Habit;
pub use join::Join;
pub(crate) use per_thread::per_thread;
pub(crate) use queue::SharedQueue;
pub use running::current_id;
pub(crate) use running::{Inlet, RunQueue, Running};
pub use slab::fresh_id;
pub(crate) use slab::{Cache, Home, Slab};
pub(crate) use state::Begin;
pub(crate) use steps::REASON;
pub(crate) use waker::{wake_contained, wake_in_hand};
pub(crate) use watch::UNSTABLE;
pub use watch::{Birth, Label, Notice, Watcher, Watchers};

use body::Vtable;
use gmp_sys::cache;
use gmp_sys::critical::Critical;
use state::{Completed, Parked, State, Woke};
use std::any::Any;
use std::cell::UnsafeCell;
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit, offset_of};
use std::num::NonZeroU64;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::task::{Poll, Waker};
use watch::Watch;

/// Where a G was spawned.
pub type Site = &'static Location<'static>;

/// Why a G has no output.
pub enum Failure {
    /// It was aborted, or its runtime shut down.
    Cancelled,
    /// It panicked with this payload.
    Panic(Box<dyn Any + Send>),
}

impl Failure {
    /// A G that cannot start fails like one that panics: in its handle, and on stderr in case nobody joins it.
    #[cold]
    pub(crate) fn refusal(site: Site, error: &io::Error) -> Failure {
        let message = format!("cannot start the task spawned at {site}: {error}");
        drop(writeln!(io::stderr(), "gmp: {message}"));
        Failure::Panic(Box::new(message))
    }
}

/// What a G is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// It is polled.
    Future,
    /// A closure that announces that it blocks.
    Job,
    /// A closure with a stack of its own.
    Goroutine,
    /// A goroutine with an M of its own. It is never in a run queue.
    Locked,
}

impl Kind {
    pub(crate) const ALL: [Kind; 4] = [Kind::Future, Kind::Job, Kind::Goroutine, Kind::Locked];

    /// Whether it has a stack of its own.
    #[inline]
    pub fn is_goroutine(self) -> bool {
        matches!(self, Kind::Goroutine | Kind::Locked)
    }
}

/// The start of every G: one cache line. The rules that guard its fields are in [`state`].
#[repr(C)]
pub(crate) struct Header {
    state: State,
    /// Rule 3. In a vacant slot, the link of a free list.
    joiner: UnsafeCell<MaybeUninit<Waker>>,
    vtable: &'static Vtable,
    slab: NonNull<Slab>,
    id: NonZeroU64,
    site: Site,
    /// When it last parked, on its runtime's coarse clock.
    parked_at: AtomicU32,
    /// Rule 4: the references that it holds to itself. Zero once it is complete.
    own_refs: AtomicU8,
    habit: AtomicU8,
    /// The code of the reason for its last park, and above that its [`steps`].
    reason: AtomicU8,
    kind: Kind,
    watch: Watch,
}

const _: () = assert!(cfg!(gmp_loom) || UNSTABLE || size_of::<Header>() <= 64);

/// Asks the processor for the header of the G at `address`, if there is one, and the start of what follows it.
#[inline]
pub(crate) fn prefetch_g<T>(address: *const T) {
    cache::prefetch_line(address);
    cache::prefetch_line(address.wrapping_byte_add(size_of::<Header>()));
}

/// For a debugger.
pub(crate) const HEADER_LAYOUT: [usize; 5] = [
    offset_of!(Header, id),
    offset_of!(Header, reason),
    REASON as usize,
    state::ACTIVE as usize,
    state::COMPLETE as usize,
];

/// What Gs have in common that run the same code: their spawn site, and the type of their body. Neither
/// would do alone, since libraries spawn for their callers, and box what they spawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin(pub(crate) u64);

impl Origin {
    #[inline]
    pub(crate) fn hash(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize
    }
}

impl Header {
    #[inline]
    pub(crate) fn id(&self) -> NonZeroU64 {
        self.id
    }

    #[inline]
    pub(crate) fn site(&self) -> Site {
        self.site
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    /// When it was spawned or last parked, and why if it is still waiting.
    pub(crate) fn last_park(&self) -> (u32, Option<u8>) {
        (self.parked_at.load(Relaxed), self.state.is_waiting().then(|| self.last_reason()))
    }

    /// The code of the reason for its last park, even if it has been woken since.
    pub(crate) fn last_reason(&self) -> u8 {
        self.reason.load(Relaxed) & REASON
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        let (site, body) = (std::ptr::from_ref(self.site).addr(), std::ptr::from_ref(self.vtable).addr());
        Origin(site as u64 ^ (body as u64).rotate_left(32))
    }

    #[inline]
    pub(crate) fn habit(&self) -> Habit {
        Habit::from_bits(self.habit.load(Relaxed))
    }

    #[inline]
    pub(crate) fn set_habit(&self, habit: Habit) {
        self.habit.store(habit.bits(), Relaxed);
    }
}

/// The right to run a G (rule 1). It must be used up by parking, completing or cancelling the G.
#[must_use]
#[repr(transparent)]
pub(crate) struct Runnable(NonNull<Header>);

// SAFETY: a body that is not `Send` is only spawned into a home that runs and cancels its Gs on one
// thread. Other threads may carry its `Runnable` there, which touches only the header.
unsafe impl Send for Runnable {}

/// A counted reference to a G.
pub struct GRef(NonNull<Header>);

// SAFETY: a `GRef` reaches only the header, whose fields are atomic or never change.
unsafe impl Send for GRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for GRef {}

impl Runnable {
    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: a G with a `Runnable` is not complete, so it is alive (rule 4).
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> NonNull<Header> {
        self.0
    }

    /// # Safety
    /// The caller has the right that rule 1 describes, and no other `Runnable` for this G is in use.
    #[inline]
    pub(crate) unsafe fn from_ptr(header: NonNull<Header>) -> Runnable {
        Runnable(header)
    }

    pub(crate) fn reference(&self) -> GRef {
        self.header().state.add_refs(1);
        GRef(self.0)
    }

    /// goready: queues this G on the current M if that belongs to its runtime, or else sends it home.
    #[inline(always)]
    pub(crate) fn ready(self) {
        let _critical = Critical::enter();
        match Running::get().queue_of(self.header().slab) {
            Some(queue) if self.header().kind != Kind::Locked => queue.ready(self),
            _ => self.send_home(),
        }
    }

    #[inline(never)]
    pub(crate) fn send_home(self) {
        let _critical = Critical::enter();
        // SAFETY: a slab outlives its Gs.
        let home = unsafe { self.header().slab.as_ref() }.home();
        home.expect("a home completes its Gs before it goes").inject(self);
    }

    /// Starts a run.
    #[inline]
    pub(crate) fn begin(&self) -> Begin {
        self.header().state.begin()
    }

    /// Polls a future or calls a job. Returns the G if it must run again.
    #[inline(always)]
    pub(crate) fn run(self, before_park: impl FnOnce(&Runnable)) -> Option<Runnable> {
        if self.begin() == Begin::Cancel {
            self.fail(Failure::Cancelled);
            return None;
        }
        let running = Running::get();
        let (outer, outer_yielded) = (running.g.replace(Some(self.0)), running.yielded.replace(false));
        let again = if self.poll_body().is_ready() {
            self.complete(running);
            None
        } else {
            before_park(&self);
            if running.yielded.get() { Some(self) } else { self.park() }
        };
        running.g.set(outer);
        running.yielded.set(outer_yielded);
        again
    }

    /// Stores the output, or the panic, if this returns `Ready`. Never unwinds.
    #[inline]
    pub(crate) fn poll_body(&self) -> Poll<()> {
        self.header().tell(Notice::Resumed);
        // SAFETY: rule 1. Callers complete the G after `Ready`, so the body is still there.
        let poll = unsafe { (self.header().vtable.poll)(self.0) };
        self.header().tell(Notice::Suspended);
        poll
    }

    #[inline]
    pub(crate) fn note_park(&self, reason: u8, now: u32) {
        self.header().reason.store(self.header().reason.load(Relaxed) & !REASON | reason, Relaxed);
        self.header().parked_at.store(now, Relaxed);
        if self.header().habit() == Habit::NEW {
            self.header().set_habit(Habit::QUICK);
        }
    }

    /// Lets the G wait. Returns it if it was woken while it ran.
    #[inline]
    pub(crate) fn park(self) -> Option<Runnable> {
        (self.header().state.park() == Parked::Refused).then_some(self)
    }

    /// Ends the G without running it any more. A goroutine that has started is abandoned.
    #[cold]
    pub(crate) fn fail(self, failure: Failure) {
        let running = Running::get();
        let (outer, outer_yielded) = (running.g.replace(Some(self.0)), running.yielded.get());
        // SAFETY: rule 1. A started goroutine has moved its closure out, so its frames borrow nothing here.
        unsafe { (self.header().vtable.fail)(self.0, failure) };
        self.complete(running);
        running.g.set(outer);
        running.yielded.set(outer_yielded);
    }

    /// Hands over the output that `poll_body` has stored.
    #[inline]
    fn complete(self, running: &Running) {
        self.header().tell(Notice::Ended);
        self.count_end(running);
        let own = self.header().own_refs.load(Relaxed);
        self.header().own_refs.store(0, Relaxed);
        let completed = self.header().state.complete(own);
        if completed == Completed::Done {
            return;
        }
        let own = GRef(self.0);
        let header = own.header();
        match completed {
            Completed::WakeJoiner => {
                // SAFETY: rule 3.
                waker::wake_contained(unsafe { (*header.joiner.get()).assume_init_read() })
            }
            // SAFETY: rule 2.
            _ => contain(|| unsafe { (header.vtable.drop_output)(own.0) }),
        }
    }

    #[inline]
    fn count_end(&self, running: &Running) {
        let header = self.header();
        if header.kind == Kind::Job {
            return;
        }
        // SAFETY: a slab outlives its Gs.
        match unsafe { running.cache_of(header.slab) } {
            Some(cache) => cache.count_tasks(-1),
            // SAFETY: likewise.
            None => unsafe { header.slab.as_ref() }.count_tasks(-1),
        }
    }
}

impl GRef {
    #[inline]
    pub(crate) fn header(&self) -> &Header {
        // SAFETY: the reference keeps the G's memory alive.
        unsafe { self.0.as_ref() }
    }

    /// The G's id, unique in the process.
    pub fn id(&self) -> NonZeroU64 {
        self.header().id
    }

    /// Whether the G has ended.
    pub fn is_finished(&self) -> bool {
        self.header().state.is_complete()
    }

    /// Asks that the G be dropped instead of run again.
    pub fn abort(&self) {
        if let Some(g) = self.cancel() {
            g.ready();
        }
    }

    /// Marks the G as cancelled, and returns its `Runnable` if it was waiting.
    pub(crate) fn cancel(&self) -> Option<Runnable> {
        (self.header().state.cancel() == Woke::Schedule).then_some(Runnable(self.0))
    }

    /// Makes the `Runnable` of a waiting G without waking it, for a caller that will park it again.
    pub(crate) fn borrow_if_waiting(&self) -> Option<Runnable> {
        self.header().state.borrow_if_waiting().then_some(Runnable(self.0))
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> NonNull<Header> {
        self.0
    }

    fn into_ptr(self) -> NonNull<Header> {
        ManuallyDrop::new(self).0
    }
}

impl Clone for GRef {
    #[inline]
    fn clone(&self) -> GRef {
        self.header().state.add_refs(1);
        GRef(self.0)
    }
}

impl Drop for GRef {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.unref() {
            // SAFETY: that was the last reference.
            unsafe { free(self.0) }
        }
    }
}

/// # Safety
/// The last reference to the G has just been dropped.
unsafe fn free(g: NonNull<Header>) {
    let _critical = Critical::enter();
    // SAFETY: the memory is ours until it is given back.
    let (vtable, slab) = unsafe { (g.as_ref().vtable, g.as_ref().slab) };
    if let Some(release) = vtable.release {
        // SAFETY: as above.
        unsafe { release(g) };
    }
    if UNSTABLE {
        // SAFETY: as above, and `create` writes it anew.
        contain(|| unsafe { (&raw mut (*g.as_ptr()).watch).drop_in_place() });
    }
    // SAFETY: the slab keeps itself while it has lent a slot.
    match unsafe { Running::get().cache_of(slab) } {
        // SAFETY: the slot is vacant now, and came from this slab in this class.
        Some(cache) => unsafe { cache.put(g, vtable.class) },
        // SAFETY: as above.
        None => unsafe { Slab::put(slab, g, vtable.class) },
    }
}

/// Runs user code whose panic has nobody to go to. The panic hook has already reported it.
#[inline]
pub fn contain(f: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(f)) {
        discard(payload);
    }
}

/// Drops a panic's payload, whose destructor may panic in turn.
#[cold]
fn discard(payload: Box<dyn Any + Send>) {
    if let Err(another) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        std::mem::forget(another);
    }
}

static ON_GOROUTINE_PANIC: std::sync::OnceLock<fn(&(dyn Any + Send))> = std::sync::OnceLock::new();

/// Has each goroutine that ends by a panic call `f`, which must not panic itself. Only the first `f` counts.
pub fn on_goroutine_panic(f: fn(&(dyn Any + Send))) {
    ON_GOROUTINE_PANIC.get_or_init(|| f);
}

#[cold]
fn tell_of_panic(kind: Kind, payload: &(dyn Any + Send)) {
    ON_GOROUTINE_PANIC.get().filter(|_| kind.is_goroutine()).into_iter().for_each(|f| f(payload));
}
