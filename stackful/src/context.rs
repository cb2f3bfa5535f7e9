//! A suspended thread or stack, and the switch between two of them.

use std::ptr;

use gmp_sys::cache::{self, LINE};

use crate::arch::{self, Frame};
use crate::tls::thread_pointer;

/// Where a suspended thread or stack continues: its stack pointer and its thread pointer.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Context {
    pub(crate) frame: *mut Frame,
    pub(crate) thread_pointer: *mut u8,
}

// SAFETY: two addresses, which only unsafe functions follow.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    /// A place for [`switch`] to save into. It cannot be switched to.
    pub const EMPTY: Context = Context { frame: ptr::null_mut(), thread_pointer: ptr::null_mut() };

    /// Whether this is [`Context::EMPTY`].
    #[inline]
    pub fn is_empty(self) -> bool {
        self.frame.is_null()
    }

    /// Asks the processor for the memory that a switch to it will touch first: its innermost frames, room for a few
    /// more, and the thread-locals next to its thread pointer. The stack need not exist any more.
    pub fn prefetch(self) {
        cache::prefetch(self.frame.wrapping_byte_sub(8 * LINE).cast::<[u8; 35 * LINE]>());
        cache::prefetch(self.thread_pointer.wrapping_sub(8 * LINE).cast::<[u8; 10 * LINE]>());
    }

    /// Makes the context run on the caller's thread-locals.
    ///
    /// A stack without a block of its own needs this before each resumption.
    #[inline(always)]
    #[must_use]
    pub fn with_current_thread_locals(self) -> Context {
        Context { thread_pointer: thread_pointer::get(), ..self }
    }

    /// Calls `f` on this stack, but on the context's thread-locals. If it panics, the process aborts.
    ///
    /// # Safety
    /// The context has thread-locals, on which no other thread runs meanwhile, and `f` makes no switch.
    #[inline]
    pub unsafe fn lend_thread_locals(self, f: &mut dyn FnMut()) {
        // SAFETY: the caller's.
        unsafe { crate::tls::run_on(self.thread_pointer, f) }
    }
}

/// Whether there can be [`Stack`](crate::Stack)s. The switch does not swap the processor's shadow stack.
pub fn can_switch() -> bool {
    !arch::has_shadow_stack()
}

/// Saves the caller in `*save` and continues `to`, whose own call of `switch` returns `message`.
///
/// Either side may be a thread or a [`Stack`](crate::Stack). The floating-point environment and the signal
/// mask stay with the thread.
///
/// # Safety
/// - `save` is valid for writes, and is read by no other thread until `to` is running.
/// - `to` came from [`Stack::prepare`](crate::Stack::prepare) or was saved by `switch`, has not been
///   continued since, and its stack is still held. A thread's context is continued only on that thread.
/// - No other thread runs on `to`'s thread-locals. If it has none of its own, it was given some by
///   [`Context::with_current_thread_locals`] on this thread, and its code is prepared for them to change.
#[inline(always)]
pub unsafe fn switch(save: *mut Context, to: Context, message: *mut ()) -> *mut () {
    let current = thread_pointer::get();
    debug_assert!(!to.frame.is_null(), "switched to an empty context");
    debug_assert!(to.thread_pointer.is_null() == current.is_null(), "the context has no thread-locals");
    // SAFETY: the caller's. Nothing between the two steps uses a thread-local, and a signal handler that
    // runs there finds a valid stack and a valid block, which need not belong together.
    unsafe {
        (*save).thread_pointer = current;
        if to.thread_pointer != current {
            thread_pointer::set(to.thread_pointer);
        }
        arch::switch_stack(&raw mut (*save).frame, to.frame, message)
    }
}
