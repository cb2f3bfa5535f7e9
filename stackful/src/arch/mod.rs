//! Everything that is written in assembly. Each architecture supplies the same items.
//!
//! A suspended stack is described by its stack pointer alone, which points at a [`Frame`]. The switch is
//! inlined and declares every other register clobbered, so the compiler saves only what is live. It jumps,
//! and neither calls nor returns: goroutines tend to park through the same functions, so the return
//! predictor's entries from the stack that was left are mostly right for the one that is entered.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod imp;

pub(crate) use imp::*;

/// What the switch leaves on top of a suspended stack.
#[repr(C)]
pub(crate) struct Frame {
    /// Where to continue.
    pub(crate) resume: usize,
    /// `rbx` or `x19`, which LLVM reserves and inline assembly may not clobber.
    pub(crate) reserved: usize,
    pub(crate) frame_pointer: usize,
}

/// The room that a [`Frame`] takes. aarch64 keeps its stack pointer aligned at all times.
pub(crate) const FRAME_SIZE: usize = if cfg!(target_arch = "aarch64") { 32 } else { 24 };
