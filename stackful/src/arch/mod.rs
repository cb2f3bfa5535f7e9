//! Everything that is written in assembly. Each architecture supplies the same items.
//!
//! A suspended stack is described by its stack pointer alone, which points at a [`Frame`]. The switch is
//! inlined and declares every other register clobbered, so the compiler saves only what is live. It jumps,
//! and neither calls nor returns: goroutines tend to park through the same functions, so the return
//! predictor's entries from the stack that was left are mostly right for the one that is entered.

/// Defines a function that is declared below. Naked functions would do, from Rust 1.88.
macro_rules! function {
    ($name:path, $($line:literal,)*) => {
        #[cfg(target_vendor = "apple")]
        function!(@ $name, ".private_extern {0}", $($line,)*);
        #[cfg(not(target_vendor = "apple"))]
        function!(@ $name, ".hidden {0}", ".type {0}, %function", $($line,)* ".size {0}, . - {0}",);
    };
    (@ $name:path, $($line:literal,)*) => {
        std::arch::global_asm!(
            ".text", ".p2align 4", ".globl {0}", "{0}:", ".cfi_startproc", $($line,)* ".cfi_endproc",
            sym $name,
        );
    };
}

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod imp;

pub(crate) use imp::*;

unsafe extern "C" {
    #[link_name = "gmp_stackful_stack_base"]
    fn stack_base() -> !;

    /// Calls `f(argument)` on this stack, but tells unwinders that the caller is whoever left `parked`.
    #[link_name = "gmp_stackful_call_as_if_from"]
    pub(crate) fn call_as_if_from(argument: *mut (), f: unsafe extern "C" fn(*mut ()), parked: *const Frame);
}

/// Where a new stack first resumes. The symbol is hidden, so code that is inlined elsewhere must not name it.
pub(crate) static STACK_BASE: unsafe extern "C" fn() -> ! = stack_base;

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
