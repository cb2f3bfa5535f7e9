//! The handle that owns a G's output.

use super::running::Running;
use super::{Failure, GRef, Header, contain};
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::task::{Poll, Waker};

/// Waits for a G and takes its output. Dropping it lets the G run on.
pub struct Join<T> {
    g: ManuallyDrop<GRef>,
    progress: Progress,
    output: PhantomData<T>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// No waker of ours is stored.
    Fresh,
    /// We have set `JOINER`.
    Waiting,
    Taken,
}

// SAFETY: nothing reaches the output through a shared reference, so moving it is all that counts.
unsafe impl<T: Send> Sync for Join<T> {}
impl<T> Unpin for Join<T> {}

impl<T> Join<T> {
    /// # Safety
    /// `g` is a new G whose output is a `T`. This takes the reference and the `JOINABLE` bit.
    #[inline]
    pub(super) unsafe fn new(g: NonNull<Header>) -> Join<T> {
        Join { g: ManuallyDrop::new(GRef(g)), progress: Progress::Fresh, output: PhantomData }
    }

    /// The G itself.
    #[inline]
    pub fn g(&self) -> &GRef {
        &self.g
    }

    /// Like [`Join::poll`], but leaves the output where it is.
    #[inline]
    pub fn poll_finished(&mut self, waker: &Waker) -> Poll<()> {
        assert!(self.progress != Progress::Taken, "JoinHandle polled after completion");
        if self.g.is_finished() { Poll::Ready(()) } else { register(&self.g, &mut self.progress, waker) }
    }

    /// Takes the output if the G has ended, and otherwise has `waker` woken when it does.
    ///
    /// # Panics
    /// If the output has been taken.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> Poll<Result<T, Failure>> {
        std::task::ready!(self.poll_finished(waker));
        self.progress = Progress::Taken;
        // SAFETY: rule 2, and `Taken` keeps us from reading it twice.
        Poll::Ready(unsafe { (self.g.header().vtable.output)(self.g.0).cast::<Result<T, Failure>>().read() })
    }
}

/// Stores `waker` as the joiner. `Ready` if the G has completed meanwhile.
fn register(g: &GRef, progress: &mut Progress, waker: &Waker) -> Poll<()> {
    let (state, slot) = (&g.header().state, g.header().joiner.get());
    if *progress == Progress::Waiting {
        // SAFETY: rule 3 lets us read it. The runner may have used it up, but `will_wake` only
        // compares addresses.
        if unsafe { (*slot).assume_init_ref() }.will_wake(waker) {
            return Poll::Pending;
        }
        if state.clear_joiner().is_err() {
            return Poll::Ready(());
        }
        *progress = Progress::Fresh;
        // SAFETY: rule 3: we cleared `JOINER`.
        unsafe { (*slot).assume_init_drop() };
    }
    // SAFETY: rule 3: `JOINER` is clear.
    unsafe { slot.write(MaybeUninit::new(waker.clone())) };
    if state.set_joiner().is_err() {
        // SAFETY: `JOINER` is still clear.
        unsafe { (*slot).assume_init_drop() };
        return Poll::Ready(());
    }
    *progress = Progress::Waiting;
    Poll::Pending
}

impl<T> Drop for Join<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `self.g` is not used again.
        let g = unsafe { ManuallyDrop::take(&mut self.g) };
        if self.progress != Progress::Taken {
            detach(g, self.progress);
        }
    }
}

fn detach(g: GRef, progress: Progress) {
    // SAFETY: rule 3 lets us read it. It is copied first because the G may be freed once we detach.
    let joiner = (progress == Progress::Waiting).then(|| unsafe { g.header().joiner.get().read() });
    if g.header().state.detach().is_ok() {
        std::mem::forget(g);
        // SAFETY: rule 3: we cleared `JOINER`.
        drop(joiner.map(|waker| unsafe { waker.assume_init() }));
    } else {
        // The output's destructor sees its own task's id, except in a goroutine, which may park there.
        let running = Running::get();
        let outer = running.own_goroutine().is_none().then(|| running.g.replace(Some(g.0)));
        // SAFETY: rule 2.
        contain(|| unsafe { (g.header().vtable.drop_output)(g.0) });
        outer.into_iter().for_each(|outer| running.g.set(outer));
    }
}
