//! Child processes: [`std::process`] with waits that cost no thread.
//!
//! ```
//! # #[gmp::main] async fn main() -> std::io::Result<()> {
//! let output = gmp::process::Command::new("echo").arg("hello").output().await?;
//! assert_eq!(output.stdout, b"hello\n");
//! # Ok(()) }
//! ```
//!
//! Dropping a [`Child`], or a future that owns one, lets the process run on, unless
//! [`Command::kill_on_drop`] was set. Either way it is reaped when it ends, and leaves no zombie.
//!
//! On Linux a wait uses a pidfd. Elsewhere, and to reap a child that was dropped, gmp listens for `SIGCHLD`
//! as [`signal`](crate::signal) does.

mod child;
mod command;
mod exit;
mod orphans;
mod stdio;

pub use child::Child;
pub use command::Command;
pub use stdio::{ChildStderr, ChildStdin, ChildStdout};
