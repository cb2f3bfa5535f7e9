//! From a signal handler to the tasks that wait.
//!
//! A handler may not call a waker. So it counts the signal and rings a bell, which is a socket, and the
//! relay thread wakes those who listen. A listener is ready when the count is not the one it last saw.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

/// The writing end of the pipe. It is never closed.
static BELL: AtomicI32 = AtomicI32::new(-1);
/// Whether a byte is on its way to the relay thread. With one at most, the pipe cannot fill.
static RUNG: AtomicBool = AtomicBool::new(false);

static RELAY: Mutex<Relay> = Mutex::new(Relay { pid: None, signals: BTreeMap::new() });

struct Relay {
    /// The process in which the thread was started. A fork leaves the thread behind.
    pid: Option<u32>,
    /// The signals that have a handler.
    signals: BTreeMap<c_int, Arc<Tally>>,
}

/// The deliveries of one signal, and who waits for the next.
#[derive(Debug, Default)]
struct Tally {
    count: AtomicU64,
    /// By listener: the count that it saw, and its waker.
    waiting: Mutex<BTreeMap<u64, (u64, Waker)>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tally {
    /// The signal handler.
    fn deliver(&self) {
        self.count.fetch_add(1, SeqCst);
        if !RUNG.swap(true, SeqCst) {
            // SAFETY: the descriptor is open, and the buffer is one byte long.
            unsafe { libc::write(BELL.load(SeqCst), b"!".as_ptr().cast(), 1) };
        }
    }

    fn take_due(&self, due: &mut Vec<Waker>) {
        let mut waiting = lock(&self.waiting);
        let count = self.count.load(SeqCst);
        for (id, (seen, waker)) in std::mem::take(&mut *waiting) {
            if seen == count { drop(waiting.insert(id, (seen, waker))) } else { due.push(waker) }
        }
    }
}

impl Relay {
    fn tally(&mut self, signal: c_int) -> io::Result<Arc<Tally>> {
        self.start()?;
        if let Some(tally) = self.signals.get(&signal) {
            return Ok(tally.clone());
        }
        let tally = Arc::<Tally>::default();
        let handler = tally.clone();
        // SAFETY: `deliver` uses only atomics and `write`, which are async-signal-safe, and cannot panic.
        unsafe { signal_hook_registry::register(signal, move || handler.deliver()) }?;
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
    let mut due = Vec::new();
    while ear.read_exact(&mut [0]).is_ok() {
        // Before the counts are read: a signal that they miss will ring again.
        RUNG.store(false, SeqCst);
        lock(&RELAY).signals.values().for_each(|tally| tally.take_due(&mut due));
        for waker in due.drain(..) {
            drop(catch_unwind(AssertUnwindSafe(|| waker.wake())));
        }
    }
}

/// Hears of each delivery of one signal from its creation on. It needs no runtime.
#[derive(Debug)]
pub(crate) struct Listener {
    tally: Arc<Tally>,
    id: u64,
    seen: u64,
}

impl Listener {
    pub(crate) fn new(signal: c_int) -> io::Result<Listener> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        if signal <= 0 || signal_hook_registry::FORBIDDEN.contains(&signal) {
            return Err(io::Error::other(format!("Refusing to register signal {signal}")));
        }
        let tally = lock(&RELAY).tally(signal)?;
        Ok(Listener { seen: tally.count.load(SeqCst), id: NEXT_ID.fetch_add(1, Relaxed), tally })
    }

    /// Ready if the signal has come since this was last ready.
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        // Wakers are cloned and dropped outside the lock: either may run any code.
        let waker = waker.clone();
        let mut waiting = lock(&self.tally.waiting);
        let count = self.tally.count.load(SeqCst);
        if std::mem::replace(&mut self.seen, count) != count {
            return Poll::Ready(());
        }
        let _displaced = waiting.insert(self.id, (count, waker));
        drop(waiting);
        Poll::Pending
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _waker = lock(&self.tally.waiting).remove(&self.id);
    }
}
