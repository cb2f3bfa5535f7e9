//! The contexts that the running code is under without holding them, and the interruption of its waits.
//!
//! They form a list of frames on its stack. A wait that can fail asks [`interruption`] when it finds that it must
//! wait, which is also where a runtime that is draining gets its say.

use super::{Context, Error};
use crate::sync::futures::Notified;
use gmp_executor::{WaitReason, current_id, current_timer_heap, interrupt, note_wait, unconstrained};
use gmp_reactor::{Timer, to_nanos};
use std::num::NonZeroU64;
use std::pin::Pin;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::task;

/// What a context reaches once it has ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// Waits, and also reads and writes that would not have to wait.
    Calls,
    Waits,
    /// As `Calls`, but nothing that is merely awaited: whoever polls that will drop it.
    Nested,
}

struct Frame<'a> {
    context: &'a Context,
    reach: Reach,
    /// The task that it belongs to. Another may run on top of that one's stack.
    owner: Option<NonZeroU64>,
    /// The next of the same owner.
    outer: Option<&'a Frame<'a>>,
    /// Whether it reaches futures. If so, the outer frames do.
    is_armed: AtomicBool,
    /// The addresses in the waker that `subscription` has.
    waker: [AtomicUsize; 2],
    subscription: Mutex<Option<Subscription<'a>>>,
}

/// Wakes a waker when the context ends.
struct Subscription<'a> {
    cancelled: Pin<Box<Notified<'a>>>,
    expired: Option<Timer>,
}

impl Frame<'_> {
    /// Why its context has ended. If it has not, `cx` is woken when it does, in place of the last one.
    fn watch(&self, cx: &mut task::Context<'_>) -> Option<Error> {
        let waker = [cx.waker().data().addr(), ptr::from_ref(cx.waker().vtable()).addr()];
        if self.waker.each_ref().map(|half| half.load(Relaxed)) != waker {
            let (node, mut subscription) =
                (&self.context.0, self.subscription.lock().unwrap_or_else(PoisonError::into_inner));
            let timer = |deadline| Some(Timer::new(current_timer_heap().ok()?, to_nanos(deadline)));
            let Subscription { cancelled, expired } = subscription.get_or_insert_with(|| Subscription {
                cancelled: Box::pin(node.ended.notified()),
                expired: node.deadline.map(crate::time::Instant::into_std).and_then(timer),
            });
            // If either is ready, so is the reason.
            _ = unconstrained(|| cancelled.as_mut().poll(cx));
            _ = expired.as_mut().map(|timer| timer.poll(cx.waker()));
            self.waker.iter().zip(waker).for_each(|(half, address)| half.store(address, Relaxed));
        }
        self.context.0.reason()
    }
}

/// The frames of the running code.
#[derive(Clone, Copy)]
pub(crate) struct Ambient<'a>(Option<&'a Frame<'a>>);

impl<'a> Ambient<'a> {
    #[allow(dead_code, reason = "for the calls that park, which most systems lack")]
    pub(crate) const NONE: Self = Ambient(None);

    #[inline]
    pub(crate) fn with<R>(f: impl FnOnce(Ambient<'_>) -> R) -> R {
        // SAFETY: only `under` sets the pointer, to a frame that is further up this stack. `f` works for any lifetime,
        // so it can put nothing into a frame but what that frame borrows.
        let top = unsafe { interrupt::interrupter().cast::<Frame<'_>>().as_ref() };
        f(Ambient(top.filter(|top| top.owner == current_id())))
    }

    #[inline]
    pub(crate) fn is_present(self) -> bool {
        self.0.is_some()
    }

    fn frames(self) -> impl Iterator<Item = &'a Frame<'a>> {
        std::iter::successors(self.0, |frame| frame.outer)
    }

    #[allow(dead_code, reason = "as for `NONE`")]
    pub(crate) fn prefetch(self) {
        self.0.into_iter().for_each(|frame| gmp_sys::cache::prefetch(frame));
    }

    fn arm(self) {
        self.frames().for_each(|frame| frame.is_armed.store(true, Relaxed));
    }

    /// Why a read or a write must not even begin.
    pub(crate) fn refusal(self) -> Option<Error> {
        self.frames().filter(|frame| frame.reach != Reach::Waits).find_map(|frame| frame.context.0.reason())
    }

    /// Why a blocking call must not wait. Otherwise `cx` is woken when that changes.
    #[allow(dead_code, reason = "as for `NONE`")]
    pub(crate) fn watch(self, cx: &mut task::Context<'_>) -> Option<Error> {
        self.frames().find_map(|frame| frame.watch(cx))
    }

    /// For a goroutine that is to be under the same ones.
    pub(crate) fn contexts(self) -> Vec<(Context, Reach)> {
        let inherited = |reach| if reach == Reach::Nested { Reach::Calls } else { reach };
        self.frames().map(|frame| (frame.context.clone(), inherited(frame.reach))).collect()
    }
}

/// Calls `f` under `context`.
#[inline]
pub(crate) fn under<R>(context: &Context, reach: Reach, f: impl FnOnce() -> R) -> R {
    struct Restore(*const ());
    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: calls of `under` nest, so that frame is still there.
            unsafe { interrupt::set_interrupter(self.0) };
        }
    }
    Ambient::with(|outer| {
        // SAFETY: this shortens the outer frame's lifetime, which lets nothing in, as in `Ambient::with`.
        let outer = outer.0.map(|outer| unsafe { &*ptr::from_ref(outer).cast::<Frame<'_>>() });
        let (is_armed, waker, subscription) = Default::default();
        let frame = Frame { context, reach, owner: current_id(), outer, is_armed, waker, subscription };
        let _restore = Restore(interrupt::interrupter());
        // SAFETY: the guard takes it out before the frame goes.
        unsafe { interrupt::set_interrupter(ptr::from_ref(&frame).cast()) };
        if reach != Reach::Nested {
            arm();
        }
        f()
    })
}

/// Calls `f` under all of `contexts`.
pub(crate) fn under_all<R>(contexts: &[(Context, Reach)], f: impl FnOnce() -> R) -> R {
    match contexts {
        [] => f(),
        [(context, reach), rest @ ..] => under(context, *reach, || under_all(rest, f)),
    }
}

/// Before sequential code waits.
#[inline(always)]
pub(crate) fn arm() {
    #[cold]
    fn arm_all() {
        Ambient::with(|ambient| {
            if ambient.0.is_some_and(|top| !top.is_armed.load(Relaxed)) {
                ambient.arm();
            }
        });
    }
    if !interrupt::interrupter().is_null() {
        arm_all();
    }
}

/// For an operation that can fail, and is about to wait for `reason`: why it must fail instead.
#[inline(always)]
pub(crate) fn interruption(cx: &mut task::Context<'_>, reason: WaitReason) -> Option<Error> {
    #[cold]
    fn look(cx: &mut task::Context<'_>, reason: WaitReason) -> Option<Error> {
        let why = Ambient::with(|ambient| {
            ambient.frames().filter(|frame| frame.is_armed.load(Relaxed)).find_map(|frame| frame.watch(cx))
        });
        note_wait(reason);
        why.or_else(|| interrupt::is_draining().then_some(Error::Cancelled))
    }
    if interrupt::is_possible() { look(cx, reason) } else { None }
}

/// Makes `poll` ready with `failure` if it is pending and there is an [`interruption`].
#[inline(always)]
pub(crate) fn or_fail<T>(
    poll: task::Poll<T>,
    cx: &mut task::Context<'_>,
    reason: WaitReason,
    failure: impl FnOnce(Error) -> T,
) -> task::Poll<T> {
    match poll {
        task::Poll::Pending => {
            interruption(cx, reason).map_or(task::Poll::Pending, |why| failure(why).into())
        }
        ready => ready,
    }
}

/// The same for a future that may be left pending.
#[inline]
pub(crate) fn unless_interrupted<T>(
    future: impl Future<Output = T> + Unpin,
    reason: WaitReason,
    failure: impl Fn() -> T + Unpin,
) -> impl Future<Output = T> {
    UnlessInterrupted { future, reason, failure }
}

/// Not a `poll_fn`, which the compiler leaves out of line.
struct UnlessInterrupted<F, G> {
    future: F,
    reason: WaitReason,
    failure: G,
}

impl<F: Future + Unpin, G: Fn() -> F::Output + Unpin> Future for UnlessInterrupted<F, G> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> task::Poll<F::Output> {
        let UnlessInterrupted { future, reason, failure } = self.get_mut();
        or_fail(Pin::new(future).poll(cx), cx, *reason, |_| failure())
    }
}
