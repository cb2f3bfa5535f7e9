//! Named pipes.
//!
//! A [`NamedPipeServer`] is one instance of a pipe, and serves one client. Make the next instance before
//! dropping the last: while there is none, a client finds no such pipe.
//!
//! ```
//! use gmp::io::{AsyncReadExt, AsyncWriteExt};
//! use gmp::net::windows::named_pipe::{ClientOptions, ServerOptions};
//!
//! # #[gmp::main] async fn main() -> std::io::Result<()> {
//! let name = format!(r"\\.\pipe\greeter-{}", std::process::id());
//! let mut server = ServerOptions::new().first_pipe_instance(true).create(&name)?;
//! let mut client = ClientOptions::new().open(&name)?;
//! server.connect().await?;
//!
//! client.write_u8(7).await?;
//! assert_eq!(server.read_u8().await?, 7);
//! # Ok(()) }
//! ```
//!
//! A write copies its bytes and returns, and the next one waits until the pipe has taken those. Flushing and
//! shutting down do nothing: the other end reads the end of the input once this one is dropped.

mod ends;
mod options;

pub use ends::{NamedPipeClient, NamedPipeServer, PipeEnd, PipeInfo, PipeMode};
pub use options::{ClientOptions, ServerOptions};
