//! A task's side of the netpoller.

use std::os::fd::RawFd;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use mio::unix::SourceFd;
use mio::{Interest, Token};

use super::desc::{Direction, EntryId, PollDesc};
use super::readiness::{Snapshot, flag};
use super::{IoCount, Netpoller, shutting_down};

/// A descriptor that a [`Netpoller`] watches. Drop this before closing the descriptor.
///
/// The other order is memory-safe, but may stop the watch on whichever descriptor reuses the number.
pub struct Registration {
    /// Points into the table of `poller`.
    desc: NonNull<PollDesc>,
    poller: Arc<Netpoller>,
    token: Token,
    /// `None` once the kernel has been told to stop watching.
    fd: Option<RawFd>,
}

// SAFETY: `desc` stands for a `&PollDesc`, and `PollDesc` and `Netpoller` are `Sync`.
unsafe impl Send for Registration {}
// SAFETY: as for `Send`.
unsafe impl Sync for Registration {}
impl UnwindSafe for Registration {}
impl RefUnwindSafe for Registration {}

impl Registration {
    /// Has `poller` watch `fd`, edge-triggered, for `interest`.
    pub fn new(poller: Arc<Netpoller>, fd: RawFd, interest: Interest) -> io::Result<Self> {
        let (token, desc) = poller.table.allocate()?;
        let mut this = Self { desc: desc.into(), poller, token, fd: None };
        this.poller
            .with_handles(|handles| handles.registry()?.register(&mut SourceFd(&fd), token, interest))
            .ok_or_else(shutting_down)??;
        this.fd = Some(fd);
        this.poller.count(IoCount::Registered, 1);
        Ok(this)
    }

    #[inline]
    fn desc(&self) -> &PollDesc {
        // SAFETY: the table neither moves nor frees an entry until it is dropped, and `poller` keeps it.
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

    /// A place to wait that displaces nobody.
    #[inline]
    pub fn waiter(&self) -> Waiter<'_> {
        Waiter { registration: self, entry_id: None }
    }

    /// Does what dropping does, and reports the kernel's answer.
    pub fn deregister(mut self) -> io::Result<()> {
        self.stop_watching()
    }

    fn stop_watching(&mut self) -> io::Result<()> {
        let Some(fd) = self.fd.take() else { return Ok(()) };
        self.poller.count(IoCount::Deregistered, 1);
        // A netpoller that has shut down watches nothing.
        self.poller
            .with_handles(|handles| handles.registry()?.deregister(&mut SourceFd(&fd)))
            .unwrap_or(Ok(()))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // If this fails, events may go on arriving, but for a generation that is over.
        let _ = self.stop_watching();
        self.poller.table.release(self.token, self.desc());
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registration").field("fd", &self.fd).finish_non_exhaustive()
    }
}

/// One of any number of waits on a [`Registration`]. Dropping it leaves nothing behind.
#[derive(Debug)]
pub struct Waiter<'a> {
    registration: &'a Registration,
    entry_id: Option<EntryId>,
}

impl Waiter<'_> {
    /// Waits for any of the flags in `wanted`. Fails once the netpoller has shut down.
    #[inline]
    pub fn poll_ready(&mut self, cx: &Context<'_>, wanted: u8) -> Poll<io::Result<Snapshot>> {
        self.registration.desc().poll_queued(&mut self.entry_id, wanted, cx.waker()).map(unless_shut_down)
    }
}

impl Drop for Waiter<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(entry_id) = self.entry_id {
            self.registration.desc().cancel(entry_id);
        }
    }
}

#[inline]
fn unless_shut_down(seen: Snapshot) -> io::Result<Snapshot> {
    if seen.flags() & flag::SHUTDOWN == 0 { Ok(seen) } else { Err(shutting_down()) }
}
