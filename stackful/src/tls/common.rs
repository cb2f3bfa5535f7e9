//! What blocks have in common under every C library.

use std::hint::black_box;
use std::io;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::arch::thread_pointer;

pub(super) const NO_MEMORY: &str = "there is no memory for the self-test of thread-local blocks";
pub(super) const FAILED_SELF_TEST: &str = "a thread-local block failed its self-test";

pub(super) fn check_processor() -> Result<(), &'static str> {
    if !thread_pointer::is_writable() {
        Err("the kernel does not let programs set the thread pointer (FSGSBASE, Linux 5.9)")
    } else if crate::arch::has_shadow_stack() {
        Err("the processor's shadow stack is on")
    } else {
        Ok(())
    }
}

/// Recursive mutexes know their owner by its tid, so each block needs one. They lie above the kernel's
/// limit of 2^22 and below the 2^30 that a futex holds. Each shared library that contains this crate takes
/// the range that goes with its TLS module id.
pub(super) struct Tids {
    next: AtomicI32,
    end: i32,
}

const TID_RANGE: i32 = 1 << 23;
const TID_LIMIT: i32 = 1 << 30;

pub(super) fn is_block_tid(tid: i32) -> bool {
    tid >= TID_RANGE
}

impl Tids {
    pub(super) fn of_module(module: usize) -> Result<Tids, &'static str> {
        i32::try_from(module)
            .ok()
            .and_then(|module| module.checked_mul(TID_RANGE))
            .filter(|tid| (TID_RANGE..TID_LIMIT).contains(tid))
            .map(|first| Tids { next: first.into(), end: first + TID_RANGE })
            .ok_or("too many libraries with thread-locals were loaded before this one")
    }

    /// Zero when there are none left, which [`Tids::check`] refuses.
    pub(super) fn next(&self) -> i32 {
        self.next.fetch_update(Relaxed, Relaxed, |tid| (tid < self.end).then_some(tid + 1)).unwrap_or(0)
    }

    pub(super) fn check(tid: i32) -> io::Result<()> {
        let message = "the limit of 8,388,608 thread-local blocks is reached";
        if tid == 0 { Err(io::Error::new(io::ErrorKind::OutOfMemory, message)) } else { Ok(()) }
    }
}

/// Calls `f` on this stack, with other thread-locals. If it panics, the process aborts.
///
/// # Safety
/// `pointer` is a started block's or a thread's, and no other thread runs on it.
#[inline(never)]
pub(crate) unsafe fn run_on(pointer: *mut u8, mut f: &mut dyn FnMut()) {
    #[inline(never)]
    extern "C" fn call(f: &mut &mut dyn FnMut()) {
        f();
    }
    // Behind a call that is not inlined, `f` cannot share a thread-local's address with the code around it.
    let call = black_box(call as extern "C" fn(&mut &mut dyn FnMut()));
    let own = thread_pointer::get();
    // SAFETY: the caller's. This function uses no thread-local.
    unsafe {
        thread_pointer::set(pointer);
        call(&mut f);
        thread_pointer::set(own);
    }
}

/// Defines `fn linked(name)`, which is to a static program what `dlsym` is to a dynamic one, for the names given.
/// Each is a weak reference, so a C library that lacks one still links.
#[cfg(any(target_env = "musl", target_feature = "crt-static"))]
macro_rules! linked {
    ($($name:literal),* $(,)?) => {
        std::arch::global_asm!(
            ".pushsection .data.rel.ro.gmp_stackful_linked, \"aw\"",
            ".p2align 3",
            ".globl gmp_stackful_linked",
            ".hidden gmp_stackful_linked",
            "gmp_stackful_linked:",
            $(concat!(".weak ", $name), concat!(".quad ", $name),)*
            ".popsection",
        );

        fn linked(name: &std::ffi::CStr) -> Option<*mut std::ffi::c_void> {
            const NAMES: &[&str] = &[$($name),*];
            unsafe extern "C" {
                static gmp_stackful_linked: [*mut std::ffi::c_void; NAMES.len()];
            }
            let index = NAMES.iter().position(|known| known.as_bytes() == name.to_bytes())?;
            // SAFETY: the table has a word for each name, and does not change once the program runs.
            Some(unsafe { gmp_stackful_linked[index] }).filter(|address| !address.is_null())
        }
    };
}
#[cfg(any(target_env = "musl", target_feature = "crt-static"))]
pub(super) use linked;
