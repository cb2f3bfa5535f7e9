//! Winsock's side of what `unix/socket.rs` documents.

use std::ffi::c_int;
use std::io;
pub use std::os::windows::io::AsSocket;

use socket2::{Domain, SockRef, Socket, Type};

pub const PEEK: c_int = windows_sys::Win32::Networking::WinSock::MSG_PEEK;
pub const NO_SIGNAL: c_int = 0;
/// Here it takes an address from a live listener, and a closed connection is in no listener's way.
pub const REUSE_IS_HARMLESS: bool = false;
pub const REPORTS_URGENT_DATA: bool = false;

pub fn nonblocking(domain: Domain, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(domain, kind, None)?;
    socket.set_nonblocking(true).map(|()| socket)
}

pub fn is_in_progress(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

pub fn is_tcp(_: SockRef<'_>) -> bool {
    false
}
