//! Waiting and blocking from sequential code: a goroutine parks, and anything else blocks its thread.

use crate::config::Flavor;
use crate::coop::BUDGET;
use crate::g::routine::Routine;
use crate::g::{Header, waker};
use crate::local::{Local, Mode, ModeGuard};
use crate::m::switch::gopark;
use crate::sched::Sched;
use crate::shim::{Condvar, Mutex, lock, wait_on};
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

/// Polls `future` to its end, parking the goroutine or blocking the thread in between.
#[inline(always)]
pub fn wait<F: Future + ?Sized>(mut future: Pin<&mut F>) -> F::Output {
    let mut local = Local::get();
    if !local.in_goroutine() {
        return wait_on_thread(local, future);
    }
    if local.budget.get() == 0 || local.requests().is_nudged() {
        gosched();
        local = Local::get();
    }
    // SAFETY: a goroutine outlives its own frames.
    let waker = unsafe { waker::borrow(local.g.get().expect("a goroutine is a G")) };
    let mut waiting = Waiting { outer: local.set_mode(Mode::GoroutinePolling, true), parked: false };
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        waiting.parked = true;
        // SAFETY: the mode is a goroutine's.
        unsafe { gopark(Local::get()) };
    }
}

struct Waiting {
    outer: ModeGuard,
    parked: bool,
}

impl Drop for Waiting {
    #[inline]
    fn drop(&mut self) {
        if self.parked {
            repoll_if_nested(self.outer.mode);
        }
    }
}

/// A goroutine that parks inside a poll may use up a wake that was meant for the future being polled.
#[inline]
fn repoll_if_nested(outer: Mode) {
    if outer == Mode::GoroutinePolling {
        Local::get().yielded.set(true);
    }
}

#[derive(Default)]
struct Parker {
    state: Mutex<ParkState>,
    unparked: Condvar,
}

#[derive(Default)]
struct ParkState {
    woken: bool,
    asleep: bool,
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let asleep =
            std::mem::replace(&mut *lock(&self.state), ParkState { woken: true, asleep: false }).asleep;
        if asleep {
            self.unparked.notify_one();
        }
    }
}

/// Restores the budget of the code that waits.
pub(crate) struct OuterBudget(u8);

impl OuterBudget {
    pub(crate) fn save(local: &Local) -> OuterBudget {
        OuterBudget(local.budget.get())
    }
}

impl Drop for OuterBudget {
    fn drop(&mut self) {
        Local::get().budget.set(self.0);
    }
}

/// Lets a task of a `LocalSet` act as the goroutine that polls the set, which can park.
struct Host {
    guest: Option<NonNull<Header>>,
    guest_yielded: bool,
    _mode: ModeGuard,
}

impl Host {
    fn of_local_set(local: &Local) -> Option<Host> {
        let g = local.goroutine.get().filter(|_| local.mode.get() == Mode::Confined)?;
        // SAFETY: a goroutine outlives its own frames. Only with its own thread-locals can it take the set along.
        unsafe { Routine::of(g) }.own_thread_locals.then(|| Host {
            guest: local.g.replace(Some(g)),
            guest_yielded: local.yielded.take(),
            _mode: local.set_mode(Mode::Goroutine, true),
        })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let local = Local::get();
        let host = local.g.replace(self.guest).expect("set by `of_local_set`");
        local.yielded.set(self.guest_yielded);
        // SAFETY: as above. The wake stands in for any that was meant for the set, and that a park has used up.
        unsafe { waker::borrow(host) }.wake_by_ref();
    }
}

#[inline(never)]
fn wait_on_thread<F: Future + ?Sized>(local: &Local, mut future: Pin<&mut F>) -> F::Output {
    if let Some(worker) = local.worker().filter(|worker| worker.fifo.is_some()) {
        tell_closed_runtime(local);
        // No other thread can stand in for this one, so it must get the other tasks run meanwhile.
        if !worker.on_goroutine.get() {
            return worker.drive(local, future);
        }
        if let Some(_host) = Host::of_local_set(local) {
            return wait(future);
        }
    }
    let parker = Arc::new(Parker::default());
    let waker = Waker::from(parker.clone());
    let _restore = (local.set_mode(local.mode.get(), true), OuterBudget::save(local));
    loop {
        local.budget.set(BUDGET);
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        if let Some(worker) = local.worker() {
            worker.give_up_p();
        }
        let announced = local.worker().map(|worker| (worker, worker.announce(true)));
        tell_closed_runtime(local);
        let mut state = lock(&parker.state);
        while !std::mem::take(&mut state.woken) {
            state.asleep = true;
            state = wait_on(&parker.unparked, state, None);
        }
        announced.map(|(worker, before)| worker.announce(before));
    }
}

/// Before a thread waits: if the current runtime has closed, nobody would fire its timers.
fn tell_closed_runtime(local: &Local) {
    if let Some(sched) = local.sched().filter(|sched| sched.is_closed()).map(Sched::arc) {
        sched.blocks_after_close();
    }
}

/// Lets other Gs run, or other threads if the caller is not a goroutine.
#[inline]
pub fn gosched() {
    let local = Local::get();
    if !local.in_goroutine() {
        return std::thread::yield_now();
    }
    let mode = local.mode.get();
    local.yielded.set(true);
    // SAFETY: the mode is a goroutine's.
    unsafe { gopark(local) };
    repoll_if_nested(mode);
}

/// Go's entersyscall and exitsyscall around `f`.
#[inline]
pub fn blocking<R>(f: impl FnOnce() -> R) -> R {
    /// Holds what sysmon had been told before.
    struct Syscall(Option<bool>);

    impl Drop for Syscall {
        #[inline]
        fn drop(&mut self) {
            if self.0 == Some(false) {
                Local::get().worker().map(|worker| worker.announce(false));
            }
        }
    }

    let local = Local::get();
    let syscall = Syscall(local.worker().map(|worker| worker.announce(true)));
    let mode =
        local.set_mode(if local.mode.get() == Mode::Async { Mode::Thread } else { local.mode.get() }, false);
    let output = f();
    drop((mode, syscall));
    output
}

/// False in a future whose thread nothing else can stand in for.
pub fn may_block_in_place() -> bool {
    Local::get().mode.get() != Mode::Confined
}

impl Sched {
    /// Waits for `future` inside this runtime, without running the runtime's tasks.
    pub fn wait_inside<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> F::Output {
        let (local, _entered) = (Local::get(), self.enter());
        let _mode = (!local.in_goroutine()).then(|| local.set_mode(Mode::Async, true));
        wait(future)
    }

    /// Like `wait_inside`, but on a current-thread runtime this is what runs the tasks.
    ///
    /// # Panics
    /// On a local runtime that belongs to another thread.
    pub fn block_on<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> F::Output {
        self.assert_own_thread();
        if self.config.flavor == Flavor::MultiThread {
            self.wait_inside(future)
        } else {
            self.take_seat(future)
        }
    }

    pub(crate) fn assert_own_thread(&self) {
        if let Flavor::Local(owner) = self.config.flavor {
            assert!(owner == std::thread::current().id(), "a local runtime was used on another thread");
        }
    }
}
