//! What a goroutine's G has beyond a future's: a stack, and where it was left.

use super::{GRef, Header, Kind, Runnable};
use crate::m::{M, Order};
use gmp_stackful::{Context, Stack, StackSpec};
use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

/// The stack that `go` gives a goroutine.
pub(crate) const DEFAULT_STACK: StackSpec = StackSpec { size: 1 << 20, own_thread_locals: true };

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
        crate::local::Local::expect_sharing();
        self.share_thread_locals = true;
    }

    /// Without thread-local blocks, the only sound way to run a goroutine is on a thread of its own.
    pub(crate) fn kind(&self) -> Kind {
        let may_move = self.share_thread_locals || gmp_stackful::thread_local_blocks().is_ok();
        if may_move && !self.lock_os_thread { Kind::Goroutine } else { Kind::Locked }
    }

    pub(crate) fn stack(&self) -> StackSpec {
        let own_thread_locals = self.kind() == Kind::Goroutine && !self.share_thread_locals;
        StackSpec { size: self.stack_size, own_thread_locals }
    }
}

/// What only a goroutine from a builder pays for.
pub(crate) struct Custom {
    pub(crate) options: GoOptions,
    /// The M of a locked goroutine, from its first run on.
    pub(crate) m: OnceLock<Arc<M>>,
}

/// Follows the header. All but `custom` is guarded by rule 1.
pub(crate) struct Routine {
    pub(crate) context: UnsafeCell<Context>,
    /// None before the first run, unless a builder reserved it, and after the last.
    pub(crate) stack: UnsafeCell<Option<Stack>>,
    pub(crate) custom: Option<Box<Custom>>,
    pub(crate) started: Cell<bool>,
    pub(crate) own_thread_locals: bool,
}

impl Routine {
    #[inline]
    pub(crate) fn new() -> Routine {
        let (context, stack) = (Context::EMPTY.into(), None.into());
        Routine { context, stack, custom: None, started: false.into(), own_thread_locals: true }
    }

    pub(crate) fn with(options: GoOptions, stack: Stack) -> Routine {
        Routine {
            own_thread_locals: stack.spec().own_thread_locals,
            stack: Some(stack).into(),
            custom: Some(Box::new(Custom { options, m: OnceLock::new() })),
            ..Routine::new()
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.custom.as_ref()?.options.name.as_deref()
    }

    /// # Safety
    /// `g` is a goroutine, and is alive for `'a`.
    #[inline]
    pub(crate) unsafe fn of<'a>(g: NonNull<Header>) -> &'a Routine {
        const { assert!(size_of::<Header>().is_multiple_of(align_of::<Routine>())) };
        // SAFETY: `Body::create` put it right after the header.
        unsafe { g.add(1).cast().as_ref() }
    }
}

impl GRef {
    pub(crate) fn custom(&self) -> Option<&Custom> {
        // SAFETY: the kind says that it is a goroutine. Of its routine we read only what never changes.
        self.header().kind.is_goroutine().then(|| unsafe { Routine::of(self.0) })?.custom.as_deref()
    }

    /// The return addresses of a parked goroutine. A wake that comes meanwhile takes effect afterwards.
    pub(crate) fn parked_stack(&self) -> Vec<usize> {
        if !(self.header().kind.is_goroutine() && self.header().state.borrow_if_waiting()) {
            return Vec::new();
        }
        let g = Runnable(self.0);
        let routine = g.routine().expect("a goroutine");
        // SAFETY: rule 1, and nobody resumes a G whose `Runnable` we hold.
        let stack =
            unsafe { (*routine.stack.get()).as_ref().map(|stack| stack.backtrace(&*routine.context.get())) };
        g.park().into_iter().for_each(Runnable::send_home);
        stack.unwrap_or_default()
    }
}

impl Runnable {
    #[inline]
    pub(crate) fn routine(&self) -> Option<&Routine> {
        // SAFETY: the kind says that it is a goroutine.
        self.header().kind.is_goroutine().then(|| unsafe { Routine::of(self.0) })
    }

    /// Before a goroutine fails. Frames are never unwound, so a stack that has any is never reused.
    pub(super) fn give_up_stack(&self) {
        let Some(routine) = self.routine() else { return };
        // SAFETY: rule 1.
        match unsafe { (*routine.stack.get()).take() } {
            Some(stack) if routine.started.get() => {
                // Its frames borrow its waker, and may have lent that to a thread.
                self.header().state.add_refs(1);
                stack.abandon()
            }
            unused => drop(unused),
        }
    }

    pub(super) fn return_to_locked_m(self) {
        let m = self.routine().and_then(|routine| routine.custom.as_ref()?.m.get());
        m.expect("a goroutine that has parked has an M").clone().post(Order::Locked(self));
    }
}
