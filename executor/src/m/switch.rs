//! Running goroutines: gopark, and the switches between stacks.
//!
//! A goroutine that parks picks its successor itself, and if that is a goroutine too, switches
//! straight to it. Only otherwise does it go back to g0, the M's own stack. Either way it cannot
//! publish itself as parked while it still stands on its stack, so it passes a [`Transfer`] along,
//! and the other side commits the park.

use super::Worker;
use crate::coop::BUDGET;
use crate::g::routine::{DEFAULT_STACK, Routine};
use crate::g::state::Begin;
use crate::g::{Failure, Kind, Runnable};
use crate::local::{Local, Mode};
use crate::p::Owner;
use gmp_stackful::{Context, Label, Stack, switch};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// How many spare stacks an M keeps while it is busy.
const CACHED_STACKS: usize = 32;

/// What the side that switched away has left behind.
pub(super) enum Left {
    Nothing,
    Parked(Runnable),
    Yielded(Runnable),
    Dead(Stack),
    /// Like `Dead`, but the thread-locals must be left as they are for good.
    Sealed(Stack),
}

/// The message of every switch.
pub(super) struct Transfer {
    worker: NonNull<Worker>,
    p: Option<Owner>,
    pub(super) left: Left,
    /// The goroutine that is switched to, or a G for g0 to run.
    next: Option<Runnable>,
}

/// # Safety
/// `to` is a suspended context that the caller alone may resume, and `save` is the caller's own.
#[inline(always)]
unsafe fn transfer(save: *mut Context, to: Context, transfer: Transfer) -> Transfer {
    let mut transfer = ManuallyDrop::new(transfer);
    // SAFETY: each side reads the message before it lets the sender run again or frees its stack.
    unsafe { switch(save, to, (&raw mut transfer).cast()).cast::<Transfer>().read() }
}

/// Makes `stack` that of `g`, which has not started.
#[inline]
fn adopt(g: &Runnable, routine: &Routine, stack: Stack) {
    let header = g.header();
    routine.started.set(true);
    // SAFETY: `run_to_end` takes the name off before the G can be freed. The stack field is ours by rule 1.
    unsafe {
        stack.set_label(Label {
            id: header.id.get(),
            name: routine.name().map(NonNull::from),
            site: header.site,
        });
        routine.stack.get().write(Some(stack));
    }
}

impl Worker {
    /// Where to switch to for `g`. None if it is yet to start, and is cancelled or has no stack at hand.
    #[inline]
    fn context_of(&self, g: &Runnable, routine: &Routine) -> Option<Context> {
        let begin = g.header().state.begin();
        let context = if routine.started.get() {
            // SAFETY: rule 1.
            unsafe { *routine.context.get() }
        } else if begin == Begin::Cancel {
            return None;
        } else {
            // SAFETY: rule 1.
            let mut stack =
                unsafe { (*routine.stack.get()).take() }.or_else(|| self.stacks.borrow_mut().pop())?;
            let context = stack.prepare(entry);
            adopt(g, routine, stack);
            context
        };
        Some(if routine.own_thread_locals { context } else { context.with_current_thread_locals() })
    }

    /// On g0: runs goroutine `g` until it, or one that it has switched to, comes back.
    pub(super) fn enter(&self, local: &Local, p: Option<Owner>, g: Runnable) -> Transfer {
        let routine = g.routine().expect("a goroutine");
        let to = loop {
            if let Some(to) = self.context_of(&g, routine) {
                break to;
            }
            let stack = match g.header().state.begin() {
                Begin::Cancel => Err(Failure::Cancelled),
                Begin::Run => {
                    Stack::new(DEFAULT_STACK).map_err(|error| crate::spawn::refusal(g.header().site, &error))
                }
            };
            match stack {
                Ok(stack) => self.stacks.borrow_mut().push(stack),
                Err(failure) => {
                    self.start_run(p, &g);
                    g.fail(failure);
                    return Transfer {
                        worker: self.into(),
                        p: self.reclaim(false),
                        left: Left::Nothing,
                        next: None,
                    };
                }
            }
        };
        self.sched.note_goroutines();
        let _thread = gmp_stackful::enter_thread();
        let ours = (!routine.own_thread_locals).then(Local::new);
        ours.iter().for_each(|ours| local.swap(ours));
        let message = Transfer { worker: self.into(), p, left: Left::Nothing, next: Some(g) };
        assert!(!self.on_goroutine.replace(true), "an M schedules only on its own stack");
        // SAFETY: we hold the goroutine's `Runnable`. `g0` is free, and only this thread's goroutines resume it.
        let back = unsafe { transfer(self.g0.get(), to, message) };
        self.on_goroutine.set(false);
        ours.iter().for_each(|ours| local.swap(ours));
        back
    }

    pub(super) fn resume(
        &self,
        local: &Local,
        p: Option<Owner>,
        g: Runnable,
    ) -> (Option<Owner>, Option<Runnable>) {
        let Transfer { mut p, left, next, .. } = self.enter(local, p, g);
        self.m.clear_curg();
        self.commit(left, p.as_mut());
        (p, next)
    }

    /// Finishes what the goroutine that switched away could not do on its own stack.
    #[inline]
    fn commit(&self, left: Left, p: Option<&mut Owner>) {
        match left {
            Left::Nothing => {}
            Left::Parked(g) => {
                if let Some(g) = g.park() {
                    self.requeue(p, g);
                }
            }
            Left::Yielded(g) => self.requeue(p, g),
            Left::Dead(stack) => self.recycle(stack),
            Left::Sealed(stack) => stack.abandon(),
        }
    }

    fn recycle(&self, stack: Stack) {
        let mut stacks = self.stacks.borrow_mut();
        if stack.spec() == DEFAULT_STACK && stacks.len() < CACHED_STACKS {
            stacks.push(stack);
        }
    }

    /// Returns the spare stacks to the pool, where they can retire.
    pub(crate) fn release_stacks(&self) {
        self.stacks.borrow_mut().clear();
    }

    /// On a goroutine's stack: ends its run, and takes the next G if the fast path has one.
    #[inline(always)]
    fn end_run(&self, yielded: bool) -> (Option<Owner>, Option<Runnable>) {
        let mut p = self.reclaim(yielded);
        let next = p.as_mut().and_then(|p| self.next_local(p));
        (p, next)
    }

    /// Where a goroutine goes to have `next` run: straight there if both use thread-locals alike.
    #[inline]
    fn route(&self, own_thread_locals: bool, next: Option<&Runnable>) -> Context {
        let direct = next.and_then(|g| {
            let routine = g.routine().filter(|routine| routine.own_thread_locals == own_thread_locals)?;
            self.context_of(g, routine)
        });
        // SAFETY: g0 is suspended for as long as this M runs goroutines.
        direct.unwrap_or_else(|| unsafe { *self.g0.get() })
    }
}

/// On a goroutine's stack, just after a switch to it.
#[inline(always)]
fn arrive(Transfer { worker, mut p, left, next }: Transfer) -> (&'static Local, Runnable) {
    let (local, g) = (Local::get(), next.expect("the goroutine that was switched to"));
    // SAFETY: the worker is this thread's. It is set anew on every arrival, and cleared at the end.
    let worker = unsafe {
        local.set_worker(Some(worker));
        worker.as_ref()
    };
    worker.commit(left, p.as_mut());
    worker.start_run(p, &g);
    local.budget.set(BUDGET);
    (local, g)
}

/// Suspends the running goroutine until it is woken, or for one turn if it has woken itself.
///
/// # Safety
/// `local` is current, and is in one of a goroutine's modes.
#[inline(never)]
pub(crate) unsafe fn gopark(local: &Local) {
    let worker = local.worker().expect("a goroutine has an M");
    // SAFETY: a running goroutine holds its own `Runnable`, and is alive until it ends.
    let (g, routine) = unsafe {
        let g = local.g.get().expect("a goroutine is a G");
        (Runnable::from_ptr(g), Routine::of(g))
    };
    g.note_park(local.reason.take(), worker.sched.coarse_now());
    worker.before_park(&g);
    let yielded = local.yielded.take();
    let left = if yielded { Left::Yielded(g) } else { Left::Parked(g) };
    let (p, next) = worker.end_run(yielded);
    let to = worker.route(routine.own_thread_locals, next.as_ref());
    let message = Transfer { worker: worker.into(), p, left, next };
    // SAFETY: `route` gives a context that we may resume, and ours is ours by rule 1.
    unsafe {
        if !routine.own_thread_locals {
            return leave_shared_locals(local, routine.context.get(), to, message);
        }
        let _held_while_running = arrive(transfer(routine.context.get(), to, message));
    }
}

/// The end of `gopark` for a goroutine that runs on its M's thread-locals, and so carries its `Local`.
///
/// # Safety
/// That of `transfer`.
#[inline(never)]
unsafe fn leave_shared_locals(local: &Local, save: *mut Context, to: Context, message: Transfer) {
    let ours = Local::new();
    local.swap(&ours);
    // SAFETY: the caller's.
    let (local, _held_while_running) = arrive(unsafe { transfer(save, to, message) });
    local.swap(&ours);
}

/// The base of every goroutine's stack. While one new goroutine follows another, they run right here,
/// with no switch at all.
unsafe extern "C" fn entry(message: *mut ()) -> ! {
    // SAFETY: `transfer` sent it.
    let (mut local, mut g) = arrive(unsafe { message.cast::<Transfer>().read() });
    loop {
        let custom = g.routine().and_then(|routine| routine.custom.as_ref());
        let sealed = custom.is_some_and(|custom| custom.options.last_on_its_thread_locals);
        let stack;
        (local, stack) = run_to_end(local, g);
        let worker = local.worker().expect("a goroutine has an M");
        let (p, next) = worker.end_run(false);
        match next {
            Some(next) if !sealed && stack.spec() == DEFAULT_STACK && can_start_here(&next) => {
                adopt(&next, next.routine().expect("a goroutine"), stack);
                worker.start_run(p, &next);
                local.budget.set(BUDGET);
                g = next;
            }
            next => {
                let own_thread_locals = stack.spec().own_thread_locals;
                let to = worker.route(own_thread_locals, next.as_ref());
                let left = if sealed { Left::Sealed(stack) } else { Left::Dead(stack) };
                let message = Transfer { worker: worker.into(), p, left, next };
                let mut nowhere = Context::EMPTY;
                // SAFETY: `route` gives a context that we may resume. The block's destructors will run
                // on another thread, so it must not keep this worker.
                unsafe {
                    if own_thread_locals {
                        local.set_worker(None);
                    }
                    transfer(&raw mut nowhere, to, message);
                }
                unreachable!("a dead goroutine was resumed");
            }
        }
    }
}

#[inline]
fn can_start_here(g: &Runnable) -> bool {
    let plain = |routine: &Routine| !routine.started.get() && routine.custom.is_none();
    g.header().kind == Kind::Goroutine
        && g.routine().is_some_and(plain)
        && g.header().state.begin() == Begin::Run
}

/// Calls the goroutine's closure and completes its G. Returns the stack that this runs on.
#[inline]
fn run_to_end(local: &Local, g: Runnable) -> (&'static Local, Stack) {
    local.g.set(Some(g.as_ptr()));
    local.goroutine.set(Some(g.as_ptr()));
    local.mode.set(Mode::Goroutine);
    local.yielded.set(false);
    let ended = g.poll_body().is_ready();
    debug_assert!(ended, "a closure ends in one poll");

    let local = Local::get();
    let (header, routine) = (g.header(), g.routine().expect("a goroutine"));
    // SAFETY: rule 1.
    let stack = unsafe { (*routine.stack.get()).take() }.expect("it has been running");
    if routine.custom.is_some() {
        // SAFETY: this label borrows nothing.
        unsafe { stack.set_label(Label { id: header.id.get(), name: None, site: header.site }) };
    }
    // A complete G cannot park, so whatever its output's destructor waits for blocks the thread.
    local.mode.set(Mode::Thread);
    local.goroutine.set(None);
    g.complete(local);
    local.g.set(None);
    local.leave_all();
    (local, stack)
}
