//! Child processes: [`std::process`] with waits that cost no thread.
//!
//! ```
//! # #[cfg(windows)] fn main() {}
//! # #[cfg(unix)] #[gmp::main] async fn main() -> std::io::Result<()> {
//! let output = gmp::process::Command::new("echo").arg("hello").output().await?;
//! assert_eq!(output.stdout, b"hello\n");
//! # Ok(()) }
//! ```
//!
//! Dropping a [`Child`], or a future that owns one, lets the process run on, unless
//! [`Command::kill_on_drop`] was set. Either way it is reaped when it ends, and leaves no zombie.
//!
//! On Linux a wait uses a pidfd. On other Unixes, and to reap a child that was dropped, gmp listens for `SIGCHLD`
//! as [`signal`](crate::signal) does. On Windows the system's thread pool waits, and each read or write of a pipe
//! is a blocking job.

mod child;
mod command;
mod exit;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod stdio;

pub use child::Child;
pub use command::Command;
pub use stdio::{ChildStderr, ChildStdin, ChildStdout};
