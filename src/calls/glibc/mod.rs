//! Functions with the names of glibc's. A definition in the executable comes first for every library in the process.
//!
//! Each asks for a [`Caller`], and without one goes on to the `next` definition. With one it makes the call in a form
//! that cannot block, and parks where the kernel would have slept. `docs/safety.md` says why that is sound.
//!
//! # Safety
//! Each function has the contract of its namesake.
#![allow(missing_docs, clippy::missing_safety_doc, reason = "the C library documents them")]

mod child;
mod connect;
mod descriptors;
mod futex;
mod next;
mod poll;
mod reminder;
mod signal;
mod sleep;
mod transfer;
mod wait;
mod watch;

pub use {child::*, connect::*, descriptors::*, futex::*, poll::*, signal::*, sleep::*, transfer::*};

use gmp_executor::call::{self, Caller};
use gmp_executor::critical;
use libc::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The symbols are weak, so that two crates of a program may both define them, and anyone else's definition wins.
#[doc(hidden)]
#[macro_export]
macro_rules! __interpose {
    () => {
        $crate::__interpose! {
            accept accept4 connect socket close dup2 dup3 epoll_ctl fcntl fcntl64 ioctl setsockopt
            read readv recv recvfrom recvmsg write writev send sendto sendmsg poll ppoll
            __read_chk __recv_chk __recvfrom_chk __poll_chk
            clock_nanosleep nanosleep sched_yield sleep usleep syscall fork waitid waitpid
            sigaction signal sigset bsd_signal sysv_signal __sysv_signal
        }
    };
    ($($name:ident)+) => {
        const _: () = {
            mod stubs {
                $(::core::arch::global_asm!(
                    concat!(".ifndef gmp_calls_", stringify!($name)),
                    concat!(".pushsection .text.gmp_calls_", stringify!($name), ",\"ax\",%progbits"),
                    ".p2align 4",
                    concat!(".weak gmp_calls_", stringify!($name), ", ", stringify!($name)),
                    concat!(".hidden gmp_calls_", stringify!($name)),
                    concat!(".type gmp_calls_", stringify!($name), ", %function"),
                    concat!(".type ", stringify!($name), ", %function"),
                    concat!("gmp_calls_", stringify!($name), ":"),
                    concat!(stringify!($name), ":"),
                    $crate::__jump!(),
                    ".popsection",
                    ".endif",
                    sym $crate::macros::calls::$name,
                );)+

                unsafe extern "C" {
                    $(#[link_name = concat!("gmp_calls_", stringify!($name))] pub(super) fn $name();)+
                }
            }

            extern "C" fn start() {
                $crate::macros::calls::start(&[$((stringify!($name), stubs::$name as *const ())),+]);
            }

            #[used]
            #[unsafe(link_section = ".init_array")]
            static START: extern "C" fn() = start;
        };
    };
}

#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
#[macro_export]
macro_rules! __jump {
    () => {
        "jmp {}"
    };
}

#[cfg(target_arch = "aarch64")]
#[doc(hidden)]
#[macro_export]
macro_rules! __jump {
    () => {
        "b {}"
    };
}

static INTERPOSED: AtomicBool = AtomicBool::new(false);

/// Runs before `main`. A waiter that parks must see every wake, close and signal handler, so this changes nothing
/// unless the whole process calls each of `stubs`. In a shared library, it does not.
pub fn start(stubs: &[(&str, *const ())]) {
    next::look_up_all();
    let comes_first = |&(name, stub): &(&str, *const ())| {
        let name = std::ffi::CString::new(name).expect("an identifier");
        // SAFETY: the name is a C string.
        unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.cast_const() == stub.cast()
    };
    if stubs.iter().all(comes_first) && !critical::is_tracked() {
        critical::track();
        INTERPOSED.store(true, Relaxed);
        signal::wrap_all();
        // SAFETY: the handler only reads and writes flags.
        unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    }
}

#[inline]
pub(super) fn are_interposed() -> bool {
    INTERPOSED.load(Relaxed)
}

/// The child of a running scheduler has none of its threads, and shares its netpoller with the parent.
extern "C" fn after_fork() {
    if call::has_started() || gmp_executor::current_id().is_some() {
        INTERPOSED.store(false, Relaxed);
    }
}

/// Why a call has no result from this module.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    /// It fails with this `errno`.
    Error(c_int),
    /// It cannot park, and has done nothing yet.
    Block,
}

type Outcome<T> = Result<T, Stop>;

const WOULD_BLOCK: Stop = Stop::Error(libc::EAGAIN);

fn errno() -> c_int {
    // SAFETY: it is the caller's own, as a goroutine that parks here keeps its thread-locals.
    unsafe { *libc::__errno_location() }
}

fn set_errno(code: c_int) {
    // SAFETY: as in `errno`.
    unsafe { *libc::__errno_location() = code };
}

/// Takes what a C function has returned.
fn check<T: From<i8> + PartialEq>(result: T) -> Outcome<T> {
    if result == T::from(-1) { Err(Stop::Error(errno())) } else { Ok(result) }
}

#[inline]
fn caller() -> Option<Caller> {
    are_interposed().then(Caller::get).flatten()
}

/// Gives the result of `parking` as a C function does, or else that of `blocking`.
#[inline]
fn park_or<T: From<i8>>(parking: impl FnOnce(&Caller) -> Outcome<T>, blocking: impl FnOnce() -> T) -> T {
    if let Some(caller) = caller() {
        let before = errno();
        let outcome = parking(&caller);
        set_errno(if let Err(Stop::Error(code)) = outcome { code } else { before });
        match outcome {
            Ok(result) => return result,
            Err(Stop::Error(_)) => return T::from(-1),
            Err(Stop::Block) => {}
        }
    }
    blocking()
}
