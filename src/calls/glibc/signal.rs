//! A signal handler runs on whatever stack it finds, in the middle of anything. So each is marked as critical.

use super::{are_interposed, next};
use gmp_executor::critical::Critical;
use libc::{c_int, c_void, sighandler_t, siginfo_t};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::*};

const SIGNALS: usize = 65;
/// `SIG_DFL`, `SIG_IGN` and `SIG_HOLD` are the values up to this.
const LAST_DISPOSITION: sighandler_t = 2;

/// The program's handlers, without and with `SA_SIGINFO`. One of each kind, so that a signal which comes during a
/// change finds a handler that suits its arguments.
static HANDLERS: [[AtomicUsize; 2]; SIGNALS] = [const { [const { AtomicUsize::new(0) }; 2] }; SIGNALS];

/// The kernel passes three arguments to either kind.
unsafe extern "C-unwind" fn relay<const KIND: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    type Plain = unsafe extern "C-unwind" fn(c_int);
    type WithInfo = unsafe extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);
    // A handler that jumps out leaves the mark, and its goroutine's calls block from then on.
    let _critical = Critical::enter();
    let handler = HANDLERS[signal as usize][KIND].load(Acquire);
    // SAFETY: `Change::new` stored a handler of this kind before the kernel heard of the relay.
    unsafe {
        match KIND {
            0 => std::mem::transmute::<usize, Plain>(handler)(signal),
            _ => std::mem::transmute::<usize, WithInfo>(handler)(signal, info, context),
        }
    }
}

fn relays() -> [sighandler_t; 2] {
    [relay::<0> as *const () as _, relay::<1> as *const () as _]
}

/// One call that reads or sets a handler.
struct Change {
    /// What to tell the kernel.
    new: sighandler_t,
    before: [sighandler_t; 2],
}

impl Change {
    /// A signal whose change fails can have no handler, so nothing need be undone.
    fn new(signal: c_int, new: sighandler_t, with_info: bool) -> Change {
        let Some(handlers) = HANDLERS.get(signal as usize).filter(|_| are_interposed()) else {
            return Change { new, before: relays() };
        };
        let (kind, mut before) =
            (usize::from(with_info), handlers.each_ref().map(|handler| handler.load(Acquire)));
        if new <= LAST_DISPOSITION || new == libc::SIG_ERR || relays().contains(&new) {
            return Change { new, before };
        }
        before[kind] = handlers[kind].swap(new, AcqRel);
        Change { new: relays()[kind], before }
    }

    /// What to tell the program, of the handler that the kernel had.
    fn old(&self, old: sighandler_t) -> sighandler_t {
        relays().iter().position(|&relay| relay == old).map_or(old, |kind| self.before[kind])
    }
}

/// For the handlers that libraries have installed before `main`.
pub(super) fn wrap_all() {
    for signal in 1..SIGNALS as c_int {
        // SAFETY: zeros are a valid `sigaction`, and what is set is what was there.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            if next::sigaction(signal, ptr::null(), &mut action) == 0
                && action.sa_sigaction > LAST_DISPOSITION
            {
                sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

pub unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the caller's. Each pointer is null or valid.
    unsafe {
        let mut new = new.as_ref().copied();
        let (handler, flags) = new.map_or((libc::SIG_DFL, 0), |new| (new.sa_sigaction, new.sa_flags));
        let change = Change::new(signal, handler, flags & libc::SA_SIGINFO != 0);
        new.iter_mut().for_each(|new| new.sa_sigaction = change.new);
        let result = next::sigaction(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), old);
        if result == 0 && !old.is_null() {
            (*old).sa_sigaction = change.old((*old).sa_sigaction);
        }
        result
    }
}

macro_rules! like_signal {
    ($($name:ident => $next:ident),+) => {$(
        pub unsafe extern "C" fn $name(signal: c_int, handler: sighandler_t) -> sighandler_t {
            let change = Change::new(signal, handler, false);
            // SAFETY: the caller's.
            change.old(unsafe { next::$next(signal, change.new) })
        }
    )+};
}

like_signal!(
    signal => signal, bsd_signal => signal, sigset => sigset, sysv_signal => sysv_signal, __sysv_signal => sysv_signal
);
