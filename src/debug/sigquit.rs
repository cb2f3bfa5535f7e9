//! A dump on SIGQUIT.

use super::{dump, report};
use gmp_sys::signal;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

/// From now on, SIGQUIT (`Ctrl-\`, or on Windows Ctrl-Break) prints a [`dump`] on standard error, and the
/// program runs on. `GMP_DEBUG=sigquit=1` does the same.
///
/// # Errors
/// If the system refuses the threads or the pair of descriptors that this keeps.
pub fn dump_on_sigquit() -> io::Result<()> {
    static INSTALLED: Mutex<bool> = Mutex::new(false);
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    if *installed {
        return Ok(());
    }
    let mut listener = signal::listen(signal::QUIT)?;
    thread::Builder::new().name("gmp-sigquit".into()).spawn(move || {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            while listener.poll(&waker).is_pending() {
                thread::park();
            }
            report(format_args!("SIGQUIT: {}\n", dump()));
        }
    })?;
    *installed = true;
    Ok(())
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
