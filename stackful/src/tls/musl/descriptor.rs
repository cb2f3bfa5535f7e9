//! musl's thread descriptor, and the ring that it keeps of them.
//!
//! musl has no tables for debuggers, so the layout is written down here. It is that of 1.2.2 to 1.2.5 at least, and
//! is compared with a real thread before it is believed.

use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

pub(super) const UNKNOWN: &str = "this musl is not as expected";

crate::tls::common::linked![
    "__copy_tls",
    "__libc",
    "__libc_sigaction",
    "__pthread_tsd_run_dtors",
    "__pthread_tsd_size",
    "__tl_lock",
    "__tl_unlock",
];

/// # Safety
/// `T` is a pointer to what the symbol names.
pub(super) unsafe fn symbol<T>(name: &CStr) -> Result<T, &'static str> {
    // SAFETY: the caller's.
    linked(name).map(|address| unsafe { mem::transmute_copy(&address) }).ok_or(UNKNOWN)
}

/// Only the fields that a block changes have names.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Descriptor {
    pub(super) itself: *mut Descriptor,
    #[cfg(target_arch = "x86_64")]
    _dtv: usize,
    previous: *mut Descriptor,
    next: *mut Descriptor,
    _constants: [usize; if cfg!(target_arch = "x86_64") { 2 } else { 1 }],
    pub(super) tid: c_int,
    errno: c_int,
    _state: [usize; 2],
    pub(super) mapping: [usize; 2],
    pub(super) stack_top: *mut u8,
    pub(super) stack_size: usize,
    pub(super) guard_size: usize,
    _exit: [usize; 2],
    /// The values of its `pthread_key_t`s.
    pub(super) values: *mut *mut c_void,
    /// The robust mutexes that it holds. With none, it points at itself.
    pub(super) robust: *mut c_void,
    _robust: [usize; 2],
    h_errno: c_int,
    _timer: c_int,
    pub(super) locale: libc::locale_t,
    _rest: [usize; if cfg!(target_arch = "x86_64") { 3 } else { 5 }],
}

impl Descriptor {
    pub(super) fn current() -> *mut Descriptor {
        // SAFETY: no preconditions.
        unsafe { libc::pthread_self().cast() }
    }

    /// Whether what a thread and a block can both check is where it should be.
    fn is_plausible() -> bool {
        unsafe extern "C" {
            safe fn __h_errno_location() -> *mut c_int;
        }
        let own = Descriptor::current();
        // SAFETY: every musl's descriptor is longer than the part that is read.
        unsafe {
            (*own).itself == own
                && libc::__errno_location() == &raw mut (*own).errno
                && (*own).tid == libc::gettid()
                && ((*own).stack_top.is_null() || __h_errno_location() == &raw mut (*own).h_errno)
        }
    }

    /// Copies the descriptor of a new thread, having checked it against what musl's functions say.
    ///
    /// musl's first `pthread_create` takes its caller for the main thread. This makes sure that no block is that.
    pub(super) fn of_new_thread() -> Result<Descriptor, &'static str> {
        extern "C" fn report(copy: *mut c_void) -> *mut c_void {
            let own = Descriptor::current();
            // SAFETY: the starter lends us `copy` until it has joined us. The fields are compared before any
            // is followed, and other threads write only the links, under the ring's lock.
            unsafe {
                let Ok(ring) = Ring::lock() else { return ptr::null_mut() };
                let found = own.read();
                drop(ring);
                let (mut attributes, mut stack, mut size, mut key) = (mem::zeroed(), ptr::null_mut(), 0, 0);
                libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
                libc::pthread_attr_getstack(&attributes, &mut stack, &mut size);
                const LC_ALL_MASK: c_int = c_int::MAX;
                let locale = libc::newlocale(LC_ALL_MASK, c"C".as_ptr(), ptr::null_mut());
                libc::uselocale(locale);
                let fits = (found.stack_top, found.stack_size)
                    == (stack.cast::<u8>().wrapping_add(size), size)
                    && found.robust == (&raw mut (*own).robust).cast()
                    && (*own).locale == locale
                    && found.values.addr().wrapping_sub(found.mapping[0]) < found.mapping[1]
                    && libc::pthread_key_create(&mut key, None) == 0;
                if fits {
                    libc::pthread_setspecific(key, copy);
                    if *found.values.add(key as usize) == copy {
                        *copy.cast() = Some(found);
                    }
                    libc::pthread_key_delete(key);
                }
            }
            ptr::null_mut()
        }

        let mut copy: Option<Descriptor> = None;
        // SAFETY: each object is filled in before it is read, and `copy` outlives the thread.
        unsafe {
            let (mut thread, mut all, mut mask) = (mem::zeroed(), mem::zeroed(), mem::zeroed());
            // The thread inherits a full mask, so that none of the program's handlers leaves marks on it.
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
            let error = libc::pthread_create(&mut thread, ptr::null(), report, (&raw mut copy).cast());
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            if error != 0 {
                return Err("a thread to copy thread-local blocks from could not be started");
            }
            libc::pthread_join(thread, ptr::null_mut());
        }
        copy.ok_or(UNKNOWN)
    }
}

/// Holds musl's lock on its ring of threads, so that none starts or exits. A signal handler may want that lock too,
/// so the program's signals wait meanwhile.
pub(super) struct Ring {
    unlock: unsafe extern "C" fn(),
    mask: libc::sigset_t,
}

impl Ring {
    pub(super) fn lock() -> Result<Ring, &'static str> {
        if !Descriptor::is_plausible() {
            return Err(UNKNOWN);
        }
        // SAFETY: neither function has parameters, and each mask is filled in before it is read. `sigfillset`
        // leaves out musl's own signals.
        unsafe {
            let lock: unsafe extern "C" fn() = symbol(c"__tl_lock")?;
            let (unlock, mut all, mut mask) = (symbol(c"__tl_unlock")?, mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
            lock();
            let (ring, own) = (Ring { unlock, mask }, Descriptor::current());
            if (*(*own).next).previous == own { Ok(ring) } else { Err(UNKNOWN) }
        }
    }

    /// The tid of each thread and block.
    #[cfg(target_feature = "crt-static")]
    pub(super) fn tids(&self) -> impl Iterator<Item = c_int> {
        let own = Descriptor::current();
        // SAFETY: under the lock, all that is in the ring is alive.
        let next = move |&at: &*mut Descriptor| Some(unsafe { (*at).next }).filter(|&next| next != own);
        // SAFETY: likewise.
        std::iter::successors(Some(own), next).map(|at| unsafe { (*at).tid })
    }

    /// # Safety
    /// `new` is complete, is in no ring, and is never freed.
    pub(super) unsafe fn link(&self, new: *mut Descriptor) {
        let own = Descriptor::current();
        // SAFETY: the caller's, and we hold the lock.
        unsafe {
            ((*new).previous, (*new).next) = (own, (*own).next);
            (*(*own).next).previous = new;
            (*own).next = new;
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: undoes `lock`, on the thread that called it.
        unsafe {
            (self.unlock)();
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
        }
    }
}
