//! Hearing of faults, and speaking from their handler.

use std::ffi::{c_int, c_void};
use std::fmt::{self, Write};
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

/// macOS reports a guard as `SIGBUS`.
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
static EARLIER: [OnceLock<libc::sigaction>; 2] = [const { OnceLock::new() }; 2];
static CHECK: OnceLock<fn(usize)> = OnceLock::new();

/// From the first call on, `check` sees the address of each fault, in a signal handler. If it returns, the handler that
/// was there before has its turn.
pub fn on_faults(check: fn(usize)) {
    static INSTALLED: Once = Once::new();
    stay_loaded();
    CHECK.get_or_init(|| check);
    INSTALLED.call_once(|| {
        for (signal, earlier) in SIGNALS.into_iter().zip(&EARLIER) {
            // SAFETY: zeros are a valid `sigaction`, and `on_fault` has the signature of `SA_SIGINFO`.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                earlier.get_or_init(|| action);
                // The earlier handler keeps the mask that it asked for.
                action.sa_sigaction = on_fault as *const () as usize;
                action.sa_flags = action.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    });
}

/// Keeps `dlclose` from unmapping this code, if it is in a shared library: signal handlers point into it.
pub fn stay_loaded() {
    #[cfg(not(target_feature = "crt-static"))]
    // SAFETY: `dladdr` fills in the name of a loaded object, and with `RTLD_NOLOAD` no constructor runs.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(on_fault as *const c_void, &mut info) != 0
            && libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE)
                .is_null()
        {
            // It is the executable.
            libc::dlerror();
        }
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`. Codes outside this range mean that a process sent it.
    let address = unsafe { (1..0x1_0000).contains(&(*info).si_code).then(|| (*info).si_addr().addr()) };
    address.zip(CHECK.get()).into_iter().for_each(|(address, check)| check(address));

    let Some(earlier) = EARLIER[usize::from(signal != SIGNALS[0])].get() else { return };
    // SAFETY: the earlier handler is called with the signature that its flags promise.
    unsafe {
        match earlier.sa_sigaction {
            libc::SIG_IGN if address.is_none() => {}
            libc::SIG_DFL | libc::SIG_IGN => {
                // A real fault happens again on return, and the core dump then shows the right place.
                libc::signal(signal, libc::SIG_DFL);
                if address.is_none() {
                    libc::raise(signal);
                }
            }
            handler => {
                if earlier.sa_flags & libc::SA_RESETHAND != 0 {
                    libc::signal(signal, libc::SIG_DFL);
                }
                if earlier.sa_flags & libc::SA_SIGINFO != 0 {
                    type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
                    mem::transmute::<usize, Handler>(handler)(signal, info, context);
                } else {
                    mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal);
                }
            }
        }
    }
}

/// Standard error without a lock or a buffer.
pub struct RawStderr;

impl Write for RawStderr {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: `text` is readable, and `write` is async-signal-safe.
        let written = unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        if written < 0 { Err(fmt::Error) } else { Ok(()) }
    }
}
