//! A dump on SIGQUIT.

use super::{dump, report};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

/// From now on, SIGQUIT (`Ctrl-\`) prints a [`dump`] on standard error, and the program runs on.
/// `GMP_DEBUG=sigquit=1` does the same.
///
/// # Errors
/// If the system refuses the thread or the pair of descriptors that this keeps.
pub fn dump_on_sigquit() -> io::Result<()> {
    static INSTALLED: Mutex<bool> = Mutex::new(false);
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    if *installed {
        return Ok(());
    }
    let (bell, mut listener) = UnixStream::pair()?;
    bell.set_nonblocking(true)?;
    std::thread::Builder::new().name("gmp-sigquit".into()).spawn(move || {
        while listener.read_exact(&mut [0]).is_ok() {
            report(format_args!("SIGQUIT: {}\n", dump()));
        }
    })?;
    // SAFETY: the action makes one `send` that does not block, and allocates nothing.
    unsafe { signal_hook_registry::register(libc::SIGQUIT, move || drop((&bell).write(&[0]))) }?;
    *installed = true;
    Ok(())
}
