//! A handler may not call a waker. So it counts the signal and rings a bell, which is a socket, and the relay
//! thread wakes those who listen.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, Mutex};

pub use crate::listener::Listener;
use crate::listener::Tally;
use crate::lock;

pub const QUIT: c_int = libc::SIGQUIT;

/// The bell's writing end. It is never closed.
static BELL: AtomicI32 = AtomicI32::new(-1);
/// Whether a byte is on its way to the relay thread. With one at most, the socket cannot fill.
static RUNG: AtomicBool = AtomicBool::new(false);

static RELAY: Mutex<Relay> = Mutex::new(Relay { pid: None, signals: BTreeMap::new() });

struct Relay {
    /// The process in which the thread was started. A fork leaves the thread behind.
    pid: Option<u32>,
    /// The signals that have a handler.
    signals: BTreeMap<c_int, Arc<Tally>>,
}

pub fn listen(signal: c_int) -> io::Result<Listener> {
    if signal <= 0 || signal_hook_registry::FORBIDDEN.contains(&signal) {
        return Err(io::Error::other(format!("Refusing to register signal {signal}")));
    }
    Ok(lock(&RELAY).tally(signal)?.listen())
}

/// The signal handler.
fn deliver(tally: &Tally) {
    tally.count();
    if !RUNG.swap(true, SeqCst) {
        // SAFETY: the descriptor is open, and the buffer is one byte long.
        unsafe { libc::write(BELL.load(SeqCst), b"!".as_ptr().cast(), 1) };
    }
}

impl Relay {
    fn tally(&mut self, signal: c_int) -> io::Result<Arc<Tally>> {
        self.start()?;
        if let Some(tally) = self.signals.get(&signal) {
            return Ok(tally.clone());
        }
        let tally = Arc::<Tally>::default();
        let handlers = tally.clone();
        // SAFETY: `deliver` uses only atomics and `write`, which are async-signal-safe, and cannot panic.
        unsafe { signal_hook_registry::register(signal, move || deliver(&handlers)) }?;
        self.signals.insert(signal, tally.clone());
        Ok(tally)
    }

    fn start(&mut self) -> io::Result<()> {
        let pid = Some(std::process::id());
        if self.pid != pid {
            let (ear, bell) = UnixStream::pair()?;
            std::thread::Builder::new().name("gmp-signal".into()).spawn(|| relay(ear))?;
            BELL.store(bell.into_raw_fd(), SeqCst);
            RUNG.store(false, SeqCst);
            self.pid = pid;
        }
        Ok(())
    }
}

fn relay(mut ear: UnixStream) {
    while ear.read_exact(&mut [0]).is_ok() {
        // Before the counts are read: a signal that they miss will ring again.
        RUNG.store(false, SeqCst);
        let tallies: Vec<_> = lock(&RELAY).signals.values().cloned().collect();
        tallies.iter().for_each(|tally| tally.wake());
    }
}
