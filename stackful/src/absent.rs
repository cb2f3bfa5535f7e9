//! The same interface, for targets without a switch. No `Stack` can be made, so no context can be entered.
#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "each item is documented where it does something"
)]

use std::io;
use std::time::{Duration, Instant};

use crate::{Label, StackSpec};

const WHY: &str = "gmp switches stacks only on Linux and macOS, on x86-64 and aarch64";

pub fn can_switch() -> bool {
    false
}

pub fn thread_local_blocks() -> Result<(), &'static str> {
    Err(WHY)
}

#[derive(Debug)]
pub struct Stack(StackSpec);

impl Stack {
    pub fn new(_: StackSpec) -> io::Result<Stack> {
        Err(io::Error::new(io::ErrorKind::Unsupported, WHY))
    }

    pub fn spec(&self) -> StackSpec {
        self.0
    }

    pub unsafe fn set_label(&self, _: Label) {}

    pub fn prepare(&mut self, _: unsafe extern "C" fn(*mut ()) -> !) -> Context {
        Context::EMPTY
    }

    pub fn set_owner(&self, _owner: usize) {}

    pub fn abandon(self) {}

    pub unsafe fn backtrace(&self, _: &Context) -> Vec<usize> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Context(());

impl Context {
    /// Calls `f`.
    ///
    /// # Safety
    /// None here.
    pub unsafe fn lend_thread_locals(self, f: &mut dyn FnMut()) {
        f();
    }

    pub const EMPTY: Context = Context(());

    pub fn is_empty(self) -> bool {
        true
    }

    pub fn prefetch(self) {}

    #[must_use]
    pub fn with_current_thread_locals(self) -> Context {
        self
    }
}

pub unsafe fn switch(_: *mut Context, _: Context, _: *mut ()) -> *mut () {
    unreachable!("{WHY}")
}

pub struct ThreadGuard(());

pub fn enter_thread() -> ThreadGuard {
    ThreadGuard(())
}

pub fn next_retirement(_: Duration) -> Option<Instant> {
    None
}

pub fn retire_idle(_: Duration) {}
