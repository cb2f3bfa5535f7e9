//! What a goroutine's G has beyond a future's: a stack, and where it was left.

use super::sleepers::relay;
use crate::context::WaitReason;
use crate::task::{Extra, GRef, Header, Home, Kind, Runnable};
use gmp_stackful::{Context, Label, Stack, StackSpec, can_switch, thread_local_blocks};
use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

/// The stack that `go` gives a goroutine.
pub(super) const DEFAULT_STACK: StackSpec = StackSpec { size: 1 << 20, own_thread_locals: true };

/// How to start a goroutine.
#[derive(Clone, Debug)]
pub struct GoOptions {
    /// Shown in dumps, traces and the message for a stack overflow.
    pub name: Option<Box<str>>,
    /// In bytes.
    pub stack_size: usize,
    /// Run on an M of its own.
    pub lock_os_thread: bool,
    /// Never reuse or drop its thread-locals, because its output may share state with them.
    pub last_on_its_thread_locals: bool,
    share_thread_locals: bool,
}

impl Default for GoOptions {
    fn default() -> GoOptions {
        GoOptions {
            name: None,
            stack_size: DEFAULT_STACK.size,
            lock_os_thread: false,
            last_on_its_thread_locals: false,
            share_thread_locals: false,
        }
    }
}

impl GoOptions {
    /// Use the thread-locals of whichever M runs the goroutine.
    ///
    /// # Safety
    /// That of `gmp::GoBuilder::share_thread_locals`.
    pub unsafe fn share_thread_locals(&mut self) {
        self.share_thread_locals = true;
    }

    /// Without thread-local blocks, the only sound way to run a goroutine is on a thread of its own.
    pub(crate) fn kind(&self) -> Kind {
        let may_move = if self.share_thread_locals { can_switch() } else { thread_local_blocks().is_ok() };
        if may_move && !self.lock_os_thread { Kind::Goroutine } else { Kind::Locked }
    }

    fn stack(&self) -> StackSpec {
        let own_thread_locals = self.kind() == Kind::Goroutine && !self.share_thread_locals;
        StackSpec { size: self.stack_size, own_thread_locals }
    }
}

/// What only a goroutine from a builder pays for.
pub(crate) struct Custom {
    options: GoOptions,
    /// The id and the mailbox of a locked goroutine's thread, from its first run on.
    thread: OnceLock<(u64, Arc<dyn Home>)>,
}

impl Custom {
    /// That of `g`, if it has one. It never changes, so any reference may read it.
    pub(crate) fn of(g: &GRef) -> Option<&Custom> {
        // SAFETY: the kind says that it is a goroutine.
        g.header().kind().is_goroutine().then(|| unsafe { Routine::at(g.as_ptr()) })?.custom()
    }

    pub(crate) fn options(&self) -> &GoOptions {
        &self.options
    }

    pub(crate) fn tie_to(&self, m: u64, thread: Arc<dyn Home>) {
        self.thread.get_or_init(|| (m, thread));
    }

    /// The id of the M that it is tied to.
    pub(crate) fn locked_m(&self) -> Option<u64> {
        self.thread.get().map(|&(m, _)| m)
    }
}

/// Follows the header. All but `custom` is guarded by rule 1, so a reference comes from a `Runnable`.
pub(crate) struct Routine {
    context: UnsafeCell<Context>,
    /// Where the goroutine was left that the netpoller or a timer has queued just behind this one, if any. Among
    /// thousands, its stack is in no cache, and can be fetched while this one runs.
    follower: Cell<Context>,
    /// None before the first run, unless a builder reserved it, and after the last.
    stack: Cell<Option<Stack>>,
    custom: Option<Box<Custom>>,
    started: Cell<bool>,
    own_thread_locals: bool,
}

pub(super) const CONTEXT_OFFSET: usize = std::mem::offset_of!(Routine, context);

impl Routine {
    #[inline]
    pub(crate) fn new() -> Routine {
        let (context, follower, stack) = (Context::EMPTY.into(), Context::EMPTY.into(), None.into());
        Routine { context, follower, stack, custom: None, started: false.into(), own_thread_locals: true }
    }

    /// Reserves its stack, unless it will run on its thread's.
    pub(crate) fn with(options: GoOptions) -> std::io::Result<Routine> {
        let spec = options.stack();
        spec.class()?;
        Ok(Routine {
            own_thread_locals: spec.own_thread_locals,
            stack: can_switch().then(|| Stack::new(spec)).transpose()?.into(),
            custom: Some(Box::new(Custom { options, thread: OnceLock::new() })),
            ..Routine::new()
        })
    }

    /// # Safety
    /// `g` is a goroutine, and is alive for `'a`. The caller has its `Runnable`, or reads only what never changes.
    #[inline]
    pub(super) unsafe fn at<'a>(g: NonNull<Header>) -> &'a Routine {
        const { assert!(size_of::<Header>() % align_of::<Routine>() == 0) };
        // SAFETY: `Body::create` put it right after the header.
        unsafe { g.add(1).cast().as_ref() }
    }

    #[inline]
    pub(crate) fn of(g: &Runnable) -> Option<&Routine> {
        // SAFETY: the kind says that it is a goroutine.
        g.header().kind().is_goroutine().then(|| unsafe { Routine::at(g.as_ptr()) })
    }

    #[inline]
    pub(crate) fn custom(&self) -> Option<&Custom> {
        self.custom.as_deref()
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.custom()?.options.name.as_deref()
    }

    #[inline]
    pub(crate) fn has_started(&self) -> bool {
        self.started.get()
    }

    #[inline]
    pub(super) fn has_own_thread_locals(&self) -> bool {
        self.own_thread_locals
    }

    /// Where it was left, once it has parked.
    #[inline]
    pub(super) fn context(&self) -> *mut Context {
        self.context.get()
    }

    /// Notes that `next` is about to be queued behind `g`.
    #[inline]
    pub(crate) fn line_up(g: &Runnable, next: &Runnable) {
        if let Some((routine, next)) = Routine::of(g).zip(Routine::of(next)) {
            // SAFETY: rule 1.
            routine.follower.set(unsafe { *next.context() });
        }
    }

    #[inline]
    pub(super) fn prefetch_follower(&self) {
        if !self.follower.get().is_empty() {
            self.follower.replace(Context::EMPTY).prefetch();
        }
    }

    /// The stack that a builder has reserved, before the first run.
    #[inline]
    pub(super) fn take_stack(&self) -> Option<Stack> {
        self.stack.take()
    }

    /// Makes `stack` that of `g`, whose routine this is.
    #[inline]
    pub(super) fn start_on(&self, g: &Runnable, stack: Stack) {
        let (header, name) = (g.header(), self.name().map(NonNull::from));
        // SAFETY: `finish` takes the name off before the G can be freed.
        unsafe { stack.set_label(Label { id: header.id().get(), name, site: header.site() }) };
        stack.set_owner(g.as_ptr().addr().get());
        self.started.set(true);
        self.stack.set(Some(stack));
    }

    pub(super) fn start_in_place(&self) {
        self.started.set(true);
    }

    /// Takes back what `start_on` was given.
    #[inline]
    pub(super) fn finish(&self, g: &Runnable) -> Stack {
        let (header, stack) = (g.header(), self.stack.take().expect("it has been running"));
        if self.custom.is_some() {
            // SAFETY: this label borrows nothing.
            unsafe { stack.set_label(Label { id: header.id().get(), name: None, site: header.site() }) };
        }
        stack
    }

    /// For a locked goroutine that has been woken.
    pub(crate) fn return_to_its_thread(g: Runnable) {
        let thread = Routine::of(&g).and_then(|routine| routine.custom()?.thread.get());
        thread.expect("a goroutine that has parked has a thread").1.clone().inject(g);
    }
}

impl Extra for Routine {
    /// Frames are never unwound, so a stack that has any is never reused.
    fn before_failure(&self, g: &Runnable) {
        let stack = self.stack.take();
        if self.has_started() {
            // Its frames borrow its waker, and may have lent that to a thread.
            std::mem::forget(g.reference());
            stack.into_iter().for_each(Stack::abandon);
            if matches!(
                WaitReason::from_code(g.header().last_reason()),
                WaitReason::Futex | WaitReason::TimedFutex
            ) {
                // It may have had a wake, which its lock counts on it to pass on.
                relay::wake_everyone();
            }
        }
    }
}

/// The return addresses of a parked goroutine. A wake that comes meanwhile takes effect afterwards.
pub(crate) fn parked_stack(g: &GRef) -> Vec<usize> {
    let Some(g) = g.header().kind().is_goroutine().then(|| g.borrow_if_waiting()).flatten() else {
        return Vec::new();
    };
    let routine = Routine::of(&g).expect("a goroutine");
    let stack = routine.stack.take();
    // SAFETY: nobody resumes a G whose `Runnable` we hold.
    let frames = stack.as_ref().map(|stack| unsafe { stack.backtrace(&*routine.context()) });
    routine.stack.set(stack);
    g.park().into_iter().for_each(Runnable::send_home);
    frames.unwrap_or_default()
}
