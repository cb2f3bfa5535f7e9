//! The typed part of a G: its body, which its output later replaces.
//!
//! ```text
//! | Header | X: nothing, or a goroutine's Routine | Stage, or a pointer to one that is too large |
//! ```

use super::habit::Habit;
use super::join::Join;
use super::running::Running;
use super::slab::{self, Slab};
use super::state::OWN_REFS;
use super::watch::{Birth, Label, Watch, Watchers};
use super::{Failure, Header, Kind, Runnable, contain, waker};
use gmp_sys::critical::Critical;
use std::marker::{PhantomData, PhantomPinned};
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::task::{Context, Poll};

/// Each function takes a G that was made with this table, and relies on the rule it names.
pub(super) struct Vtable {
    /// Rule 1. On `Ready`, the output has replaced the body.
    pub(super) poll: unsafe fn(NonNull<Header>) -> Poll<()>,
    /// Rule 1. Replaces the body with a failure.
    pub(super) fail: unsafe fn(NonNull<Header>, Failure),
    /// Rule 2. Where the `Result<T, Failure>` is.
    pub(super) output: unsafe fn(NonNull<Header>) -> *mut (),
    /// Rule 2.
    pub(super) drop_output: unsafe fn(NonNull<Header>),
    /// Rule 4. Drops what is left beside the header, if anything is.
    pub(super) release: Option<unsafe fn(NonNull<Header>)>,
    pub(super) class: usize,
}

#[repr(C)]
union Stage<F: Future> {
    body: ManuallyDrop<F>,
    output: ManuallyDrop<Result<F::Output, Failure>>,
}

#[repr(C)]
struct Whole<X, S> {
    header: Header,
    extra: X,
    stage: S,
}

/// What a G has between its header and its body.
pub(crate) trait Extra {
    /// Before `g`, whose field this is, fails.
    fn before_failure(&self, _g: &Runnable) {}
}

impl Extra for () {}

/// The layout and the functions of Gs with extra fields `X` and body `F`.
pub(crate) struct Body<X, F>(PhantomData<(X, F)>);

impl<X: Extra, F: Future> Body<X, F> {
    const INLINE: bool = slab::fits::<Whole<X, Stage<F>>>();

    const CLASS: usize = slab::class_of(if Self::INLINE {
        size_of::<Whole<X, Stage<F>>>()
    } else {
        size_of::<Whole<X, *mut Stage<F>>>()
    });

    const VTABLE: &'static Vtable = &Vtable {
        poll: Self::poll,
        fail: Self::fail,
        output: Self::output,
        drop_output: Self::drop_output,
        release: if Self::INLINE && !needs_drop::<X>() { None } else { Some(Self::release) },
        class: Self::CLASS,
    };

    /// Makes a G in `slab`, at the coarse time `now`. `watchers` may run code of the user's.
    ///
    /// # Safety
    /// `X` is `Routine` if `kind` is a goroutine's. `F` lives as long as
    /// the G and, unless it and its output are `Send`, the slab's home runs Gs only on this thread.
    #[inline]
    pub(crate) unsafe fn create(
        slab: &Arc<Slab>,
        now: u32,
        kind: Kind,
        label: Label<'_>,
        watchers: Option<&dyn Watchers>,
        extra: X,
        body: F,
    ) -> (Runnable, Join<F::Output>) {
        let _critical = Critical::enter();
        let tasks = i64::from(kind != Kind::Job);
        // SAFETY: it is borrowed.
        let slot = match unsafe { Running::get().cache_of(slab.address()) } {
            Some(cache) => {
                cache.count_tasks(tasks);
                cache.get(Self::CLASS)
            }
            None => {
                slab.count_tasks(tasks);
                slab.get(Self::CLASS)
            }
        };
        let watch = Watch::new(watchers, Birth { id: slot.id, kind, label });
        let g = slot.header.as_ptr();
        // SAFETY: the slot is ours and large enough. Walkers of the slab read only the state word,
        // until `start` lets them in.
        unsafe {
            (&raw mut (*g).vtable).write(Self::VTABLE);
            (&raw mut (*g).slab).write(slab.address());
            (&raw mut (*g).id).write(slot.id);
            (&raw mut (*g).site).write(label.site);
            (&raw mut (*g).parked_at).write(AtomicU32::new(now));
            (&raw mut (*g).own_refs).write(AtomicU8::new(OWN_REFS));
            (&raw mut (*g).habit).write(AtomicU8::new(Habit::NEW.bits()));
            (&raw mut (*g).reason).write(AtomicU8::new(0));
            (&raw mut (*g).kind).write(kind);
            (&raw mut (*g).watch).write(watch);
            let whole = g.cast::<Whole<X, *mut Stage<F>>>();
            (&raw mut (*whole).extra).write(extra);
            if !Self::INLINE {
                (&raw mut (*whole).stage).write(Box::into_raw(Box::<Stage<F>>::new_uninit()).cast());
            }
            Self::stage(slot.header).cast::<F>().write(body);
            (*g).state.start();
            (Runnable(slot.header), Join::new(slot.header))
        }
    }

    #[inline]
    unsafe fn stage(g: NonNull<Header>) -> *mut Stage<F> {
        // SAFETY: `create` laid the G out in this way.
        unsafe {
            if Self::INLINE {
                &raw mut (*g.cast::<Whole<X, Stage<F>>>().as_ptr()).stage
            } else {
                (*g.cast::<Whole<X, *mut Stage<F>>>().as_ptr()).stage
            }
        }
    }

    unsafe fn poll(g: NonNull<Header>) -> Poll<()> {
        /// Drops a body that panics as part of that unwinding, so that its destructor can tell.
        struct Unwinding<F>(*mut F);
        impl<F> Drop for Unwinding<F> {
            fn drop(&mut self) {
                // SAFETY: the poll is over, and the stage is overwritten next.
                contain(|| unsafe { ptr::drop_in_place(self.0) });
            }
        }

        // SAFETY: the G is alive while it runs.
        let (waker, stage) = unsafe { (waker::borrow(g), Self::stage(g)) };
        let polled = catch_unwind(AssertUnwindSafe(|| {
            let body = Unwinding(stage.cast::<F>());
            // SAFETY: rule 1 gives us the body, which never moves.
            let poll = unsafe { Pin::new_unchecked(&mut *body.0) }.poll(&mut Context::from_waker(&waker));
            std::mem::forget(body);
            poll
        }));
        // SAFETY: rule 1. After a panic the stage is empty. A slab outlives its Gs.
        unsafe {
            match polled {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(output)) => Self::finish(g, Ok(output)),
                Err(payload) => {
                    if g.as_ref().kind != Kind::Job {
                        g.as_ref().slab.as_ref().note_panic();
                    }
                    super::tell_of_panic(g.as_ref().kind, &*payload);
                    stage.cast::<Result<F::Output, Failure>>().write(Err(Failure::Panic(payload)))
                }
            }
        }
        Poll::Ready(())
    }

    unsafe fn fail(g: NonNull<Header>, failure: Failure) {
        // SAFETY: rule 1.
        unsafe {
            (*g.cast::<Whole<X, ()>>().as_ptr()).extra.before_failure(&Runnable(g));
            Self::finish(g, Err(failure));
        }
    }

    /// Replaces the body with `result`, or with the panic of the body's destructor if that is the first.
    #[inline]
    unsafe fn finish(g: NonNull<Header>, mut result: Result<F::Output, Failure>) {
        // SAFETY: the caller has the body by rule 1.
        let stage = unsafe { Self::stage(g) };
        // SAFETY: the body is dropped once, where it is pinned.
        let drop_body = || unsafe { ptr::drop_in_place(stage.cast::<F>()) };
        if let Err(payload) = catch_unwind(AssertUnwindSafe(drop_body)) {
            let mut surplus = Err(Failure::Panic(payload));
            if !matches!(result, Err(Failure::Panic(_))) {
                std::mem::swap(&mut result, &mut surplus);
            }
            contain(|| drop(surplus));
        }
        // SAFETY: the stage is empty now.
        unsafe { stage.cast::<Result<F::Output, Failure>>().write(result) };
    }

    unsafe fn output(g: NonNull<Header>) -> *mut () {
        // SAFETY: the caller passes a G of this type.
        unsafe { Self::stage(g).cast() }
    }

    unsafe fn drop_output(g: NonNull<Header>) {
        // SAFETY: rule 2.
        unsafe { ptr::drop_in_place(Self::stage(g).cast::<Result<F::Output, Failure>>()) }
    }

    unsafe fn release(g: NonNull<Header>) {
        // SAFETY: rule 4: nobody else can reach the G, and its stage holds nothing any more.
        unsafe {
            ptr::drop_in_place(&raw mut (*g.cast::<Whole<X, ()>>().as_ptr()).extra);
            if !Self::INLINE {
                drop(Box::from_raw(Self::stage(g).cast::<MaybeUninit<Stage<F>>>()));
            }
        }
    }
}

/// A closure as a body: the first poll calls it. It is not `Unpin`, so that `poll` does not claim sole
/// access to it: the poll of an abandoned goroutine never returns, yet its stage is overwritten.
pub(crate) struct Call<F>(Option<F>, PhantomPinned);

impl<F> Call<F> {
    #[inline]
    pub(crate) fn new(f: F) -> Call<F> {
        Call(Some(f), PhantomPinned)
    }
}

impl<T, F: FnOnce() -> T> Future for Call<F> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<T> {
        // SAFETY: nothing ever pins the closure itself.
        let f = unsafe { self.get_unchecked_mut() }.0.take();
        Poll::Ready(f.expect("a G is not polled after its end")())
    }
}
