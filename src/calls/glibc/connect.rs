//! Making connections.

use super::descriptors::opened;
use super::wait::{Call, if_ready, poll_now};
use super::watch::{self, Direction};
use super::{Outcome, Stop, WOULD_BLOCK, check, next, park_or};
use gmp_executor::call::Caller;
use libc::{c_int, sockaddr, socklen_t};

fn accept_with(fd: c_int, accept: impl Fn() -> c_int) -> c_int {
    let park = |caller: &Caller| {
        if watch::flags(fd)? & libc::O_NONBLOCK != 0 || watch::int_option(fd, libc::SO_ACCEPTCONN) != Some(1)
        {
            return Err(Stop::Block);
        }
        let accept = || check(accept());
        Call::with(caller, fd, Direction::In, |call| {
            call.retry(|at_once| if at_once { if_ready(caller, fd, libc::POLLIN, accept) } else { accept() })
        })
    };
    opened(park_or(park, &accept))
}

pub unsafe extern "C-unwind" fn accept(fd: c_int, address: *mut sockaddr, len: *mut socklen_t) -> c_int {
    // SAFETY: the caller's.
    accept_with(fd, || unsafe { next::accept(fd, address, len) })
}

pub unsafe extern "C-unwind" fn accept4(
    fd: c_int,
    address: *mut sockaddr,
    len: *mut socklen_t,
    flags: c_int,
) -> c_int {
    // SAFETY: the caller's.
    accept_with(fd, || unsafe { next::accept4(fd, address, len, flags) })
}

pub unsafe extern "C-unwind" fn connect(fd: c_int, address: *const sockaddr, len: socklen_t) -> c_int {
    // SAFETY: the caller's.
    let connect = || unsafe { next::connect(fd, address, len) };
    park_or(|caller| park_connecting(caller, fd, || check(connect())), connect)
}

/// The kernel has no flag for one `connect`, so the descriptor's is set for just that long.
fn park_connecting(caller: &Caller, fd: c_int, connect: impl Fn() -> Outcome<c_int>) -> Outcome<c_int> {
    let flags = watch::flags(fd)?;
    if flags & libc::O_NONBLOCK != 0 {
        return Err(Stop::Block);
    }
    let connect_at_once = || {
        // SAFETY: this command takes an integer.
        let set = |flags: c_int| check(unsafe { next::fcntl(fd, libc::F_SETFL, flags.into()) });
        set(flags | libc::O_NONBLOCK).map_err(|_| Stop::Block)?;
        let outcome = connect();
        set(flags).and(outcome)
    };
    Call::with(caller, fd, Direction::Out, |call| {
        if watch::int_option(fd, libc::SO_DOMAIN) == Some(libc::AF_UNIX) {
            call.keep_trying();
            return call.retry(|at_once| if at_once { connect_at_once() } else { connect() });
        }
        let under_way = match connect_at_once() {
            Err(stop @ Stop::Error(libc::EINPROGRESS | libc::EALREADY)) => stop,
            outcome => return outcome,
        };
        // Once it is settled, a second call gives the result and leaves the socket as a blocking one would.
        let settled =
            |at_once| if at_once && poll_now(fd, libc::POLLOUT) == 0 { Err(WOULD_BLOCK) } else { connect() };
        call.retry(settled).map_err(|stop| if stop == WOULD_BLOCK { under_way } else { stop })
    })
}
