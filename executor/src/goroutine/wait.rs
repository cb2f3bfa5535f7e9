//! Waiting and blocking from sequential code: a goroutine parks, and anything else blocks its thread.

use super::bell::Bell;
use super::routine::Routine;
use crate::context::{self, Core, Locals, Mode, ModeGuard, Runtime};
use crate::task::{Notice, Running};
use gmp_sys::critical::Critical;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

/// Whether the running code may park. A goroutine may not while it runs or drops another G.
#[inline(always)]
pub(super) fn can_park(locals: &Locals, running: &Running) -> bool {
    locals.mode().may_park() && running.own_goroutine().is_some()
}

/// # Safety
/// `can_park`, and the arguments are the current ones.
#[inline(always)]
unsafe fn gopark(locals: &Locals, running: &Running) {
    Running::tell_goroutine(Notice::Suspended);
    let base = locals.base().expect("a goroutine has an M");
    // One without a host makes no C call that parks, and may come back on other thread-locals.
    let gopark = if base.host().is_some() { gopark_marked } else { base.gopark() };
    // SAFETY: the function is that of the current M's kind.
    unsafe { gopark(running) };
    Running::tell_goroutine(Notice::Resumed);
}

/// # Safety
/// `can_park`, and `running` is the current one.
unsafe fn gopark_marked(running: &Running) {
    let _critical = Critical::enter();
    // SAFETY: the function is that of the current M's kind.
    unsafe { Locals::get().base().expect("a goroutine has an M").gopark()(running) };
}

/// Polls `future` to its end, parking the goroutine or blocking the thread in between.
#[inline(always)]
pub fn wait<F: Future + ?Sized>(mut future: Pin<&mut F>) -> F::Output {
    let mut locals = Locals::get();
    // SAFETY: it stays in this frame.
    let Some(waker) = unsafe { Running::get().goroutine_waker() }.filter(|_| locals.mode().may_park()) else {
        return wait_on_thread(locals, future);
    };
    if locals.should_yield() {
        gosched();
        locals = Locals::get();
    }
    let mut waiting = Waiting { mode: locals.set_mode(Mode::GoroutinePolling, true), parked: false };
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        waiting.parked = true;
        // SAFETY: checked above.
        unsafe { gopark(Locals::get(), Running::get()) };
    }
}

struct Waiting {
    mode: ModeGuard,
    parked: bool,
}

impl Drop for Waiting {
    #[inline]
    fn drop(&mut self) {
        if self.parked {
            repoll_if_nested(self.mode.outer());
        }
    }
}

/// A goroutine that parks inside a poll may use up a wake that was meant for the future being polled.
#[inline]
pub(super) fn repoll_if_nested(outer: Mode) {
    if outer == Mode::GoroutinePolling {
        Running::get().set_yielded();
    }
}

#[inline(never)]
fn wait_on_thread<F: Future + ?Sized>(locals: &Locals, mut future: Pin<&mut F>) -> F::Output {
    if let Some(m) = locals.m().filter(|m| m.is_alone()) {
        tell_closed_runtime(locals);
        let mut output = None;
        if m.run_until(pin!(poll_fn(|cx| future.as_mut().poll(cx).map(|done| output = Some(done))))) {
            return output.expect("the future has ended");
        }
        // SAFETY: a goroutine outlives its own frames.
        let goroutine = Running::get().goroutine().map(|g| unsafe { Routine::at(g) });
        // A goroutine that polls a `LocalSet` can park for it, if it takes its own thread-locals along.
        if locals.mode() == Mode::Confined && goroutine.is_some_and(Routine::has_own_thread_locals) {
            let _mode = locals.set_mode(Mode::Goroutine, true);
            return Running::get().as_goroutine(|| wait(future));
        }
    }
    let bell = Bell::new();
    let waker = bell.waker();
    let _restore = (locals.set_mode(locals.mode(), true), locals.save_budget());
    loop {
        locals.renew_budget();
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        locals.m().into_iter().for_each(|m| m.step_aside());
        let _syscall = Syscall::enter(locals);
        tell_closed_runtime(locals);
        bell.wait(locals.core().is_none_or(|core| core.config().cpus > 1));
    }
}

/// Before a thread waits: if the current runtime has closed, nobody would fire its timers.
fn tell_closed_runtime(locals: &Locals) {
    if let Some(closing) = locals.core().and_then(Core::closing) {
        closing.thread_blocks();
    }
}

/// Waits for `future` inside `runtime`, without running that runtime's tasks.
pub(crate) fn wait_inside<F: Future + ?Sized>(runtime: Arc<dyn Runtime>, future: Pin<&mut F>) -> F::Output {
    let (slab, locals, _entered) = (runtime.core().slab().id(), Locals::get(), context::enter(runtime));
    let _mode = (!can_park(locals, Running::get())).then(|| locals.set_mode(Mode::Async, true));
    Running::with_cache(slab, || wait(future))
}

/// Lets other Gs run, or other threads if the caller is not a goroutine.
#[inline]
pub fn gosched() {
    let (locals, running) = (Locals::get(), Running::get());
    if !can_park(locals, running) {
        return std::thread::yield_now();
    }
    let mode = locals.mode();
    running.set_yielded();
    // SAFETY: checked above.
    unsafe { gopark(locals, running) };
    repoll_if_nested(mode);
}

/// From Go's entersyscall to its exitsyscall. It is `true` for the outermost on an M.
struct Syscall(bool);

impl Syscall {
    #[inline]
    fn enter(locals: &Locals) -> Syscall {
        let outermost = locals.base().is_some_and(|base| !base.status().is_in_syscall());
        Syscall::announce(locals, true);
        Syscall(outermost)
    }

    #[inline]
    fn announce(locals: &Locals, announced: bool) {
        if let (Some(m), Some(base)) = (locals.m(), locals.base()) {
            let _critical = Critical::enter();
            base.status().set_in_syscall(announced);
            m.announce(announced);
        }
    }
}

impl Drop for Syscall {
    #[inline]
    fn drop(&mut self) {
        if self.0 {
            Syscall::announce(Locals::get(), false);
        }
    }
}

/// Runs `f`, having announced that it may block.
#[inline]
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    let locals = Locals::get();
    let _syscall = Syscall::enter(locals);
    let _mode =
        locals.set_mode(if locals.mode() == Mode::Async { Mode::Thread } else { locals.mode() }, false);
    f()
}

/// False in a future whose thread nothing else can stand in for.
pub fn may_block_in_place() -> bool {
    Locals::get().mode() != Mode::Confined
}
