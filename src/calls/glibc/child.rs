//! Starting a child process, and waiting for one to end.

use super::wait::{Call, poll_now};
use super::watch::{self, Direction};
use super::{Outcome, Stop, WOULD_BLOCK, check, next, park_or};
use gmp_executor::call::Caller;
use gmp_executor::critical::Critical;
use libc::{c_int, id_t, idtype_t, pid_t, siginfo_t};
use std::ptr;

/// Its handlers run under the C library's locks and gmp's.
pub unsafe extern "C" fn fork() -> pid_t {
    let _critical = Critical::enter();
    // SAFETY: the caller's.
    unsafe { next::fork() }
}

/// Parks until the child `pid` has ended, and leaves reaping it to the kernel's call.
fn park_until_exit<T>(caller: &Caller, pid: pid_t) -> Outcome<T> {
    // SAFETY: zeros are a valid `siginfo_t`, and neither call changes anything but that and a new descriptor.
    let pidfd = unsafe {
        let (mut info, peek) =
            (std::mem::zeroed::<siginfo_t>(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        if next::waitid(libc::P_PID, pid as id_t, ptr::from_mut(&mut info), peek) != 0 || info.si_pid() != 0 {
            return Err(Stop::Block);
        }
        check(next::syscall(libc::SYS_pidfd_open, pid.into(), 0, 0, 0, 0, 0)).map_err(|_| Stop::Block)?
            as c_int
    };
    watch::renew(pidfd);
    let has_ended =
        |at_once| if at_once && poll_now(pidfd, libc::POLLIN) == 0 { Err(WOULD_BLOCK) } else { Ok(()) };
    let outcome = Call::with(caller, pidfd, Direction::In, |call| call.retry(has_ended));
    watch::forget_own(caller, pidfd);
    // SAFETY: it is ours.
    unsafe { next::close(pidfd) };
    outcome.and(Err(Stop::Block))
}

pub unsafe extern "C-unwind" fn waitpid(pid: pid_t, status: *mut c_int, options: c_int) -> pid_t {
    let park = |caller: &Caller| {
        if pid > 0 && options == 0 { park_until_exit(caller, pid) } else { Err(Stop::Block) }
    };
    // SAFETY: the caller's.
    park_or(park, || unsafe { next::waitpid(pid, status, options) })
}

pub unsafe extern "C-unwind" fn waitid(
    kind: idtype_t,
    id: id_t,
    info: *mut siginfo_t,
    options: c_int,
) -> c_int {
    let is_for_exit = kind == libc::P_PID && options & !libc::WNOWAIT == libc::WEXITED;
    let park =
        |caller: &Caller| if is_for_exit { park_until_exit(caller, id as pid_t) } else { Err(Stop::Block) };
    // SAFETY: the caller's.
    park_or(park, || unsafe { next::waitid(kind, id, info, options) })
}
