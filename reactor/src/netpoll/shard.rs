//! One epoll or kqueue instance, or one completion port, and the sources that it watches.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};
use std::task::Waker;
use std::time::Duration;

use super::IoCount;
use super::readiness::flag;
use super::table::{OWN_TOKEN, Table};
use crate::ShutDown;
use crate::shim::Mutex;

/// A part of a netpoller.
// The counts of its `Arc`, which each source changes, get a cache line to themselves.
#[repr(align(128))]
pub struct Shard {
    /// Held by the thread that polls. `None` after shutdown.
    selector: Mutex<Option<Selector>>,
    /// Locked for writing only by shutdown, which leaves `None`.
    registry: RwLock<Option<mio::Registry>>,
    table: Table,
    counts: [AtomicU64; 3],
}

struct Selector {
    poll: mio::Poll,
    events: mio::Events,
}

impl Shard {
    pub(super) fn new(poll: mio::Poll, max_events: usize) -> io::Result<Shard> {
        // The kernel refuses an empty buffer and a huge one. What does not fit comes with the next poll.
        let events = mio::Events::with_capacity(max_events.clamp(1, 1 << 20));
        Ok(Shard {
            registry: RwLock::new(Some(poll.registry().try_clone()?)),
            selector: Mutex::new(Some(Selector { poll, events })),
            table: Table::default(),
            counts: Default::default(),
        })
    }

    #[inline]
    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    /// Calls `f`, unless the netpoller has shut down.
    pub(super) fn with_registry<R>(&self, f: impl FnOnce(&mio::Registry) -> R) -> io::Result<R> {
        self.registry
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .map(f)
            .ok_or_else(|| ShutDown.into())
    }

    pub(super) fn counted(&self, what: IoCount) -> u64 {
        self.counts[what as usize].load(Relaxed)
    }

    #[inline]
    pub(super) fn count(&self, what: IoCount, count: u64) {
        if cfg!(tokio_unstable) && count > 0 {
            self.counts[what as usize].fetch_add(count, Relaxed);
        }
    }

    /// Does nothing if another thread is polling.
    pub(super) fn poll_now(&self, ready: &mut Vec<Waker>) {
        if let Some(Some(selector)) = self.selector.try_lock().as_deref_mut() {
            selector.wait(Some(Duration::ZERO));
            self.deliver(selector, ready);
        }
    }

    /// Gives `sleep` the way to wait for this shard's events. Nobody else polls it meanwhile.
    pub(super) fn poll_with(
        &self,
        sleep: impl FnOnce(&mut dyn FnMut(Option<Duration>)),
        ready: &mut Vec<Waker>,
    ) {
        if let Some(selector) = &mut *self.selector.lock() {
            selector.events.clear();
            sleep(&mut |timeout| selector.wait(timeout));
            self.deliver(selector, ready);
        }
    }

    fn deliver(&self, selector: &Selector, ready: &mut Vec<Waker>) {
        let events = || selector.events.iter().filter(|event| event.token() != OWN_TOKEN);
        events().skip(1).for_each(|event| self.table.prefetch(event.token()));
        let delivered = events().map(|event| self.table.deliver(event.token(), flags_of(event), ready));
        self.count(IoCount::Events, delivered.fold(0, |count, ()| count + 1));
    }

    pub(super) fn shut_down(&self, ready: &mut Vec<Waker>) {
        self.table.shut_down(ready);
        *self.selector.lock() = None;
        *self.registry.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Selector {
    fn wait(&mut self, timeout: Option<Duration>) {
        match self.poll.poll(&mut self.events, timeout) {
            Ok(()) => {}
            // A signal is one more reason to return early.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.events.clear(),
            Err(error) => panic!("the netpoller cannot wait for events: {error}"),
        }
    }
}

fn flags_of(event: &mio::event::Event) -> u8 {
    let when = |condition, flags| if condition { flags } else { 0 };
    when(event.is_readable(), flag::READABLE)
        | when(event.is_writable(), flag::WRITABLE)
        | when(event.is_read_closed(), flag::READ_CLOSED)
        | when(event.is_write_closed(), flag::WRITE_CLOSED)
        | when(event.is_priority(), flag::PRIORITY | flag::MARKED)
        | when(event.is_error(), flag::ERROR)
}
