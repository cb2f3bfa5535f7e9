//! The right to park in a C call.

use crate::context::{Host, Locals, MBase, Mode, WaitReason};
use crate::goroutine::sleepers::relay;
use crate::goroutine::wait::{can_park, repoll_if_nested};
use crate::task::{GRef, Notice, Runnable, Running};
use gmp_reactor::Netpoller;
use gmp_sys::critical::{self, Critical};
use std::cell::Cell;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// A goroutine with thread-locals of its own, whose own code has made a C call. Calls that are made while this
/// lives go to the kernel.
pub struct Caller {
    _critical: Critical,
    has_parked: Cell<bool>,
    not_send: PhantomData<*mut ()>,
}

impl Caller {
    /// None if the call must block its thread.
    #[inline]
    pub fn get() -> Option<Caller> {
        if !critical::is_tracked() || critical::is_marked() {
            return None;
        }
        let locals = Locals::get();
        let is_hosted = |base: &MBase| base.host().is_some() && !base.status().is_in_syscall();
        if !(locals.base().is_some_and(is_hosted) && can_park(locals, Running::get())) {
            return None;
        }
        let caller = Caller { _critical: Critical::enter(), has_parked: false.into(), not_send: PhantomData };
        (relay::has_started() || caller.aside(relay::start)).then_some(caller)
    }

    /// Stale after a park.
    fn base(&self) -> &MBase {
        Locals::get().base().expect("a goroutine has an M")
    }

    fn host(&self) -> Host {
        self.base().host().expect("its M runs a goroutine with thread-locals of its own")
    }

    pub(super) fn g(&self) -> GRef {
        // SAFETY: a running goroutine holds its own `Runnable`, which this only borrows.
        unsafe { Runnable::from_ptr(Running::get().goroutine().expect("the caller is one")) }.reference()
    }

    /// Ends its next or current park.
    #[inline]
    pub fn waker(&self) -> Waker {
        // SAFETY: it stays in this frame.
        Waker::clone(&unsafe { Running::get().goroutine_waker() }.expect("the caller is a goroutine"))
    }

    /// Calls `f` as if on another thread: that of its M, which stands still meanwhile. A panic aborts.
    pub fn aside<R: Send>(&self, f: impl FnOnce() -> R + Send) -> R {
        // SAFETY: the M's own stack is suspended while it runs this goroutine, and in that mode `f` cannot park.
        unsafe {
            self.host().run(|| {
                let _mode = Locals::get().set_mode(Mode::Thread, false);
                f()
            })
        }
    }

    /// Parks until `future` ends, which is polled [aside](Self::aside).
    pub fn wait<F: Future<Output: Send> + Send>(&self, reason: WaitReason, future: F) -> F::Output {
        // SAFETY: it stays in this frame.
        let waker = unsafe { Running::get().goroutine_waker() }.expect("the caller is a goroutine");
        let mut future = pin!(future);
        loop {
            match self.aside(|| future.as_mut().poll(&mut Context::from_waker(&waker))) {
                Poll::Ready(output) => return output,
                Poll::Pending => self.park(reason),
            }
        }
    }

    /// Returns after the goroutine's next wake, or sooner.
    pub(super) fn park(&self, reason: WaitReason) {
        crate::context::note_wait(reason);
        Running::tell_goroutine(Notice::Suspended);
        // SAFETY: `get` found that it can park, and the function is that of the current M's kind.
        unsafe { (self.host().gopark)() };
        Running::tell_goroutine(Notice::Resumed);
        self.has_parked.set(true);
    }

    /// Lets other Gs run.
    pub fn gosched(&self) {
        Running::get().set_yielded();
        self.park(WaitReason::Unknown);
    }

    /// Counts an operation that may not have to wait, and lets other Gs run after too many of those.
    #[inline]
    pub fn charge(&self) {
        if Locals::get().spend() {
            self.gosched();
        }
    }

    /// Calls `f` with its runtime's netpoller, unless that has no I/O.
    #[inline]
    pub fn with_netpoller<R>(&self, f: impl FnOnce(&Arc<Netpoller>) -> R) -> Option<R> {
        let core = self.base().core();
        let poller = core.config().io.then(|| std::ptr::from_ref(core.poller()))?;
        // SAFETY: a runtime outlives each run of its Gs, and `f` goes on after a park only in another run.
        Some(f(unsafe { &*poller }))
    }

    /// Whether its runtime's clock stands still.
    pub fn clock_is_paused(&self) -> bool {
        self.base().core().clock().is_paused()
    }
}

impl Drop for Caller {
    #[inline]
    fn drop(&mut self) {
        if self.has_parked.get() {
            repoll_if_nested(Locals::get().mode());
        }
    }
}
