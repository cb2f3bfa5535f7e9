//! Reports a fault in a stack's guard, and passes every other fault on.

use std::ffi::{c_int, c_void};
use std::fmt::{self, Write};
use std::mem::offset_of;
use std::sync::{Once, OnceLock};
use std::{mem, ptr};

use crate::Label;
use crate::memory::Slots;
use crate::roster::Roster;
use crate::stack::Header;

/// macOS reports a guard as `SIGBUS`.
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];
static EARLIER: [OnceLock<libc::sigaction>; 2] = [const { OnceLock::new() }; 2];
static MAPPINGS: Roster<Mapping> = Roster::new();

#[repr(C)]
struct Mapping {
    start: usize,
    len: usize,
    stride: usize,
    guard: usize,
}

/// Where `tools/gmp-gdb.py` finds the stacks: their list, a header's size, and the offsets of its owner, id, name and site.
#[repr(C)]
struct Layout(&'static Roster<Mapping>, [usize; 5]);

#[used]
#[unsafe(no_mangle)]
static GMP_STACKS: Layout = {
    assert!(size_of::<Option<Label>>() == size_of::<Label>());
    let label = offset_of!(Header, label);
    let [id, name, site] = [offset_of!(Label, id), offset_of!(Label, name), offset_of!(Label, site)];
    Layout(
        &MAPPINGS,
        [size_of::<Header>(), offset_of!(Header, owner), label + id, label + name, label + site],
    )
};

pub(crate) fn watch(slots: Slots, guard: usize) {
    let Slots { start, stride, count } = slots;
    MAPPINGS.push(Mapping { start: start.as_ptr().expose_provenance(), len: stride * count, stride, guard });
}

pub(crate) fn install() {
    static INSTALLED: Once = Once::new();
    stay_loaded();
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
pub(crate) fn stay_loaded() {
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

/// The header of the stack whose guard holds `address`.
fn guarded_by(address: usize) -> Option<*const Header> {
    MAPPINGS.iter().find_map(|mapping| {
        let offset =
            address.checked_sub(mapping.start).filter(|&offset| offset < mapping.len)? % mapping.stride;
        let header = address - offset + mapping.stride - size_of::<Header>();
        (offset < mapping.guard).then(|| ptr::with_exposed_provenance(header))
    })
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`. Codes outside this range mean that a process sent it.
    let address = unsafe { (1..0x1_0000).contains(&(*info).si_code).then(|| (*info).si_addr().addr()) };
    if let Some(header) = address.and_then(guarded_by) {
        // SAFETY: code that overflows a stack is running on it, so its header and label are valid.
        let _ = unsafe { report(header.read()) };
        std::process::abort();
    }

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

/// # Safety
/// The label's name is valid.
unsafe fn report(header: Header) -> fmt::Result {
    let out = &mut RawStderr;
    out.write_str("\ngoroutine")?;
    if let Some(label) = header.label {
        write!(out, " {}", label.id)?;
        if let Some(name) = label.name {
            // SAFETY: the caller's.
            write!(out, " '{}'", unsafe { name.as_ref() })?;
        }
        write!(out, ", spawned at {},", label.site)?;
    }
    let (size, unit) = match header.spec.size {
        size if size % 1024 == 0 => (size / 1024, "KiB"),
        size => (size, "bytes"),
    };
    writeln!(out, " has overflowed its stack of {size} {unit}")?;
    out.write_str(
        "If the recursion is not endless, raise its `stack_size` with `gmp::GoBuilder`. Aborting.\n",
    )
}

/// Standard error without a lock or a buffer.
struct RawStderr;

impl Write for RawStderr {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: `text` is readable, and `write` is async-signal-safe.
        let written = unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
        if written < 0 { Err(fmt::Error) } else { Ok(()) }
    }
}
