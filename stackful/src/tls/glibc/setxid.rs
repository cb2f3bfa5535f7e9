//! Keeps `setuid` and its kin from hanging.
//!
//! Linux keeps credentials for each thread, so glibc signals every thread until each has acknowledged in
//! its own descriptor. A thread that is running a goroutine would acknowledge in the goroutine's. So glibc's
//! handler is wrapped in one that lends it the thread's real thread pointer.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize};
use std::{mem, ptr};

use super::{run_on, thread_pointer};
use crate::roster::Roster;

const SIGSETXID: c_int = 33;
const VACANT: i32 = 0;

static HOSTS: Roster<Entry> = Roster::new();
static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(0);

struct Entry {
    tid: AtomicI32,
    /// Null while vacant. Only the thread `tid` writes it, and only its signal handler follows it.
    pointer: AtomicPtr<u8>,
}

fn kernel_tid() -> i32 {
    // SAFETY: no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// Records the thread pointer of a thread that may run blocks.
pub(crate) struct Host(&'static Entry, *mut u8);

impl Host {
    pub(crate) fn register() -> Host {
        let (tid, pointer) = (kernel_tid(), thread_pointer::get());
        let claim = |entry: &&Entry| {
            entry.tid.load(Relaxed) == VACANT
                && entry.tid.compare_exchange(VACANT, tid, Acquire, Relaxed).is_ok()
        };
        let entry = HOSTS.iter().find(claim);
        let entry =
            entry.unwrap_or_else(|| HOSTS.push(Entry { tid: tid.into(), pointer: AtomicPtr::default() }));
        entry.pointer.store(pointer, Relaxed);
        Host(entry, pointer)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // After a fork, the entry may have been taken away.
        if self.0.pointer.compare_exchange(self.1, ptr::null_mut(), Relaxed, Relaxed).is_ok() {
            self.0.tid.store(VACANT, Release);
        }
    }
}

/// In the child of a fork, the caller has a new tid and the other threads are gone.
pub(super) fn forget_other_threads() {
    for entry in HOSTS.iter() {
        if entry.pointer.load(Relaxed) == thread_pointer::get() {
            entry.tid.store(kernel_tid(), Relaxed);
        } else {
            entry.pointer.store(ptr::null_mut(), Relaxed);
            entry.tid.store(VACANT, Relaxed);
        }
    }
}

/// Wraps glibc's handler, which is in place once any thread has been started.
pub(super) fn install() -> Result<(), &'static str> {
    // The kernel's `sigaction`: handler, flags, restorer and mask. glibc's function refuses this signal.
    let mut action = [0usize; 4];
    let rt_sigaction = |new: *const [usize; 4], old: *mut [usize; 4]| {
        // SAFETY: each pointer is null or to a whole structure, whose handler takes `SA_SIGINFO` arguments.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGSETXID, new, old, size_of::<u64>()) == 0 }
    };
    if rt_sigaction(ptr::null(), &mut action) && action[1] & libc::SA_SIGINFO as usize != 0 {
        GLIBC_HANDLER.store(mem::replace(&mut action[0], on_setxid as *const () as usize), Release);
        if rt_sigaction(&action, ptr::null_mut()) {
            return Ok(());
        }
    }
    Err("glibc's signal handler for setuid could not be wrapped")
}

unsafe extern "C" fn on_setxid(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
    let tid = kernel_tid();
    let mut own =
        HOSTS.iter().filter(|entry| entry.tid.load(Relaxed) == tid).map(|entry| entry.pointer.load(Relaxed));
    let pointer = own.find(|pointer| !pointer.is_null()).unwrap_or_else(thread_pointer::get);
    // SAFETY: `install` stored the handler first. The pointer is this thread's own.
    unsafe {
        let handler = mem::transmute::<usize, Handler>(GLIBC_HANDLER.load(Acquire));
        run_on(pointer, &mut || handler(signal, info, context));
    }
}
