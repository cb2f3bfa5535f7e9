//! Calls that never wait, but make [`watch`] forget something.

use super::{are_interposed, errno, next, set_errno, watch};
use libc::{c_int, c_long, c_ulong, c_void, socklen_t};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static ANY_LOW_WATER_MARK: AtomicBool = AtomicBool::new(false);

/// Whether a blocking read of `fd` waits for more than one byte, which a read that cannot block does not.
#[inline]
pub(super) fn has_low_water_mark(fd: c_int) -> bool {
    ANY_LOW_WATER_MARK.load(Relaxed) && watch::int_option(fd, libc::SO_RCVLOWAT) > Some(1)
}

#[inline]
fn before_closing(fd: c_int) {
    if are_interposed() {
        let before = errno();
        watch::forget(fd);
        set_errno(before);
    }
}

pub(super) fn opened(fd: c_int) -> c_int {
    if are_interposed() {
        watch::renew(fd);
    }
    fd
}

pub unsafe extern "C" fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int {
    // SAFETY: it has no preconditions.
    opened(unsafe { next::socket(domain, kind, protocol) })
}

pub unsafe extern "C-unwind" fn close(fd: c_int) -> c_int {
    before_closing(fd);
    // SAFETY: the caller's.
    unsafe { next::close(fd) }
}

pub unsafe extern "C" fn dup2(old: c_int, new: c_int) -> c_int {
    if old != new {
        before_closing(new);
    }
    // SAFETY: the caller's.
    unsafe { next::dup2(old, new) }
}

pub unsafe extern "C" fn dup3(old: c_int, new: c_int, flags: c_int) -> c_int {
    if old != new {
        before_closing(new);
    }
    // SAFETY: the caller's.
    unsafe { next::dup3(old, new, flags) }
}

/// A socket that goroutines have waited for may later be made an async one, in the same netpoller.
pub unsafe extern "C" fn epoll_ctl(
    epoll: c_int,
    op: c_int,
    fd: c_int,
    event: *mut libc::epoll_event,
) -> c_int {
    // SAFETY: the caller's.
    let call = |op| unsafe { next::epoll_ctl(epoll, op, fd, event) };
    watch::note_epoll(epoll);
    let result = call(op);
    let is_taken = result < 0 && errno() == libc::EEXIST;
    if is_taken && are_interposed() && watch::give_way(epoll, fd) {
        call(libc::EPOLL_CTL_MOD)
    } else {
        result
    }
}

pub unsafe extern "C-unwind" fn fcntl(fd: c_int, command: c_int, argument: c_long) -> c_int {
    // SAFETY: the caller's.
    let result = unsafe { next::fcntl(fd, command, argument) };
    if command == libc::F_SETFL {
        watch::note_change();
    }
    result
}

pub use fcntl as fcntl64;

pub unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: c_long) -> c_int {
    // SAFETY: the caller's.
    let result = unsafe { next::ioctl(fd, request, argument) };
    if request as u32 == libc::FIONBIO as u32 {
        watch::note_change();
    }
    result
}

pub unsafe extern "C" fn setsockopt(
    fd: c_int,
    level: c_int,
    name: c_int,
    value: *const c_void,
    len: socklen_t,
) -> c_int {
    // SAFETY: the caller's.
    let result = unsafe { next::setsockopt(fd, level, name, value, len) };
    match (level, name) {
        (libc::SOL_SOCKET, libc::SO_RCVTIMEO | libc::SO_SNDTIMEO) => watch::note_change(),
        (libc::SOL_SOCKET, libc::SO_RCVLOWAT) => ANY_LOW_WATER_MARK.store(true, Relaxed),
        (libc::IPPROTO_TCP, libc::TCP_ULP) => watch::note_upper_layer(),
        _ => {}
    }
    result
}
