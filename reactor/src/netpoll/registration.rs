//! A task's side of the netpoller.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use gmp_sys::cache;
use mio::event::Source;
use mio::{Interest, Token};

use super::IoCount;
use super::desc::{Direction, EntryId, PollDesc};
use super::readiness::{Snapshot, flag};
use super::shard::Shard;
use crate::ShutDown;

/// A source that a [`Shard`] watches for as long as this owns it.
pub struct Registered<S: Source> {
    registration: Registration,
    /// `None` only while this is taken apart.
    source: Option<S>,
}

impl<S: Source> Registered<S> {
    /// Has `shard` watch `source`, edge-triggered, for `interest`.
    pub fn new(shard: Arc<Shard>, mut source: S, interest: Interest) -> io::Result<Self> {
        let (token, desc) = shard.table().allocate()?;
        let registration = Registration { desc: desc.into(), shard, token };
        let shard = &registration.shard;
        shard.with_registry(|registry| registry.register(&mut source, token, interest))??;
        shard.count(IoCount::Registered, 1);
        Ok(Self { registration, source: Some(source) })
    }

    /// What is watched.
    #[inline]
    pub fn source(&self) -> &S {
        self.source.as_ref().expect("it has not been taken apart")
    }

    /// Its readiness, and the places to wait for that.
    #[inline]
    pub fn registration(&self) -> &Registration {
        &self.registration
    }

    /// Stops watching the source, and gives it back.
    pub fn deregister(mut self) -> io::Result<S> {
        let mut source = self.source.take().expect("it has not been taken apart");
        self.registration.stop_watching(&mut source).map(|()| source)
    }
}

impl<S: Source> Drop for Registered<S> {
    fn drop(&mut self) {
        if let Some(source) = &mut self.source {
            // If this fails, events may go on arriving, but for a generation that is over.
            let _ = self.registration.stop_watching(source);
        }
    }
}

/// The part of a [`Registered`] source that does not depend on its type.
pub struct Registration {
    /// Points into the table of `shard`.
    desc: NonNull<PollDesc>,
    shard: Arc<Shard>,
    token: Token,
}

// SAFETY: `desc` stands for a `&PollDesc`, and `PollDesc` and `Shard` are `Sync`.
unsafe impl Send for Registration {}
// SAFETY: as for `Send`.
unsafe impl Sync for Registration {}
impl UnwindSafe for Registration {}
impl RefUnwindSafe for Registration {}

impl Registration {
    #[inline]
    fn desc(&self) -> &PollDesc {
        // SAFETY: the table neither moves nor frees an entry until it is dropped, and `shard` keeps it.
        unsafe { self.desc.as_ref() }
    }

    /// The flags as they are now.
    #[inline]
    pub fn snapshot(&self) -> Snapshot {
        self.desc().readiness.load()
    }

    /// Sets `flags` without waiting for the kernel, so that the next operation is tried at once.
    pub fn assume(&self, flags: u8) {
        self.desc().readiness.set(self.snapshot().generation(), flags);
    }

    /// Clears `flags`, unless there has been an event since `seen`.
    #[inline]
    pub fn clear(&self, seen: Snapshot, flags: u8) {
        self.desc().readiness.clear(seen, flags);
    }

    /// Waits for any of the flags in `wanted`, displacing the last task that did so in this `direction`.
    /// Fails once the netpoller has shut down.
    #[inline]
    pub fn poll_ready(
        &self,
        cx: &Context<'_>,
        direction: Direction,
        wanted: u8,
    ) -> Poll<io::Result<Snapshot>> {
        self.desc().poll_slot(direction, wanted, cx.waker()).map(unless_shut_down)
    }

    /// Sets every flag, and adds the wakers of all its waiters to `ready`.
    pub fn wake_all(&self, ready: &mut Vec<std::task::Waker>) {
        self.desc().deliver(self.snapshot().generation(), !flag::SHUTDOWN, ready);
    }

    /// Whether its netpoller has shut down.
    pub fn is_shut_down(&self) -> bool {
        self.snapshot().flags() & flag::SHUTDOWN != 0
    }

    /// A place to wait that displaces nobody.
    #[inline]
    pub fn waiter(&self) -> Waiter<'_> {
        Waiter { desc: self.desc(), entry_id: None }
    }

    fn stop_watching(&self, source: &mut dyn Source) -> io::Result<()> {
        self.shard.count(IoCount::Deregistered, 1);
        // A netpoller that has shut down watches nothing.
        self.shard.with_registry(|registry| registry.deregister(source)).unwrap_or(Ok(()))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.shard.table().release(self.token, self.desc());
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registration").field("token", &self.token.0).finish_non_exhaustive()
    }
}

/// One of any number of waits on a [`Registration`]. Dropping it leaves nothing behind.
pub struct Waiter<'a> {
    desc: &'a PollDesc,
    entry_id: Option<EntryId>,
}

impl Waiter<'_> {
    /// Waits for any of the flags in `wanted`. Fails once the netpoller has shut down.
    #[inline]
    pub fn poll_ready(&mut self, cx: &Context<'_>, wanted: u8) -> Poll<io::Result<Snapshot>> {
        self.desc.poll_queued(&mut self.entry_id, wanted, cx.waker()).map(unless_shut_down)
    }

    /// Asks the processor for what the end of the wait will touch.
    #[inline]
    pub fn prefetch(&self) {
        cache::prefetch(self.desc);
    }
}

impl UnwindSafe for Waiter<'_> {}
impl RefUnwindSafe for Waiter<'_> {}

impl fmt::Debug for Waiter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Waiter").field("entry_id", &self.entry_id).finish_non_exhaustive()
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(entry_id) = self.entry_id {
            self.desc.cancel(entry_id);
        }
    }
}

#[inline]
fn unless_shut_down(seen: Snapshot) -> io::Result<Snapshot> {
    if seen.flags() & flag::SHUTDOWN == 0 { Ok(seen) } else { Err(ShutDown.into()) }
}
