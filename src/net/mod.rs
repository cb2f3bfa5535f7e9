//! TCP, UDP, Unix sockets and pipes, and Windows's named pipes, on the netpoller.
//!
//! A future awaits these operations. A goroutine calls [`wait`](crate::Wait::wait) on them, and wraps a
//! stream in [`SyncIo`](crate::io::SyncIo) to get the traits of [`std::io`].
//!
//! ```
//! use std::io::{self, Read, Write};
//!
//! use gmp::Wait;
//! use gmp::io::SyncIo;
//! use gmp::net::{TcpListener, TcpStream};
//!
//! #[gmp::main]
//! fn main() -> io::Result<()> {
//!     let listener = TcpListener::bind("127.0.0.1:0").wait()?;
//!     let addr = listener.local_addr()?;
//!     gmp::go(move || {
//!         let (stream, _) = listener.accept().wait()?;
//!         SyncIo::new(stream).write_all(b"hello")
//!     });
//!
//!     let mut greeting = String::new();
//!     SyncIo::new(TcpStream::connect(addr).wait()?).read_to_string(&mut greeting)?;
//!     assert_eq!(greeting, "hello");
//!     Ok(())
//! }
//! ```
//!
//! These hold for every type here:
//!
//! - It belongs to the runtime in which it was made. Making one outside a runtime, or in one without I/O,
//!   panics. Once that runtime has shut down, waiting on it fails.
//! - Any number of tasks may wait in its async methods at once, and a cancelled call has transferred nothing.
//! - Its `poll_*` methods wake only the last task that asked to read, and the last that asked to write.
//! - Its `try_*` methods never wait. They fail with [`WouldBlock`](std::io::ErrorKind::WouldBlock) until the
//!   netpoller has seen it ready, so call them after `readable` or `writable`.

mod addr;
mod datagram;
mod dial;
mod socket;
mod split;
mod stream;
mod target;
pub mod tcp;
mod transfer;
mod udp;
#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

pub use addr::lookup_host;
pub use dial::{Conn, Listener, dial, listen};
pub use target::ToSocketAddrs;
pub use tcp::listener::TcpListener;
pub use tcp::socket::TcpSocket;
pub use tcp::stream::TcpStream;
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{datagram::UnixDatagram, listener::UnixListener, socket::UnixSocket, stream::UnixStream};
