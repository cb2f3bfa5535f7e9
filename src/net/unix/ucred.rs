use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::{gid_t, pid_t, uid_t};
use crate::net::sys::check;

/// The identity of the process at the other end of a [`UnixStream`](crate::net::UnixStream).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    pid: Option<pid_t>,
    uid: uid_t,
    gid: gid_t,
}

impl UCred {
    /// Its effective user id.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// Its effective group id.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// Its process id, which Linux and macOS report.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }

    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub(super) fn of_peer(socket: BorrowedFd<'_>) -> io::Result<UCred> {
        // SAFETY: `ucred` holds only integers.
        let peer: libc::ucred = unsafe { option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
        Ok(UCred { pid: Some(peer.pid), uid: peer.uid, gid: peer.gid })
    }

    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub(super) fn of_peer(socket: BorrowedFd<'_>) -> io::Result<UCred> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: both pointers are to live integers of the right types.
        check(unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) })?;
        #[cfg(target_vendor = "apple")]
        // SAFETY: a pid is an integer.
        let pid = Some(unsafe { option(socket, libc::SOL_LOCAL, libc::LOCAL_PEEREPID) }?);
        #[cfg(not(target_vendor = "apple"))]
        let pid = None;
        Ok(UCred { pid, uid, gid })
    }
}

/// # Safety
///
/// Every pattern of bits must be a valid `T`.
#[cfg(any(target_os = "linux", target_os = "android", target_vendor = "apple"))]
unsafe fn option<T>(socket: BorrowedFd<'_>, level: libc::c_int, name: libc::c_int) -> io::Result<T> {
    let mut value = std::mem::MaybeUninit::<T>::zeroed();
    let mut len = size_of::<T>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `len` bytes to `value`, and any bytes will do for a `T`.
    unsafe {
        check(libc::getsockopt(socket.as_raw_fd(), level, name, value.as_mut_ptr().cast(), &mut len))?;
        Ok(value.assume_init())
    }
}
