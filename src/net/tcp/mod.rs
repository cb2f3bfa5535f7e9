//! The halves of a [`TcpStream`](super::TcpStream).

pub(super) mod listener;
pub(super) mod socket;
pub(super) mod stream;

pub use stream::shared::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
