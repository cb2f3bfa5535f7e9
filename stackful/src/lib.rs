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
//! let _thread = enter_thread();
//! let mut stack = Stack::new(StackSpec { size: 1 << 20, own_thread_locals: false })?;
//! let start = stack.prepare(entry).with_current_thread_locals();
//! let mut call = Call { caller: Context::EMPTY, answer: 0 };
//! unsafe { switch(&raw mut call.caller, start, (&raw mut call).cast()) };
//! assert_eq!(call.answer, 42);
//! # Ok::<(), std::io::Error>(())
//! ```

#[cfg(not(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64"
)))]
compile_error!(
    "gmp runs on Linux and macOS, on x86-64 and aarch64. It does not support Windows, other systems or other architectures."
);

// Each item is gated, or on Windows a hundred errors would bury that one.
#[cfg(unix)]
mod arch;
#[cfg(unix)]
mod backtrace;
#[cfg(unix)]
mod context;
#[cfg(unix)]
mod fork;
#[cfg(unix)]
mod memory;
#[cfg(unix)]
mod overflow;
#[cfg(unix)]
mod pool;
#[cfg(unix)]
mod portable;
#[cfg(unix)]
mod roster;
#[cfg(unix)]
mod stack;
#[cfg(unix)]
mod thread;
#[cfg(unix)]
mod tls;

#[cfg(unix)]
pub use {
    context::{Context, switch},
    pool::{Stats, next_retirement, retire_idle, stats},
    portable::force_portable,
    stack::{Label, Stack, StackSpec},
    thread::{ThreadGuard, enter_thread},
    tls::thread_local_blocks,
};
