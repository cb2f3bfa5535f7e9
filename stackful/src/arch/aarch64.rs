use std::arch::asm;

use super::Frame;

/// Pushes a [`Frame`], stores its address in `*save`, and continues from the frame `to`.
///
/// # Safety
/// As for [`crate::switch`].
#[inline(always)]
pub(crate) unsafe fn switch_stack(save: *mut *mut Frame, to: *mut Frame, mut message: *mut ()) -> *mut () {
    // SAFETY: whoever resumes us arrives at `2:` having popped our frame into x19 and x29. All other
    // registers are outputs.
    unsafe {
        asm!(
            "adr x3, 2f",
            "stp x3, x19, [sp, #-32]!",
            "str x29, [sp, #16]",
            "mov x3, sp",
            "str x3, [x1]",
            "ldp x3, x19, [x2]",
            "ldr x29, [x2, #16]",
            "add sp, x2, #32",
            "br x3",
            "2:",
            "hint #36", // bti j
            inout("x0") message,
            in("x1") save,
            in("x2") to,
            lateout("x20") _, lateout("x21") _, lateout("x22") _, lateout("x23") _, lateout("x24") _,
            lateout("x25") _, lateout("x26") _, lateout("x27") _, lateout("x28") _,
            clobber_abi("C"),
        );
    }
    message
}

// The entry function is in x19 and the message in x0. Unwinders stop
// at the undefined return address, and profilers at the null frame pointer.
function!(
    super::stack_base,
    ".cfi_undefined x30",
    "hint #36", // bti j
    "blr x19",
    "brk #1",
);

function!(
    super::call_as_if_from,
    "stp x19, x30, [sp, #-16]!",
    ".cfi_def_cfa_offset 16",
    "mov x19, x2",
    ".cfi_def_cfa x19, 32",
    ".cfi_offset x30, -32",
    ".cfi_offset x19, -24",
    ".cfi_offset x29, -16",
    "blr x1",
    "ldp x19, x30, [sp], #16",
    ".cfi_def_cfa sp, 0",
    ".cfi_same_value x30",
    ".cfi_same_value x19",
    ".cfi_same_value x29",
    "ret",
);

/// Whether the processor checks returns against a guarded control stack, which the switch does not swap.
pub(crate) fn has_shadow_stack() -> bool {
    let mut disabled = 1usize;
    // SAFETY: `chkfeat x16` clears bit 0 if the feature is on, and is a no-op on older processors.
    unsafe { asm!("hint #40", inout("x16") disabled, options(nomem, nostack, preserves_flags)) };
    disabled == 0
}

#[cfg(blocks)]
pub(crate) mod thread_pointer {
    use super::asm;

    /// Where the ABI puts the pointer to the dynamic thread vector.
    #[cfg(target_env = "gnu")]
    pub(crate) const DTV_OFFSET: isize = 0;

    pub(crate) fn is_writable() -> bool {
        true
    }

    /// The bytes that a block takes below and above its thread pointer. Here the descriptor is below.
    #[cfg(target_env = "gnu")]
    pub(crate) fn extent(static_tls: usize, descriptor: usize) -> (usize, usize) {
        (descriptor, static_tls)
    }

    #[inline(always)]
    pub(crate) fn get() -> *mut u8 {
        let pointer;
        // SAFETY: reads a register that user code owns.
        unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
        pointer
    }

    /// # Safety
    /// No other thread runs on `pointer`. The calling function must not use thread-locals until the old
    /// pointer is back: the compiler may have computed their addresses already.
    #[inline(always)]
    pub(crate) unsafe fn set(pointer: *mut u8) {
        // SAFETY: the caller's.
        unsafe { asm!("msr tpidr_el0, {}", in(reg) pointer, options(nostack, preserves_flags)) };
    }
}
