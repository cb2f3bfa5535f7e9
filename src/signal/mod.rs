//! Waiting for signals.
//!
//! Listening for a signal replaces its default action **for the life of the process**: after one call of
//! [`ctrl_c`], Ctrl-C no longer ends the program by itself. A handler that was installed earlier still runs.
//!
//! The first listener starts a thread, `gmp-signal`, that sleeps until a signal comes. It serves every
//! runtime in the process, so a listener works on after the runtime that made it has ended.

pub(crate) mod relay;
pub mod unix;

use std::io;

/// Waits for the next Ctrl-C (`SIGINT`). It starts listening when it is first polled.
///
/// ```no_run
/// # #[gmp::main] async fn main() -> std::io::Result<()> {
/// gmp::signal::ctrl_c().await?;
/// println!("shutting down");
/// # Ok(()) }
/// ```
///
/// # Panics
/// Outside a runtime with I/O enabled.
pub async fn ctrl_c() -> io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}
