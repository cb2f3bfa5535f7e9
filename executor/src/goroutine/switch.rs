//! Running goroutines: gopark, and the switches between stacks.
//!
//! A goroutine that parks picks its successor itself, and if that is a goroutine too, switches
//! straight to it. Only otherwise does it go back to g0, the M's own stack. Either way it cannot
//! publish itself as parked while it still stands on its stack, so it passes a [`Transfer`] along,
//! and the other side commits the park.

use super::routine::{DEFAULT_STACK, Routine};
use crate::context::{Host, Locals, M, Mode};
use crate::task::{Begin, Failure, Kind, Runnable, Running};
use gmp_stackful::{Context, Stack, switch};
use gmp_sys::critical;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

/// How many spare stacks an M keeps while it is busy.
const CACHED_STACKS: usize = 32;

/// An M, as the code that runs its Gs sees it.
///
/// # Safety
/// Its `MBase` was made with `gopark::<Self>` or `gopark_in_place::<Self>`, and a goroutine that starts on one kind of carrier is never run by
/// another kind.
pub(crate) unsafe trait Carrier: M + Sized {
    /// What the scheduler holds between two runs, and the M for it during each.
    type P;

    /// The kind of the goroutines that it runs.
    const GOROUTINE: Kind = Kind::Goroutine;

    fn g0(&self) -> &G0;

    /// Each caller knows the `kind` of `g`, which spares every run the tests for the others.
    fn start_run(&self, p: Self::P, g: &Runnable, kind: Kind);

    /// The G of this run is about to park or yield.
    fn before_park(&self, _: &Runnable) {}

    fn end_run(&self, yielded: bool) -> Self::P;

    /// A G to go on with, if one is at hand.
    fn next(&self, _: &mut Self::P) -> Option<Runnable> {
        None
    }

    /// Puts back a G that has yielded, or was woken before it could park.
    fn requeue(&self, p: &mut Self::P, g: Runnable);

    /// The G of this run was a job.
    fn job_ended(&self);
}

/// An M's own stack, as its goroutines see it, and the spare ones that it has for them.
pub(crate) struct G0 {
    /// Where the M's own stack was left, while it runs a goroutine.
    context: UnsafeCell<Context>,
    /// Whether it does so now. Until the goroutine leaves, no other G can run here.
    left: Cell<bool>,
    stacks: RefCell<Vec<Stack>>,
}

impl G0 {
    pub(crate) fn new() -> G0 {
        G0 { context: Context::EMPTY.into(), left: false.into(), stacks: RefCell::default() }
    }

    pub(crate) fn runs_goroutine(&self) -> bool {
        self.left.get()
    }

    /// Returns the spare stacks to the pool, where they can retire.
    pub(crate) fn release_stacks(&self) {
        self.stacks.borrow_mut().clear();
    }

    fn recycle(&self, stack: Stack) {
        let mut stacks = self.stacks.borrow_mut();
        if stack.spec() == DEFAULT_STACK && stacks.len() < CACHED_STACKS {
            stacks.push(stack);
        }
    }
}

/// What the side that switched away has left behind.
pub(crate) enum Left {
    Nothing,
    Parked(Runnable),
    Yielded(Runnable),
    Dead(Stack),
    /// Like `Dead`, but the thread-locals must be left as they are for good.
    Sealed(Stack),
}

/// The message of every switch.
struct Transfer<C: Carrier> {
    m: NonNull<C>,
    p: C::P,
    left: Left,
    /// The goroutine that is switched to, or a G for g0 to run.
    next: Option<Runnable>,
}

/// # Safety
/// `to` is a suspended context of a `C` that the caller alone may resume, and `save` is the caller's own.
#[inline(always)]
unsafe fn transfer<C: Carrier>(save: *mut Context, to: Context, transfer: Transfer<C>) -> Transfer<C> {
    let mut transfer = ManuallyDrop::new(transfer);
    // SAFETY: each side reads the message before it lets the sender run again or frees its stack.
    unsafe { switch(save, to, (&raw mut transfer).cast()).cast::<Transfer<C>>().read() }
}

/// Where to switch to for `g`. None if it is yet to start, and is cancelled or has no stack at hand.
#[inline(always)]
fn context_of<C: Carrier>(m: &C, g: &Runnable, routine: &Routine) -> Option<Context> {
    let begin = g.begin();
    let context = if routine.has_started() {
        routine.prefetch_follower();
        // SAFETY: rule 1.
        unsafe { *routine.context() }
    } else if begin == Begin::Cancel {
        return None;
    } else {
        start(m, g, routine)?
    };
    Some(if routine.has_own_thread_locals() { context } else { context.with_current_thread_locals() })
}

/// Gives `g` a stack, if one is at hand.
#[inline(never)]
fn start<C: Carrier>(m: &C, g: &Runnable, routine: &Routine) -> Option<Context> {
    let mut stack = routine.take_stack().or_else(|| m.g0().stacks.borrow_mut().pop())?;
    let context = stack.prepare(entry::<C>);
    routine.start_on(g, stack);
    Some(context)
}

/// Where a goroutine goes to have `next` run: straight there if both use thread-locals alike.
#[inline(always)]
fn route<C: Carrier>(m: &C, own_thread_locals: bool, next: Option<&Runnable>) -> Context {
    let direct = next.and_then(|g| {
        context_of(
            m,
            g,
            Routine::of(g).filter(|routine| routine.has_own_thread_locals() == own_thread_locals)?,
        )
    });
    // SAFETY: g0 is suspended for as long as this M runs goroutines.
    direct.unwrap_or_else(|| unsafe { *m.g0().context.get() })
}

/// What describes the running code, for a goroutine that runs on its M's thread-locals and so must carry that.
struct Luggage(Running, Locals);

impl Luggage {
    fn new() -> Luggage {
        Luggage(Running::new(), Locals::new())
    }

    fn swap(&self) {
        Running::get().swap(&self.0);
        Locals::get().swap(&self.1);
    }
}

/// On g0: runs goroutine `g` until it, or one that it has switched to, comes back.
pub(crate) fn enter<C: Carrier>(m: &C, p: C::P, g: Runnable) -> (C::P, Left, Option<Runnable>) {
    let (routine, g0) = (Routine::of(&g).expect("a goroutine"), m.g0());
    let to = loop {
        if let Some(to) = context_of(m, &g, routine) {
            break to;
        }
        let stack = match g.begin() {
            Begin::Cancel => Err(Failure::Cancelled),
            Begin::Run => {
                Stack::new(DEFAULT_STACK).map_err(|error| Failure::refusal(g.header().site(), &error))
            }
        };
        match stack {
            Ok(stack) => g0.stacks.borrow_mut().push(stack),
            Err(failure) => {
                m.start_run(p, &g, C::GOROUTINE);
                g.fail(failure);
                return (m.end_run(false), Left::Nothing, None);
            }
        }
    };
    m.base().core().note_goroutines();
    let _thread = gmp_stackful::enter_thread();
    let ours = (!routine.has_own_thread_locals()).then(Luggage::new);
    ours.iter().for_each(Luggage::swap);
    if critical::is_tracked() && ours.is_none() {
        let g0 = Context::EMPTY.with_current_thread_locals();
        m.base().set_host(Some(Host { g0, gopark: gopark_in_call::<C> }));
    }
    let message = Transfer { m: m.into(), p, left: Left::Nothing, next: Some(g) };
    assert!(!g0.left.replace(true), "an M schedules only on its own stack");
    // SAFETY: we hold the goroutine's `Runnable`. g0 is free, and only this thread's goroutines resume it.
    let Transfer { p, left, next, .. } = unsafe { transfer(g0.context.get(), to, message) };
    g0.left.set(false);
    m.base().set_host(None);
    ours.iter().for_each(Luggage::swap);
    (p, left, next)
}

/// Like `enter`, but also commits what was left.
pub(super) fn resume<C: Carrier>(m: &C, p: C::P, g: Runnable) -> (C::P, Option<Runnable>) {
    let (mut p, left, next) = enter(m, p, g);
    m.base().status().clear_curg();
    let left = match left {
        // Shutdown does not wait for an M without a P, so this run may have used up the wake that it sent.
        Left::Parked(g) if m.base().core().is_closed() => Left::Yielded(g),
        left => left,
    };
    commit(m, left, &mut p);
    (p, next)
}

/// Finishes what the goroutine that switched away could not do on its own stack.
#[inline(always)]
fn commit<C: Carrier>(m: &C, left: Left, p: &mut C::P) {
    let again = match left {
        Left::Nothing => None,
        Left::Parked(g) => g.park(),
        Left::Yielded(g) => Some(g),
        Left::Dead(stack) => return m.g0().recycle(stack),
        Left::Sealed(stack) => return stack.abandon(),
    };
    if let Some(g) = again {
        m.requeue(p, g);
    }
}

/// On a goroutine's stack, just after a switch to it.
#[inline(always)]
fn arrive<C: Carrier>(Transfer { m, mut p, left, next }: Transfer<C>, locals: &Locals) -> Runnable {
    let g = next.expect("the goroutine that was switched to");
    // SAFETY: the M is this thread's, and of the goroutine's one kind. It is set on every arrival, and cleared at the end.
    let m = unsafe {
        locals.update_m(m.as_ref());
        m.as_ref()
    };
    commit(m, left, &mut p);
    m.start_run(p, &g, C::GOROUTINE);
    locals.renew_budget();
    g
}

/// # Safety
/// The current M is a `C`. The result is not used after a switch.
#[inline(always)]
pub(super) unsafe fn carrier<C: Carrier>(locals: &Locals) -> &C {
    // SAFETY: the caller's.
    unsafe { NonNull::from(locals.m().expect("a goroutine has an M")).cast().as_ref() }
}

/// Ends the running goroutine's run, short of its end.
///
/// # Safety
/// That of `gopark`.
#[inline(always)]
pub(super) unsafe fn suspend<C: Carrier>(locals: &Locals, running: &Running) -> (Left, C::P) {
    // SAFETY: a running goroutine holds its own `Runnable`.
    let (m, g) = unsafe {
        (carrier::<C>(locals), Runnable::from_ptr(running.goroutine().expect("the caller is one")))
    };
    m.before_park(&g);
    g.note_park(locals.take_reason(), m.base().core().coarse_now());
    let yielded = running.take_yielded();
    let p = m.end_run(yielded);
    (if yielded { Left::Yielded(g) } else { Left::Parked(g) }, p)
}

/// Suspends the running goroutine until it is woken, or for one turn if it has woken itself.
///
/// # Safety
/// The caller is a goroutine's own code, in one of a goroutine's modes, on a `C`. `running` is its current one.
pub(crate) unsafe fn gopark<C: Carrier>(running: &Running) {
    let locals = Locals::get();
    // SAFETY: the caller's. A running goroutine is alive until it ends.
    let (m, routine, (left, mut p)) = unsafe {
        let g = running.goroutine().expect("the caller is one");
        (carrier::<C>(locals), Routine::at(g), suspend::<C>(locals, running))
    };
    let next = m.next(&mut p);
    let to = route(m, routine.has_own_thread_locals(), next.as_ref());
    let message = Transfer { m: m.into(), p, left, next };
    // SAFETY: `route` gives a context that we may resume, and ours is ours by rule 1.
    unsafe {
        if !routine.has_own_thread_locals() {
            return park_with_luggage(routine.context(), to, message);
        }
        let _held_while_running = arrive(transfer(routine.context(), to, message), locals);
    }
}

/// `gopark` for a goroutine in a C call, which may be its allocator's. All that might allocate is done on the
/// thread-locals of the M.
///
/// # Safety
/// That of `gopark`, and the M has a host.
unsafe fn gopark_in_call<C: Carrier>() {
    let (locals, running) = (Locals::get(), Running::get());
    let host = |m: &C| m.base().host().expect("its M runs goroutines with thread-locals of their own");
    // SAFETY: the steps of `gopark` and `arrive`, of which none parks.
    unsafe {
        let (m, routine) =
            (carrier::<C>(locals), Routine::at(running.goroutine().expect("the caller is one")));
        let (to, message) = host(m).run(|| {
            let (left, mut p) = suspend::<C>(locals, running);
            let next = m.next(&mut p);
            (route(m, true, next.as_ref()), Transfer { m: m.into(), p, left, next })
        });
        let Transfer { m, mut p, left, next } = transfer(routine.context(), to, message);
        let (m, g) = (m.as_ref(), next.expect("the goroutine that was switched to"));
        locals.update_m(m);
        host(m).run(|| {
            commit(m, left, &mut p);
            m.start_run(p, &g, C::GOROUTINE);
        });
    }
    locals.renew_budget();
}

/// The end of `gopark` for a goroutine that runs on its M's thread-locals.
///
/// # Safety
/// That of `transfer`.
#[inline(never)]
unsafe fn park_with_luggage<C: Carrier>(save: *mut Context, to: Context, message: Transfer<C>) {
    let ours = Luggage::new();
    ours.swap();
    // SAFETY: the caller's.
    let _held_while_running = arrive(unsafe { transfer(save, to, message) }, Locals::get());
    ours.swap();
}

/// The base of every goroutine's stack. While one new goroutine follows another, they run right here,
/// with no switch at all.
unsafe extern "C" fn entry<C: Carrier>(message: *mut ()) -> ! {
    // SAFETY: `transfer` sent it.
    let mut g = arrive(unsafe { message.cast::<Transfer<C>>().read() }, Locals::get());
    loop {
        let custom = Routine::of(&g).and_then(Routine::custom);
        let sealed = custom.is_some_and(|custom| custom.options().last_on_its_thread_locals);
        let stack = run_to_end(g, |g| Routine::of(g).expect("a goroutine").finish(g));
        let locals = Locals::get();
        // SAFETY: the contract of `Carrier`.
        let m = unsafe { carrier::<C>(locals) };
        let mut p = m.end_run(false);
        match m.next(&mut p) {
            Some(next) if !sealed && stack.spec() == DEFAULT_STACK && can_start_here(&next) => {
                Routine::of(&next).expect("a goroutine").start_on(&next, stack);
                m.start_run(p, &next, C::GOROUTINE);
                locals.renew_budget();
                g = next;
            }
            next => {
                let own_thread_locals = stack.spec().own_thread_locals;
                let to = route(m, own_thread_locals, next.as_ref());
                let left = if sealed { Left::Sealed(stack) } else { Left::Dead(stack) };
                let message = Transfer { m: m.into(), p, left, next };
                let mut nowhere = Context::EMPTY;
                // SAFETY: `route` gives a context that we may resume. The block's destructors will run
                // on another thread, so it must not keep this M.
                unsafe {
                    if own_thread_locals {
                        locals.set_m::<C>(None);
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
    let plain = |routine: &Routine| !routine.has_started() && routine.custom().is_none();
    g.header().kind() == Kind::Goroutine && Routine::of(g).is_some_and(plain) && g.begin() == Begin::Run
}

/// Calls the goroutine's closure, then `finish`, and completes its G.
#[inline(always)]
pub(super) fn run_to_end<T>(g: Runnable, finish: impl FnOnce(&Runnable) -> T) -> T {
    // SAFETY: this is its stack, and it ends below.
    unsafe { Running::get().start_goroutine(&g) };
    Locals::get().reset_mode(Mode::Goroutine);
    let ended = g.poll_body().is_ready();
    debug_assert!(ended, "a closure ends in one poll");

    let (locals, finished) = (Locals::get(), finish(&g));
    // A complete G cannot park, so whatever its output's destructor waits for blocks the thread.
    locals.reset_mode(Mode::Thread);
    Running::get().end_goroutine(g);
    locals.leave_all();
    finished
}
