use std::arch::asm;

use super::Frame;

/// Pushes a [`Frame`], stores its address in `*save`, and continues from the frame `to`.
///
/// # Safety
/// As for [`crate::switch`].
#[inline(always)]
pub(crate) unsafe fn switch_stack(save: *mut *mut Frame, to: *mut Frame, mut message: *mut ()) -> *mut () {
    // SAFETY: whoever resumes us arrives at `2:` with our stack pointer, just past `resume`. We restore
    // rbx and rbp there, and all other registers are outputs.
    unsafe {
        asm!(
            "lea rax, [rip + 2f]",
            "push rbp",
            "push rbx",
            "push rax",
            "mov [rsi], rsp",
            "lea rsp, [rdx + 8]",
            "jmp qword ptr [rdx]",
            "2:",
            "pop rbx",
            "pop rbp",
            inout("rdi") message,
            in("rsi") save,
            in("rdx") to,
            lateout("r12") _, lateout("r13") _, lateout("r14") _, lateout("r15") _,
            clobber_abi("sysv64"),
        );
    }
    message
}

// The frame holds the entry function in `reserved`, and the message is in rdi. Unwinders stop at the undefined
// return address, and profilers at the null frame pointer.
function!(super::stack_base, ".cfi_undefined rip", "pop rbx", "pop rbp", "call rbx", "ud2",);

function!(
    super::call_as_if_from,
    "push rbx",
    ".cfi_def_cfa_offset 16",
    "mov rbx, rdx",
    ".cfi_def_cfa rbx, 24",
    ".cfi_offset rip, -24",
    ".cfi_offset rbx, -16",
    ".cfi_offset rbp, -8",
    "call rsi",
    "pop rbx",
    ".cfi_def_cfa rsp, 8",
    ".cfi_offset rip, -8",
    ".cfi_same_value rbx",
    ".cfi_same_value rbp",
    "ret",
);

/// Whether the processor checks returns against a shadow stack, which the switch does not swap.
pub(crate) fn has_shadow_stack() -> bool {
    let mut pointer = 0usize;
    // SAFETY: without a shadow stack, and on older processors, this is a no-op.
    unsafe { asm!("rdsspq {}", inout(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer != 0
}

#[cfg(blocks)]
pub(crate) mod thread_pointer {
    use super::asm;

    /// Where the ABI puts the pointer to the dynamic thread vector.
    #[cfg(target_env = "gnu")]
    pub(crate) const DTV_OFFSET: isize = 8;

    pub(crate) fn is_writable() -> bool {
        const HWCAP2_FSGSBASE: u64 = 1 << 1;
        // SAFETY: no preconditions.
        unsafe { libc::getauxval(libc::AT_HWCAP2) & HWCAP2_FSGSBASE != 0 }
    }

    /// The bytes that a block takes below and above its thread pointer. Here the descriptor is above, and
    /// glibc counts it as part of static TLS.
    #[cfg(target_env = "gnu")]
    pub(crate) fn extent(static_tls: usize, descriptor: usize) -> (usize, usize) {
        (static_tls - descriptor, descriptor)
    }

    #[inline(always)]
    pub(crate) fn get() -> *mut u8 {
        let pointer;
        // SAFETY: the ABI keeps the thread pointer in the word that it points at. That load is much
        // cheaper than `rdfsbase`.
        unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
        pointer
    }

    /// # Safety
    /// [`is_writable`] holds, and no other thread runs on `pointer`. The calling function must not use
    /// thread-locals until the old pointer is back: the compiler may have computed their addresses already.
    #[inline(always)]
    pub(crate) unsafe fn set(pointer: *mut u8) {
        // SAFETY: the caller's.
        unsafe { asm!("wrfsbase {}", in(reg) pointer, options(nostack, preserves_flags)) };
    }
}
