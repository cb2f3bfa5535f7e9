//! The two functions of musl that send a signal to a descriptor's tid, in forms that know of blocks.
//!
//! The linker takes a function from the C library only if the program has none of that name.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::{io, mem, ptr};

use super::descriptor::{Ring, symbol};
use crate::tls::common::is_block_tid;

/// The signal that musl reserves for [`__synccall`].
const SIGSYNCCALL: c_int = 34;

fn kernel_tid() -> c_int {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as c_int }
}

/// `abort` rests on this.
#[unsafe(no_mangle)]
extern "C" fn raise(signal: c_int) -> c_int {
    // SAFETY: each mask is filled in before it is read. No handler can fork between the two calls.
    unsafe {
        let (mut all, mut mask) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
        let result = libc::syscall(libc::SYS_tkill, kernel_tid(), signal);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
        result as c_int
    }
}

struct Call {
    function: unsafe extern "C" fn(*mut c_void),
    argument: *mut c_void,
}

/// These belong to whoever holds the ring's lock.
static CALL: AtomicPtr<Call> = AtomicPtr::new(ptr::null_mut());
static ASKED: AtomicU32 = AtomicU32::new(NOBODY);
const NOBODY: u32 = 0;

/// Has every thread call `function`, one after another. `setuid` and its kin rest on this, since Linux keeps
/// credentials for each thread. If nobody calls it, they fail.
#[unsafe(no_mangle)]
unsafe extern "C" fn __synccall(function: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) {
    type SetAction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
    // SAFETY: it is `sigaction`, without the check that refuses musl's own signals.
    let Ok(set_action) = (unsafe { symbol::<SetAction>(c"__libc_sigaction") }) else { return };
    let Ok(ring) = Ring::lock() else { return };
    let (own, mut call) = (kernel_tid(), Call { function, argument });
    // The child of a `vfork` sees its parent's ring.
    if ring.tids().any(|tid| tid == own) {
        CALL.store(&raw mut call, Relaxed);
        // SAFETY: zeros are a valid `sigaction`, and `answer` has a handler's signature.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = answer as *const () as usize;
            action.sa_flags = libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            set_action(SIGSYNCCALL, &action, ptr::null_mut());
        }
        ring.tids().filter(|&tid| tid != own && tid > 0 && !is_block_tid(tid)).for_each(ask);
    }
    // SAFETY: the caller's.
    unsafe { function(argument) };
}

/// Returns when thread `tid` has made the call. It cannot exit meanwhile.
fn ask(tid: c_int) {
    ASKED.store(tid as u32, Release);
    // SAFETY: the first call takes no pointers, and the second only reads the word.
    unsafe {
        while libc::syscall(libc::SYS_tkill, tid, SIGSYNCCALL) != 0 {
            // To go on would leave a thread with its old credentials.
            if io::Error::last_os_error().raw_os_error() != Some(libc::EAGAIN) {
                std::process::abort();
            }
        }
        while ASKED.load(Acquire) != NOBODY {
            libc::syscall(libc::SYS_futex, ASKED.as_ptr(), libc::FUTEX_WAIT, tid, 0usize);
        }
    }
}

extern "C" fn answer(_: c_int) {
    if ASKED.load(Acquire) != kernel_tid() as u32 {
        return;
    }
    // SAFETY: the asker keeps the call alive until it is answered. Waking a futex cannot fail, so `errno` stays.
    unsafe {
        let Call { function, argument } = CALL.load(Relaxed).read();
        function(argument);
        ASKED.store(NOBODY, Release);
        libc::syscall(libc::SYS_futex, ASKED.as_ptr(), libc::FUTEX_WAKE, 1);
    }
}
