//! The one thread of the process that makes goready for code which may not: a signal handler, an
//! allocator or the scheduler itself. It also keeps the real
//! time for runtimes whose clocks are paused.

use super::table::{Mailbox, Sleeper, Table, Woken};
use crate::task::GRef;
use gmp_reactor::nanotime;
use gmp_sys::critical::Held;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*, compiler_fence};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Waker;
use std::thread::{self, Thread};
use std::time::Duration;

/// A deadline, and a number that tells equal ones apart.
pub type Key = (u64, u64);

#[cfg(not(all(gmp_loom, test)))]
pub(crate) static TABLE: Table<GRef, 4096> = Table::new();
#[cfg(not(all(gmp_loom, test)))]
static MAILBOX: Mailbox<GRef> = Mailbox::new();
// Loom's atomics have no `const` constructor. The models make their own, and never use these.
#[cfg(all(gmp_loom, test))]
pub(crate) static TABLE: std::sync::LazyLock<Table<GRef, 1>> = std::sync::LazyLock::new(Table::new);
#[cfg(all(gmp_loom, test))]
static MAILBOX: std::sync::LazyLock<Mailbox<GRef>> = std::sync::LazyLock::new(Mailbox::default);
static WAKE_EVERYONE: AtomicBool = AtomicBool::new(false);
/// Stands in for the thread's token, which a wake may use up: starting an M can wait on a channel.
static RUNG: AtomicBool = AtomicBool::new(false);
static ALARMS: Mutex<BTreeMap<Key, Waker>> = Mutex::new(BTreeMap::new());
/// None if the thread could not be started.
static THREAD: OnceLock<Option<Thread>> = OnceLock::new();

impl Sleeper for GRef {
    fn is_gone(&self) -> bool {
        self.is_finished()
    }
}

thread_local!(static IN_TABLE: Cell<bool> = const { Cell::new(false) });

/// Calls `f`, which takes a lock of the table, so that a signal handler on this thread knows not to.
#[inline]
pub(crate) fn in_table<R>(f: impl FnOnce() -> R) -> R {
    let outer = IN_TABLE.replace(true);
    // Both pair with the signal's delivery.
    compiler_fence(SeqCst);
    let result = f();
    compiler_fence(SeqCst);
    IN_TABLE.set(outer);
    result
}

#[inline]
pub(crate) fn is_in_table() -> bool {
    IN_TABLE.get()
}

fn lock<T>(mutex: &Mutex<T>) -> Held<MutexGuard<'_, T>> {
    Held::new(|| mutex.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Whether any call may have parked.
#[inline]
pub fn has_started() -> bool {
    matches!(THREAD.get(), Some(Some(_)))
}

/// Returns whether it runs.
#[cold]
pub(crate) fn start() -> bool {
    let spawn = || thread::Builder::new().name("gmp-relay".into()).spawn(run).ok();
    THREAD.get_or_init(|| spawn().map(|relay| relay.thread().clone())).is_some()
}

/// Takes no lock and allocates nothing.
fn ring() {
    RUNG.swap(true, Release);
    THREAD.get().into_iter().flatten().for_each(Thread::unpark);
}

pub(crate) fn post(woken: Woken<GRef>) {
    if MAILBOX.post(woken) {
        ring();
    }
}

/// For one who cannot tell whom to wake. A futex may wake for no reason.
pub(crate) fn wake_everyone() {
    WAKE_EVERYONE.store(true, Release);
    ring();
}

/// Makes every goready that has been left to the relay so far, or waits for it to.
pub(crate) fn flush() {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    if WAKE_EVERYONE.swap(false, Acquire) {
        in_table(|| TABLE.choose_everyone(&MAILBOX));
    }
    MAILBOX.take().for_each(GRef::goready);
}

/// Has the relay call `waker` at `deadline`, in real time.
pub fn wake_at(deadline: u64, waker: Waker) -> Key {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let (key, mut alarms) = ((deadline, SERIAL.fetch_add(1, Relaxed)), lock(&ALARMS));
    alarms.insert(key, waker);
    if alarms.first_key_value().is_some_and(|(first, _)| *first == key) {
        ring();
    }
    key
}

pub(crate) fn cancel(key: Key) {
    let waker = lock(&ALARMS).remove(&key);
    drop(waker);
}

fn run() {
    loop {
        flush();
        let (now, mut alarms) = (nanotime(), lock(&ALARMS));
        let later = alarms.split_off(&(now + 1, 0));
        let due = std::mem::replace(&mut *alarms, later);
        let next = alarms.first_key_value().map(|((deadline, _), _)| Duration::from_nanos(deadline - now));
        drop(alarms);
        due.into_values().for_each(Waker::wake);
        if !RUNG.swap(false, Acquire) {
            next.map_or_else(thread::park, thread::park_timeout);
        }
    }
}
