//! Finding a thread-local from code that may have changed threads.

#[cfg(blocks)]
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// Finds one thread-local anew each time. The compiler would keep its address across a [`switch`](crate::switch),
/// which is wrong on a stack that has no thread-locals of its own.
#[derive(Default)]
pub struct Locator {
    /// From the thread pointer, once that is known to be the same in every thread. Zero until then.
    #[cfg(blocks)]
    offset: AtomicIsize,
}

impl Locator {
    /// One that has not been used.
    pub const fn new() -> Locator {
        Locator {
            #[cfg(blocks)]
            offset: AtomicIsize::new(0),
        }
    }

    /// What `look_up` would return now. It must give the address of the same thread-local in every call.
    #[inline(always)]
    pub fn find<T>(&self, look_up: impl FnOnce() -> *const T) -> *const T {
        #[cfg(blocks)]
        if let Some(offset) = std::num::NonZero::new(self.offset.load(Relaxed)) {
            return crate::arch::thread_pointer::get().wrapping_offset(offset.get()).cast();
        }
        if cfg!(switches) { self.find_slowly(look_up) } else { look_up() }
    }

    #[cfg_attr(blocks, cold)]
    #[inline(never)]
    fn find_slowly<T>(&self, look_up: impl FnOnce() -> *const T) -> *const T {
        #[cfg(switches)]
        // SAFETY: it is empty. It keeps the compiler from taking this function for one that need not be called again.
        unsafe {
            std::arch::asm!("", options(nostack, preserves_flags, nomem));
        }
        let address = look_up();
        #[cfg(blocks)]
        if is_in_executable() {
            let offset = address.expose_provenance().wrapping_sub(crate::arch::thread_pointer::get().addr());
            self.offset.store(offset as isize, Relaxed);
        }
        address
    }
}

/// The ABI puts an executable's thread-locals beside the thread pointer. A library's may be anywhere.
#[cfg(blocks)]
fn is_in_executable() -> bool {
    use std::sync::atomic::AtomicU8;
    unsafe extern "C" {
        /// The linker defines it, as the start of the object that it links.
        static __ehdr_start: libc::Elf64_Ehdr;
    }
    static ANSWER: AtomicU8 = AtomicU8::new(u8::MAX);
    if ANSWER.load(Relaxed) == u8::MAX {
        // SAFETY: the header is mapped, and `getauxval` has no preconditions.
        let (ours, executables) = unsafe {
            ((&raw const __ehdr_start).addr() as u64 + __ehdr_start.e_phoff, libc::getauxval(libc::AT_PHDR))
        };
        ANSWER.store((ours == executables).into(), Relaxed);
    }
    ANSWER.load(Relaxed) == 1
}
