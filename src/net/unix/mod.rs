//! Pipes, and the types that go with Unix sockets.

mod addr;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;
mod ucred;

pub use addr::SocketAddr;
pub use socket::Permissions;
pub use stream::shared::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
pub use ucred::UCred;

/// A user's id.
#[allow(non_camel_case_types)]
pub type uid_t = u32;

/// A group's id.
#[allow(non_camel_case_types)]
pub type gid_t = u32;

/// A process's id.
#[allow(non_camel_case_types)]
pub type pid_t = i32;

/// A file's permission bits.
#[allow(non_camel_case_types)]
pub type mode_t = libc::mode_t;
