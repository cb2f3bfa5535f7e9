//! Descriptors: reads into memory that nobody has to zero first, and flags.

use std::ffi::{OsStr, c_int};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::check;

/// macOS refuses a longer read, where Linux shortens it.
const MAX_READ: usize = i32::MAX as usize - 1;

/// One `read`. Returns how many bytes at the start of `buf` it has initialised.
pub fn read(fd: &impl AsFd, buf: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
    // SAFETY: the kernel writes within `buf`.
    let n = unsafe { libc::read(fd.as_fd().as_raw_fd(), buf.as_mut_ptr().cast(), buf.len().min(MAX_READ)) };
    usize::try_from(n).map_err(|_| io::Error::last_os_error())
}

pub fn read_once(file: &File, bytes: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let limit = limit.min(MAX_READ);
    bytes.try_reserve_exact(limit)?;
    loop {
        match read(file, &mut bytes.spare_capacity_mut()[..limit]) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // SAFETY: the kernel has written that many.
            result => return result.inspect(|n| unsafe { bytes.set_len(bytes.len() + n) }),
        }
    }
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.write_at(bytes, offset)
}

pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// `O_RDONLY`, `O_WRONLY` or `O_RDWR`.
pub fn access_mode(fd: &impl AsFd) -> io::Result<c_int> {
    // SAFETY: this command takes no argument.
    Ok(check(unsafe { libc::fcntl(fd.as_fd().as_raw_fd(), libc::F_GETFL) })? & libc::O_ACCMODE)
}

/// Sets or clears `O_NONBLOCK`.
pub fn set_nonblocking(fd: &impl AsFd, nonblocking: bool) -> io::Result<()> {
    let on = c_int::from(nonblocking);
    // SAFETY: this request reads one `int`.
    check(unsafe { libc::ioctl(fd.as_fd().as_raw_fd(), libc::FIONBIO, &raw const on) }).map(drop)
}

/// `fchmod`.
pub fn set_mode(fd: &impl AsFd, mode: libc::mode_t) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    check(unsafe { libc::fchmod(fd.as_fd().as_raw_fd(), mode) }).map(drop)
}
