//! Reading and writing sockets and pipes.

use super::descriptors::has_low_water_mark;
use super::wait::{Call, if_ready, poll_now};
use super::watch::{self, Direction, Kind};
use super::{Outcome, Stop, WOULD_BLOCK, check, next, park_or};
use gmp_executor::call::Caller;
use libc::{MSG_DONTWAIT, c_int, c_long, c_void, iovec, msghdr, sockaddr, socklen_t};
use std::{ptr, slice};

/// With these a call does not wait, or waits in a way that several calls in a row could not match.
const KERNELS_TO_RECEIVE: c_int = MSG_DONTWAIT | libc::MSG_ERRQUEUE | libc::MSG_OOB | libc::MSG_WAITALL;
const KERNELS_TO_SEND: c_int = MSG_DONTWAIT | libc::MSG_FASTOPEN | libc::MSG_OOB | libc::MSG_ZEROCOPY;
/// The most that Linux moves in one call.
const MAX_TRANSFER: usize = 0x7fff_f000;

fn with_dont_wait(flags: c_int, at_once: bool) -> c_int {
    if at_once { flags | MSG_DONTWAIT } else { flags }
}

#[inline]
fn park_receiving(
    caller: &Caller,
    (fd, flags, room): (c_int, c_int, usize),
    receive: impl Fn(c_int) -> isize,
) -> Outcome<isize> {
    if flags & KERNELS_TO_RECEIVE != 0 || has_low_water_mark(fd) {
        return Err(Stop::Block);
    }
    let attempt = |at_once| check(receive(with_dont_wait(flags, at_once)));
    let outcome = Call::with(caller, fd, Direction::In, |call| {
        if flags == 0 { call.retry_draining(room, attempt) } else { call.retry(attempt) }
    });
    // TCP takes any end of the wait for success, if no byte was asked for.
    let is_tcp = || watch::int_option(fd, libc::SO_PROTOCOL) == Some(libc::IPPROTO_TCP);
    match outcome {
        Err(WOULD_BLOCK) if room == 0 && is_tcp() && watch::timeout(fd, Direction::In).is_ok() => Ok(0),
        outcome => outcome,
    }
}

pub unsafe extern "C-unwind" fn recv(fd: c_int, buf: *mut c_void, len: usize, flags: c_int) -> isize {
    // SAFETY: the caller's.
    let receive = |flags| unsafe { next::recv(fd, buf, len, flags) };
    park_or(|caller| park_receiving(caller, (fd, flags, len), receive), || receive(flags))
}

pub unsafe extern "C-unwind" fn recvfrom(
    fd: c_int,
    buf: *mut c_void,
    len: usize,
    flags: c_int,
    from: *mut sockaddr,
    size: *mut socklen_t,
) -> isize {
    // SAFETY: the caller's.
    let receive = |flags| unsafe { next::recvfrom(fd, buf, len, flags, from, size) };
    park_or(|caller| park_receiving(caller, (fd, flags, len), receive), || receive(flags))
}

pub unsafe extern "C-unwind" fn recvmsg(fd: c_int, message: *mut msghdr, flags: c_int) -> isize {
    // SAFETY: the caller's.
    unsafe {
        let receive = |flags| next::recvmsg(fd, message, flags);
        let park = |caller: &Caller| {
            let (parts, count) =
                message.as_ref().map(|whole| (whole.msg_iov, whole.msg_iovlen)).ok_or(Stop::Block)?;
            park_receiving(caller, (fd, flags, total(slice_of(parts, count)?)), receive)
        };
        park_or(park, || receive(flags))
    }
}

fn part(buf: *const c_void, len: usize) -> iovec {
    iovec { iov_base: buf.cast_mut(), iov_len: len }
}

fn total(parts: &[iovec]) -> usize {
    parts.iter().fold(0, |sum: usize, part| sum.saturating_add(part.iov_len))
}

/// A count that is not valid is for the kernel to refuse.
///
/// # Safety
/// Unless it is null, `parts` has that many for `'a`.
unsafe fn slice_of<'a>(parts: *const iovec, count: usize) -> Outcome<&'a [iovec]> {
    match count {
        0 => Ok(&[]),
        _ if count <= libc::UIO_MAXIOV as usize && !parts.is_null() => {
            // SAFETY: the caller's.
            Ok(unsafe { slice::from_raw_parts(parts, count) })
        }
        _ => Err(Stop::Block),
    }
}

fn message_of(parts: &[iovec]) -> msghdr {
    // SAFETY: zeros are a message with no address and no control data.
    let blank = unsafe { std::mem::zeroed() };
    msghdr { msg_iov: parts.as_ptr().cast_mut(), msg_iovlen: parts.len(), ..blank }
}

/// Has `write` write all of `parts`, as a blocking call does. It is also told whether any has been written.
#[inline]
fn write_all(
    call: &mut Call<'_, '_>,
    mut parts: &[iovec],
    write: impl Fn(&[iovec], bool, bool) -> Outcome<isize>,
) -> Outcome<isize> {
    let (fd, wanted, mut done, mut offset) = (call.fd(), total(parts).min(MAX_TRANSFER), 0, 0);
    loop {
        let rest = parts.first().filter(|_| offset > 0);
        let rest = rest.map(|first| [part(first.iov_base.wrapping_byte_add(offset), first.iov_len - offset)]);
        let outcome = call.retry(|at_once| match done {
            1.. if keeps_error(fd) => Ok(0),
            _ => write(rest.as_ref().map_or(parts, |rest| rest), done > 0, at_once),
        });
        let written = match outcome {
            Ok(written) => written as usize,
            Err(_) if done > 0 => 0,
            // A Unix socket tells one who was waiting why its peer has gone.
            Err(Stop::Error(libc::EPIPE)) if call.has_waited() => {
                let cause = watch::int_option(fd, libc::SO_ERROR).filter(|&cause| cause != 0);
                return Err(Stop::Error(cause.unwrap_or(libc::EPIPE)));
            }
            Err(stop) => return Err(stop),
        };
        (done, offset) = (done + written, offset + written);
        if written == 0 || done >= wanted {
            return Ok(done as isize);
        }
        while offset >= parts[0].iov_len {
            (offset, parts) = (offset - parts[0].iov_len, &parts[1..]);
        }
    }
}

/// A network socket that fails in the middle of a send keeps the error for the next call.
fn keeps_error(fd: c_int) -> bool {
    poll_now(fd, 0) != 0
        && watch::int_option(fd, libc::SO_DOMAIN).is_some_and(|domain| domain != libc::AF_UNIX)
}

/// `send` gets the parts that are left, whether any were sent before, and its flags.
#[inline]
fn park_sending(
    caller: &Caller,
    (fd, flags, is_addressed): (c_int, c_int, bool),
    parts: &[iovec],
    send: impl Fn(&[iovec], bool, c_int) -> isize,
) -> Outcome<isize> {
    if flags & KERNELS_TO_SEND != 0 {
        return Err(Stop::Block);
    }
    Call::with(caller, fd, Direction::Out, |call| {
        if is_addressed {
            call.keep_trying();
        }
        write_all(call, parts, |parts, has_begun, at_once| {
            let flags = if has_begun { flags | libc::MSG_NOSIGNAL } else { flags };
            check(send(parts, has_begun, with_dont_wait(flags, at_once)))
        })
    })
}

pub unsafe extern "C-unwind" fn send(fd: c_int, buf: *const c_void, len: usize, flags: c_int) -> isize {
    // SAFETY: the caller's. Any part is within its buffer.
    let send =
        |parts: &[iovec], _, flags| unsafe { next::send(fd, parts[0].iov_base, parts[0].iov_len, flags) };
    let whole = [part(buf, len)];
    park_or(|caller| park_sending(caller, (fd, flags, false), &whole, send), || send(&whole, false, flags))
}

pub unsafe extern "C-unwind" fn sendto(
    fd: c_int,
    buf: *const c_void,
    len: usize,
    flags: c_int,
    to: *const sockaddr,
    size: socklen_t,
) -> isize {
    // SAFETY: as in `send`.
    let send = |parts: &[iovec], _, flags| unsafe {
        next::sendto(fd, parts[0].iov_base, parts[0].iov_len, flags, to, size)
    };
    let whole = [part(buf, len)];
    park_or(
        |caller| park_sending(caller, (fd, flags, !to.is_null()), &whole, send),
        || send(&whole, false, flags),
    )
}

pub unsafe extern "C-unwind" fn sendmsg(fd: c_int, message: *const msghdr, flags: c_int) -> isize {
    // SAFETY: the caller's. The control data goes with the first bytes.
    unsafe {
        let park = |caller: &Caller| {
            let whole = message.as_ref().ok_or(Stop::Block)?;
            let parts = slice_of(whole.msg_iov, whole.msg_iovlen)?;
            park_sending(caller, (fd, flags, !whole.msg_name.is_null()), parts, |parts, has_begun, flags| {
                let rest =
                    msghdr { msg_name: whole.msg_name, msg_namelen: whole.msg_namelen, ..message_of(parts) };
                next::sendmsg(fd, if has_begun { &rest } else { whole }, flags)
            })
        };
        park_or(park, || next::sendmsg(fd, message, flags))
    }
}

/// One `readv` or `writev` of a pipe.
///
/// # Safety
/// That of those.
unsafe fn on_pipe(
    caller: &Caller,
    fd: c_int,
    direction: Direction,
    parts: &[iovec],
    at_once: bool,
) -> Outcome<isize> {
    let (number, events, wrong_end) = match direction {
        Direction::In => (libc::SYS_preadv2, libc::POLLIN, libc::O_WRONLY),
        Direction::Out => (libc::SYS_pwritev2, libc::POLLOUT, libc::O_RDONLY),
    };
    // SAFETY: the caller's.
    let plain = |parts: &[iovec]| unsafe {
        let call = if direction == Direction::In { next::readv } else { next::writev };
        check(call(fd, parts.as_ptr(), parts.len() as c_int))
    };
    if !at_once {
        return plain(parts);
    }
    let (address, count) = (parts.as_ptr().expose_provenance() as c_long, parts.len() as c_long);
    // SAFETY: the caller's. An offset of -1 is the file's own.
    match check(unsafe { next::syscall(number, fd.into(), address, count, -1, 0, libc::RWF_NOWAIT.into()) }) {
        // A pipe with a name, or any before Linux 6.4.
        Err(Stop::Error(libc::EOPNOTSUPP | libc::ENOSYS)) => {}
        outcome => return outcome.map(|moved| moved as isize),
    }
    let flags = watch::flags(fd)?;
    if flags & libc::O_NONBLOCK != 0 || flags & libc::O_ACCMODE == wrong_end {
        return plain(parts);
    }
    if_ready(caller, fd, events, || match parts.iter().find(|part| part.iov_len > 0) {
        // That much is sure to fit.
        Some(first) if direction == Direction::Out && total(parts) > libc::PIPE_BUF => {
            plain(&[part(first.iov_base, first.iov_len.min(libc::PIPE_BUF))])
        }
        _ => plain(parts),
    })
}

/// # Safety
/// That of `readv` or `writev`.
unsafe fn park_transferring(
    caller: &Caller,
    fd: c_int,
    direction: Direction,
    parts: &[iovec],
) -> Outcome<isize> {
    // A goroutine that was abandoned there would keep `println!`'s lock for good.
    let is_output = direction == Direction::Out && matches!(fd, libc::STDOUT_FILENO | libc::STDERR_FILENO);
    if is_output || total(parts) == 0 {
        return Err(Stop::Block);
    }
    // SAFETY: the caller's.
    let outcome = unsafe {
        match (Kind::of(caller, fd), direction) {
            (Kind::Other, _) => Err(Stop::Block),
            (Kind::Socket, Direction::In) => {
                park_receiving(caller, (fd, 0, total(parts)), |flags| match parts {
                    [only] => next::recv(fd, only.iov_base, only.iov_len, flags),
                    _ => next::recvmsg(fd, &mut message_of(parts), flags),
                })
            }
            (Kind::Socket, Direction::Out) => {
                park_sending(caller, (fd, 0, false), parts, |parts, _, flags| match parts {
                    [only] => next::send(fd, only.iov_base, only.iov_len, flags),
                    _ => next::sendmsg(fd, &message_of(parts), flags),
                })
            }
            (Kind::Pipe, Direction::In) => Call::with(caller, fd, direction, |call| {
                call.retry(|at_once| on_pipe(caller, fd, direction, parts, at_once))
            }),
            (Kind::Pipe, Direction::Out) => Call::with(caller, fd, direction, |call| {
                write_all(call, parts, |parts, _, at_once| on_pipe(caller, fd, direction, parts, at_once))
            }),
        }
    };
    if outcome == Err(Stop::Error(libc::ENOTSOCK)) {
        watch::renew(fd);
        return Err(Stop::Block);
    }
    outcome
}

pub unsafe extern "C-unwind" fn read(fd: c_int, buf: *mut c_void, len: usize) -> isize {
    // SAFETY: the caller's.
    unsafe {
        park_or(
            |caller| park_transferring(caller, fd, Direction::In, &[part(buf, len)]),
            || next::read(fd, buf, len),
        )
    }
}

pub unsafe extern "C-unwind" fn write(fd: c_int, buf: *const c_void, len: usize) -> isize {
    // SAFETY: the caller's.
    unsafe {
        park_or(
            |caller| park_transferring(caller, fd, Direction::Out, &[part(buf, len)]),
            || next::write(fd, buf, len),
        )
    }
}

pub unsafe extern "C-unwind" fn readv(fd: c_int, parts: *const iovec, count: c_int) -> isize {
    // SAFETY: the caller's.
    unsafe {
        let park =
            |caller: &Caller| park_transferring(caller, fd, Direction::In, slice_of(parts, count as usize)?);
        park_or(park, || next::readv(fd, parts, count))
    }
}

pub unsafe extern "C-unwind" fn writev(fd: c_int, parts: *const iovec, count: c_int) -> isize {
    // SAFETY: the caller's.
    unsafe {
        let park =
            |caller: &Caller| park_transferring(caller, fd, Direction::Out, slice_of(parts, count as usize)?);
        park_or(park, || next::writev(fd, parts, count))
    }
}

/// What `_FORTIFY_SOURCE` adds to a call.
pub(super) fn assert_fits(len: usize, room: usize) {
    if len > room {
        // SAFETY: it aborts.
        unsafe { next::__chk_fail() }
    }
}

pub unsafe extern "C-unwind" fn __read_chk(fd: c_int, buf: *mut c_void, len: usize, room: usize) -> isize {
    assert_fits(len, room);
    // SAFETY: the caller's.
    unsafe { read(fd, buf, len) }
}

pub unsafe extern "C-unwind" fn __recv_chk(
    fd: c_int,
    buf: *mut c_void,
    len: usize,
    room: usize,
    flags: c_int,
) -> isize {
    // SAFETY: the caller's.
    unsafe { __recvfrom_chk(fd, buf, len, room, flags, ptr::null_mut(), ptr::null_mut()) }
}

pub unsafe extern "C-unwind" fn __recvfrom_chk(
    fd: c_int,
    buf: *mut c_void,
    len: usize,
    room: usize,
    flags: c_int,
    from: *mut sockaddr,
    size: *mut socklen_t,
) -> isize {
    assert_fits(len, room);
    // SAFETY: the caller's.
    unsafe { recvfrom(fd, buf, len, flags, from, size) }
}
