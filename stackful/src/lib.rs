//! Stacks, the context switch and thread-local blocks for gmp's goroutines.
//!
//! This crate knows no scheduler. It hands out guarded [`Stack`]s and [`switch`]es between them. A stack
//! may carry a *block*: a thread descriptor and thread-local storage of its own. The switch swaps the
//! thread pointer along with the stack pointer, so code on such a stack keeps its thread-locals when it
//! moves to another thread.
//!
//! Stacks are slots cut from large mappings, which are never unmapped:
//!
//! ```text
//! high  +---------------------------+
//!       | header: size, label       |  these share two pages with the first frames,
//!       | block, if there is one    |  which is all that a shallow goroutine touches
//!       +---------------------------+  <- the stack's base
//!       | frames, growing down      |
//!       :                           :
//!       +---------------------------+
//!       | guard                     |
//! low   +---------------------------+  <- the top of the next slot
//! ```
//!
//! A slot is *in use* while a `Stack` names it, then *pooled* with its pages and thread-local values
//! intact, and *retired* by [`retire_idle`], which is to a block what exit is to a thread.
//!
//! There are two locks, the pool's and the one for linking blocks. Only `fork` holds both, in that order.
//!
//! All that is for Linux and macOS, on x86-64 and aarch64. Elsewhere [`can_switch`] is false, and there are no stacks.
//!
//! ```
//! use gmp_stackful::{Context, Stack, StackSpec, enter_thread, switch};
//!
//! struct Call { caller: Context, answer: u32 }
//!
//! unsafe extern "C" fn entry(message: *mut ()) -> ! {
//!     let call = message.cast::<Call>();
//!     let mut finished = Context::EMPTY;
//!     unsafe {
//!         (*call).answer = 42;
//!         switch(&raw mut finished, (*call).caller, message);
//!     }
//!     unreachable!()
//! }
//!
//! # if !gmp_stackful::can_switch() { return Ok(()) }
//! let _thread = enter_thread();
//! let mut stack = Stack::new(StackSpec { size: 1 << 20, own_thread_locals: false })?;
//! let start = stack.prepare(entry).with_current_thread_locals();
//! let mut call = Call { caller: Context::EMPTY, answer: 0 };
//! unsafe { switch(&raw mut call.caller, start, (&raw mut call).cast()) };
//! assert_eq!(call.answer, 42);
//! # Ok::<(), std::io::Error>(())
//! ```

#[cfg(not(switches))]
mod absent;
#[cfg(switches)]
mod arch;
#[cfg(switches)]
mod backtrace;
#[cfg(switches)]
mod context;
#[cfg(switches)]
mod fork;
mod locator;
#[cfg(switches)]
mod overflow;
#[cfg(switches)]
mod pool;
mod portable;
#[cfg(switches)]
mod roster;
mod spec;
#[cfg(switches)]
mod stack;
#[cfg(switches)]
mod thread;
#[cfg(switches)]
mod tls;

#[cfg(not(switches))]
pub use absent::*;
pub use locator::Locator;
pub use portable::force_portable;
pub use spec::{Label, StackSpec};
#[cfg(switches)]
pub use {
    context::{Context, can_switch, switch},
    pool::{Stats, next_retirement, retire_idle, stats},
    stack::Stack,
    thread::{ThreadGuard, enter_thread},
    tls::thread_local_blocks,
};
