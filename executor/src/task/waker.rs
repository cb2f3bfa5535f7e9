//! A G's `Waker`: a counted reference whose wake is goready.

use super::running::Running;
use super::state::{OWN_REFS, Woke};
use super::{GRef, Header, Notice, Runnable, Watcher, contain, free};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::task::{RawWaker, RawWakerVTable, Waker};

static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

/// A waker that costs nothing until it is cloned.
///
/// # Safety
/// The G outlives the result.
#[inline]
pub(super) unsafe fn borrow(g: NonNull<Header>) -> ManuallyDrop<Waker> {
    // SAFETY: the table's functions take a live G. Never being dropped, this one needs no reference.
    ManuallyDrop::new(unsafe { Waker::new(g.as_ptr().cast(), &VTABLE) })
}

/// Wakes a G but leaves the queueing to the caller. Gives back a waker whose wake runs code of the user's.
#[inline]
pub(crate) fn wake_in_hand(waker: Waker) -> Result<Option<Runnable>, Waker> {
    if !ptr::eq(waker.vtable(), &VTABLE) {
        return Err(waker);
    }
    // SAFETY: the waker is ours, and keeps its reference.
    let g = ManuallyDrop::new(unsafe { reference(waker.data()) });
    if g.header().watcher().is_some_and(Watcher::reports_wakes) {
        return Err(waker);
    }
    // SAFETY: the waker is ours, and gives up its reference.
    Ok(unsafe { reference(ManuallyDrop::new(waker).data()) }.wake())
}

/// Wakes any waker. One that panics, or whose destructor does, harms nothing else.
#[inline]
pub(crate) fn wake_contained(waker: Waker) {
    match wake_in_hand(waker) {
        Ok(g) => g.into_iter().for_each(Runnable::ready),
        Err(foreign) => {
            contain(|| foreign.wake_by_ref());
            contain(|| drop(foreign));
        }
    }
}

impl Running {
    /// The waker of `own_goroutine`.
    ///
    /// # Safety
    /// The result does not outlive the caller's frame.
    #[inline]
    pub(crate) unsafe fn goroutine_waker(&self) -> Option<ManuallyDrop<Waker>> {
        // SAFETY: a goroutine outlives its own frames.
        self.own_goroutine().map(|g| unsafe { borrow(g) })
    }

    /// Runs `f` as code of the goroutine whose stack this is, and not of the G that it is running there.
    pub(crate) fn as_goroutine<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Guest(Option<NonNull<Header>>, bool);
        impl Drop for Guest {
            fn drop(&mut self) {
                let running = Running::get();
                let host = running.g.replace(self.0).expect("set below");
                running.yielded.set(self.1);
                // SAFETY: a goroutine outlives its own frames. The wake stands in for any that was meant for
                // what it was polling, and that a park has used up.
                unsafe { borrow(host) }.wake_by_ref();
            }
        }
        let goroutine = self.goroutine().expect("this is a goroutine's stack");
        let _guest = Guest(self.g.replace(Some(goroutine)), self.yielded.take());
        f()
    }
}

impl GRef {
    /// Zero unless the caller is the G's own code, and so may change the number (rule 4). That saves
    /// an atomic operation in nearly every clone of a waker, and in many drops.
    #[inline]
    fn own_refs_if_running(&self) -> u8 {
        if Running::get().g.get() == Some(self.0) { self.header().own_refs.load(Relaxed) } else { 0 }
    }

    /// What its waker does.
    pub(crate) fn goready(self) {
        self.wake().into_iter().for_each(Runnable::ready);
    }

    #[inline]
    fn wake(self) -> Option<Runnable> {
        self.header().tell(Notice::Wake);
        let g = self.into_ptr();
        // SAFETY: our reference lasts until this transition.
        match unsafe { g.as_ref() }.state.wake_and_unref() {
            Woke::Schedule => return Some(Runnable(g)),
            // SAFETY: it was the last one.
            Woke::Free => unsafe { free(g) },
            Woke::Nothing => {}
        }
        None
    }
}

/// # Safety
/// `data` is that of a waker with this table. The result takes the waker's reference.
#[inline]
unsafe fn reference(data: *const ()) -> GRef {
    // SAFETY: `borrow` made it from a `NonNull`.
    GRef(unsafe { NonNull::new_unchecked(data.cast_mut().cast()) })
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: the waker keeps its reference.
    let g = ManuallyDrop::new(unsafe { reference(data) });
    let header = g.header();
    header.tell(Notice::CloneWaker);
    match g.own_refs_if_running() {
        0 => header.state.add_refs(1),
        1 => {
            header.state.add_refs(OWN_REFS);
            header.own_refs.store(OWN_REFS, Relaxed);
        }
        own => header.own_refs.store(own - 1, Relaxed),
    }
    RawWaker::new(data, &VTABLE)
}

unsafe fn wake(data: *const ()) {
    // SAFETY: the waker gives up its reference.
    if let Some(g) = unsafe { reference(data) }.wake() {
        g.ready();
    }
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the waker keeps its reference.
    let g = ManuallyDrop::new(unsafe { reference(data) });
    g.header().tell(Notice::WakeByRef);
    let running = Running::get();
    if running.g.get() == Some(g.0) {
        // A G that wakes itself is yielding, and no other thread needs to know.
        running.yielded.set(true);
    } else if g.header().state.wake() == Woke::Schedule {
        Runnable(g.0).ready();
    }
}

unsafe fn release(data: *const ()) {
    // SAFETY: the waker gives up its reference.
    let g = unsafe { reference(data) };
    g.header().tell(Notice::DropWaker);
    let own = g.own_refs_if_running();
    if own != 0 && own < u8::MAX {
        ManuallyDrop::new(g).header().own_refs.store(own + 1, Relaxed);
    }
}
