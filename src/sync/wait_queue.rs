//! The first-come, first-served queue in which tasks wait for every channel and lock.
//!
//! It lives inside its primitive's [`Lock`](gmp_lock::Lock), and owns its entries: a waiting future
//! keeps only a [`Ticket`]. So there is no `unsafe` here, and a future that is forgotten leaks one entry.
//!
//! An entry is *queued* from `push` until someone serves it, and stays *served*, holding whatever the
//! server left in it, until its ticket is handed back.

use gmp_lock::Wakeups;
use std::num::NonZeroU32;
use std::task::{Poll, Waker};

/// A queue that empties gives back its memory if it has room for more entries than this.
const KEEP: usize = 32;

/// An index into `entries`, plus one.
type Link = Option<NonZeroU32>;

/// Names an entry. Its future must hand it back, by `poll` or `cancel`, to the queue that issued it.
#[derive(Debug)]
pub(crate) struct Ticket(NonZeroU32);

struct Entry<T> {
    /// Present exactly while the entry is queued.
    waker: Option<Waker>,
    prev: Link,
    next: Link,
    /// None while the entry is vacant.
    value: Option<T>,
}

/// What became of an entry whose future gave up.
pub(crate) enum Cancelled<T> {
    /// Nobody had served it.
    Queued(T),
    /// It had been served, so what it was given may have to be passed on.
    Served(T),
}

pub(crate) struct WaitQueue<T> {
    entries: Vec<Entry<T>>,
    head: Link,
    tail: Link,
    vacant: Link,
    tickets: u32,
}

impl<T> Default for WaitQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> WaitQueue<T> {
    pub(crate) const fn new() -> Self {
        WaitQueue { entries: Vec::new(), head: None, tail: None, vacant: None, tickets: 0 }
    }

    #[inline]
    fn entry(&mut self, at: NonZeroU32) -> &mut Entry<T> {
        &mut self.entries[at.get() as usize - 1]
    }

    /// Whether no entry is queued.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    /// Whether the entry has yet to be served.
    pub(crate) fn is_queued(&self, ticket: &Ticket) -> bool {
        self.entries[ticket.0.get() as usize - 1].waker.is_some()
    }

    /// Queues `value` at the back.
    #[inline(always)]
    pub(crate) fn push(&mut self, waker: &Waker, value: T) -> Ticket {
        let entry = Entry { waker: Some(waker.clone()), prev: self.tail, next: None, value: Some(value) };
        let at = match self.vacant {
            Some(at) => {
                self.vacant = std::mem::replace(self.entry(at), entry).next;
                at
            }
            None => self.grow(entry),
        };
        match self.tail.replace(at) {
            Some(tail) => self.entry(tail).next = Some(at),
            None => self.head = Some(at),
        }
        self.tickets += 1;
        Ticket(at)
    }

    #[cold]
    fn grow(&mut self, entry: Entry<T>) -> NonZeroU32 {
        self.entries.push(entry);
        u32::try_from(self.entries.len()).ok().and_then(NonZeroU32::new).expect("fewer than 2^32 waiters")
    }

    /// The value of the entry that has been queued longest.
    #[inline]
    pub(crate) fn front(&mut self) -> Option<&mut T> {
        self.entry(self.head?).value.as_mut()
    }

    /// Serves the entry that has been queued longest, and returns its value to be filled in.
    #[inline]
    pub(crate) fn serve_front(&mut self, wakeups: &mut Wakeups) -> Option<&mut T> {
        Some(self.serve(self.head?, wakeups))
    }

    /// Serves the entry that was queued last.
    pub(crate) fn serve_back(&mut self, wakeups: &mut Wakeups) -> Option<&mut T> {
        Some(self.serve(self.tail?, wakeups))
    }

    /// Serves the first entry for which `pick` holds.
    #[inline(always)]
    pub(crate) fn serve_first(
        &mut self,
        wakeups: &mut Wakeups,
        mut pick: impl FnMut(&mut T) -> bool,
    ) -> Option<&mut T> {
        let mut at = self.head?;
        while !self.entry(at).value.as_mut().is_some_and(&mut pick) {
            at = self.entry(at).next?;
        }
        Some(self.serve(at, wakeups))
    }

    /// Serves every queued entry, leaving its value as it is.
    #[inline]
    pub(crate) fn serve_all(&mut self, wakeups: &mut Wakeups) {
        while self.serve_front(wakeups).is_some() {}
    }

    #[inline(always)]
    fn serve(&mut self, at: NonZeroU32, wakeups: &mut Wakeups) -> &mut T {
        wakeups.wake(self.unlink(at).expect("a linked entry has a waker"));
        self.entry(at).value.as_mut().expect("a linked entry has a value")
    }

    /// Returns the waker, if the entry was queued.
    #[inline(always)]
    fn unlink(&mut self, at: NonZeroU32) -> Option<Waker> {
        let entry = self.entry(at);
        let (waker, prev, next) = (entry.waker.take()?, entry.prev, entry.next);
        match prev {
            Some(prev) => self.entry(prev).next = next,
            None => self.head = next,
        }
        match next {
            Some(next) => self.entry(next).prev = prev,
            None => self.tail = prev,
        }
        Some(waker)
    }

    /// Once the entry has been served, takes its ticket and returns its value. Until then, keeps its
    /// waker up to date.
    #[inline(always)]
    pub(crate) fn poll(
        &mut self,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
        wakeups: &mut Wakeups,
    ) -> Poll<T> {
        let at = ticket.as_ref().expect("a waiter has a ticket").0;
        let stored = &mut self.entry(at).waker;
        if stored.is_some() {
            wakeups.register(stored, waker);
            return Poll::Pending;
        }
        *ticket = None;
        Poll::Ready(self.vacate(at))
    }

    /// Takes an entry out, whatever became of it.
    #[inline]
    pub(crate) fn cancel(&mut self, ticket: Ticket, wakeups: &mut Wakeups) -> Cancelled<T> {
        match self.unlink(ticket.0) {
            Some(waker) => {
                wakeups.discard(waker);
                Cancelled::Queued(self.vacate(ticket.0))
            }
            None => Cancelled::Served(self.vacate(ticket.0)),
        }
    }

    #[inline(always)]
    fn vacate(&mut self, at: NonZeroU32) -> T {
        let next = self.vacant.replace(at);
        let entry = self.entry(at);
        entry.next = next;
        let value = entry.value.take().expect("a ticket names an entry");
        self.tickets -= 1;
        if self.tickets == 0 && self.entries.len() > KEEP {
            self.shrink();
        }
        value
    }

    #[cold]
    fn shrink(&mut self) {
        *self = Self::new();
    }
}
