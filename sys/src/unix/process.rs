//! Learning that a child has ended.

use std::io;
use std::os::fd::OwnedFd;

pub use super::orphans::adopt;
use super::signal::{Listener, listen};

/// Hears when any child may have ended.
pub fn listen_for_children() -> io::Result<Listener> {
    listen(libc::SIGCHLD)
}

/// A descriptor that turns readable when the process ends. None before Linux 5.3, in a sandbox that forbids
/// it, at the limit on descriptors, and on other systems.
pub fn pidfd(_pid: u32) -> Option<OwnedFd> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes two integers, and nobody else has the descriptor that it returns.
    if let fd @ 0.. = unsafe { libc::syscall(libc::SYS_pidfd_open, _pid, 0) } {
        // SAFETY: as above.
        return Some(unsafe { std::os::fd::FromRawFd::from_raw_fd(fd as _) });
    }
    None
}
