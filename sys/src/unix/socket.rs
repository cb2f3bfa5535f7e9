//! How sockets differ between systems, beyond what `socket2` hides.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

pub use std::os::fd::AsFd as AsSocket;

use socket2::{Domain, SockRef, Socket, Type};

use super::check;

/// The flag with which a receive leaves its data to be received again.
pub const PEEK: c_int = libc::MSG_PEEK;
/// The flag with which a send to a peer that has gone is an error, and no SIGPIPE.
pub const NO_SIGNAL: c_int = libc::MSG_NOSIGNAL;
/// Whether `SO_REUSEADDR` reaches only those addresses that closed connections hold.
pub const REUSE_IS_HARMLESS: bool = true;
/// Whether the netpoller hears of urgent data, which cuts a read short.
pub const REPORTS_URGENT_DATA: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// A new socket that does not block.
pub fn nonblocking(domain: Domain, kind: Type) -> io::Result<Socket> {
    #[cfg(not(target_vendor = "apple"))]
    let kind = kind.nonblocking();
    let socket = Socket::new(domain, kind, None)?;
    #[cfg(target_vendor = "apple")]
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// Whether this failure of `connect` only means that the outcome comes later.
pub fn is_in_progress(error: &io::Error) -> bool {
    error.raw_os_error() == Some(libc::EINPROGRESS)
}

/// Whether the socket is known to speak TCP itself, and not some other protocol for streams.
pub fn is_tcp(_socket: SockRef<'_>) -> bool {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    return _socket.protocol().ok() == Some(Some(socket2::Protocol::TCP));
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    false
}

/// The process, user and group at the other end of a Unix socket.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn peer_credentials(socket: BorrowedFd<'_>) -> io::Result<(Option<i32>, u32, u32)> {
    // SAFETY: `ucred` holds only integers.
    let peer: libc::ucred = unsafe { option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
    Ok((Some(peer.pid), peer.uid, peer.gid))
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn peer_credentials(socket: BorrowedFd<'_>) -> io::Result<(Option<i32>, u32, u32)> {
    let (mut uid, mut gid) = (0, 0);
    // SAFETY: both pointers are to live integers of the right types.
    check(unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) })?;
    #[cfg(target_vendor = "apple")]
    // SAFETY: a pid is an integer.
    let pid = Some(unsafe { option(socket, libc::SOL_LOCAL, libc::LOCAL_PEEREPID) }?);
    #[cfg(not(target_vendor = "apple"))]
    let pid = None;
    Ok((pid, uid, gid))
}

/// # Safety
/// Every pattern of bits must be a valid `T`.
#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
unsafe fn option<T>(socket: BorrowedFd<'_>, level: c_int, name: c_int) -> io::Result<T> {
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    let mut len = size_of::<T>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `len` bytes to `value`, and any bytes will do for a `T`.
    unsafe {
        check(libc::getsockopt(socket.as_raw_fd(), level, name, value.as_mut_ptr().cast(), &mut len))?;
        Ok(value.assume_init())
    }
}
