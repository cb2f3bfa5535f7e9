use std::io;
use std::os::fd::BorrowedFd;

use super::{gid_t, pid_t, uid_t};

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

    pub(super) fn of_peer(socket: BorrowedFd<'_>) -> io::Result<UCred> {
        gmp_sys::socket::peer_credentials(socket).map(|(pid, uid, gid)| UCred { pid, uid, gid })
    }
}
