//! Waiting for signals.
//!
//! On Unix, listening for a signal replaces its default action **for the life of the process**: after one call
//! of [`ctrl_c`], Ctrl-C no longer ends the program by itself. A handler that was installed earlier still runs.
//! The first listener starts a thread, `gmp-signal`, that sleeps until a signal comes. On Windows the default
//! action is back whenever nobody listens.
//!
//! A listener works on after the runtime that made it has ended.

#[cfg(unix)]
pub mod unix;
#[cfg(windows)]
pub mod windows;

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
/// On Unix, outside a runtime with I/O enabled.
pub async fn ctrl_c() -> io::Result<()> {
    #[cfg(unix)]
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    #[cfg(windows)]
    windows::ctrl_c()?.recv().await;
    Ok(())
}
