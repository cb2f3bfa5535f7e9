//! Non-blocking calls made into waits: try while the descriptor looks ready, and park when it is not.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::task::{Context, Poll, ready};

use gmp_executor::{WaitReason, note_wait, poll_op};
use gmp_reactor::{Direction, Registered, Registration, Snapshot, flag};

use super::{Interest, Ready};
use crate::runtime::context;

/// Who makes an operation's system call, and so how far its `WouldBlock` is believed.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    /// It is the kernel's word, and refutes even "closed": a FIFO can get a new writer, and a UDP socket
    /// outlives the error that made it look closed.
    Gmp,
    /// The closure may have done anything, and "closed" stays set, as tokio promises.
    User,
}

impl Caller {
    /// Those of `flags` that a `WouldBlock` from this caller clears.
    fn refutes(self, flags: u8) -> u8 {
        match self {
            Caller::Gmp => flags,
            Caller::User => flags & !(flag::READ_CLOSED | flag::WRITE_CLOSED),
        }
    }
}

/// Readiness that a task has seen, and may clear.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub(crate) ready: Ready,
    #[cfg_attr(windows, expect(dead_code, reason = "only `AsyncFd` clears by hand"))]
    seen: Snapshot,
}

impl Event {
    fn new(seen: Snapshot, interest: Interest) -> Event {
        Event { ready: Ready(seen.flags() & interest.flags()), seen }
    }
}

/// The waits on one descriptor.
///
/// The `poll_*` methods remember one task for reading and one for writing. The async methods remember any
/// number.
#[derive(Clone, Copy)]
pub(crate) struct Watch<'a>(&'a Registration);

impl Watch<'_> {
    /// Lets the first operation go ahead without a trip through the netpoller.
    pub(crate) fn assume(self, ready: Ready) {
        self.0.assume(ready.0);
    }

    /// Forgets `ready`, except for "closed", unless there has been news since `event`.
    #[cfg(unix)]
    pub(crate) fn clear(self, event: Event, ready: Ready) {
        self.0.clear(event.seen, Caller::User.refutes(ready.0));
    }

    #[inline]
    fn poll_slot(self, cx: &Context<'_>, interest: Interest) -> Poll<io::Result<Snapshot>> {
        let direction = if interest.is_writable() { Direction::Write } else { Direction::Read };
        self.0.poll_ready(cx, direction, interest.flags())
    }

    pub(crate) fn poll_ready(self, cx: &mut Context<'_>, interest: Interest) -> Poll<io::Result<Event>> {
        unless_interrupted(poll_op(cx, WaitReason::IoWait, |cx| self.poll_slot(cx, interest)), cx)
            .map_ok(|seen| Event::new(seen, interest))
    }

    /// This is free of the budget, as in tokio, where programs count on it being ready again and again.
    pub(crate) async fn ready(self, interest: Interest) -> io::Result<Event> {
        let mut waiter = self.0.waiter();
        poll_fn(|cx| {
            let poll = waiter.poll_ready(cx, interest.flags());
            if poll.is_pending() {
                note_wait(WaitReason::IoWait);
            }
            unless_interrupted(poll, cx).map_ok(|seen| Event::new(seen, interest))
        })
        .await
    }

    /// Calls `f` if the descriptor looks ready.
    #[inline]
    pub(crate) fn try_io<R>(
        self,
        interest: Interest,
        caller: Caller,
        f: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        let seen = self.0.snapshot();
        if seen.flags() & interest.flags() == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let result = f();
        if would_block(&result) {
            self.0.clear(seen, caller.refutes(interest.flags()));
        }
        result
    }

    /// Calls `f` whenever the descriptor looks ready, until it does not block.
    pub(crate) async fn async_io<R>(
        self,
        interest: Interest,
        caller: Caller,
        mut f: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        let mut waiter = self.0.waiter();
        poll_fn(|cx| self.retry(cx, interest, caller, |cx| waiter.poll_ready(cx, interest.flags()), |_| f()))
            .await
    }

    #[inline]
    fn retry<R>(
        self,
        cx: &mut Context<'_>,
        interest: Interest,
        caller: Caller,
        mut wait: impl FnMut(&Context<'_>) -> Poll<io::Result<Snapshot>>,
        mut f: impl FnMut(Snapshot) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        let poll = poll_op(cx, WaitReason::IoWait, |cx| {
            loop {
                let seen = ready!(wait(cx))?;
                let result = f(seen);
                if !would_block(&result) {
                    return Poll::Ready(result);
                }
                let refuted = caller.refutes(interest.flags());
                self.0.clear(seen, refuted);
                if seen.flags() & interest.flags() & !refuted != 0 {
                    // It is closed, so there is no edge to wait for. Let others run between tries.
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        });
        unless_interrupted(poll, cx)
    }
}

#[inline]
fn unless_interrupted<R>(poll: Poll<io::Result<R>>, cx: &mut Context<'_>) -> Poll<io::Result<R>> {
    crate::context::ambient::or_fail(poll, cx, WaitReason::IoWait, |why| Err(why.into()))
}

#[inline]
pub(crate) fn would_block<R>(result: &io::Result<R>) -> bool {
    result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// What the netpoller can watch.
pub(crate) trait Source: gmp_sys::poll::Source {
    /// Makes the system call `f`. On Windows a socket has its next event only if mio sees the `WouldBlock`.
    #[inline]
    fn attempt<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        f()
    }
}

/// A non-blocking descriptor that the netpoller watches. The closures given to it each make one system call.
pub(crate) struct Evented<T: Source>(Registered<T>);

impl<T: Source> Evented<T> {
    #[track_caller]
    pub(crate) fn new(io: T, interest: Interest) -> io::Result<Self> {
        Registered::new(context::shard(io.number()), io, interest.to_mio()).map(Evented)
    }

    #[inline]
    pub(crate) fn get_ref(&self) -> &T {
        self.0.source()
    }

    #[inline]
    pub(crate) fn watch(&self) -> Watch<'_> {
        Watch(self.0.registration())
    }

    #[inline]
    fn call<R>(&self, f: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.get_ref().attempt(|| f(self.get_ref()))
    }

    pub(crate) fn into_inner(self) -> io::Result<T> {
        self.0.deregister()
    }

    /// Calls `f` whenever the descriptor looks ready, until it does not block.
    #[inline]
    pub(crate) fn poll_io<R>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut f: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.watch().retry(
            cx,
            interest,
            Caller::Gmp,
            |cx| self.watch().poll_slot(cx, interest),
            |_| self.call(&mut f),
        )
    }

    /// Like [`poll_io`](Self::poll_io), for a TCP transfer of up to `len` bytes. One that falls short has
    /// emptied or filled the kernel's buffer, so the call that would only say `WouldBlock` is saved.
    ///
    /// A read also stops short at an urgent mark, and before an end of input or an error. If one of those
    /// came before the last event, that event told of it; if after, another event follows. The descriptor
    /// must be watched for [`Interest::PRIORITY`].
    #[inline]
    pub(crate) fn poll_transfer(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        len: usize,
        mut f: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        // Linux moves a little under 2 GiB in one call, however much there is.
        let len = len.min(1 << 30);
        let transfer = |seen: Snapshot| {
            let n = self.call(&mut f)?;
            if 0 < n && n < len && seen.flags() & (flag::MARKED | flag::ERROR) == 0 {
                self.watch().0.clear(seen, interest.flags() & (flag::READABLE | flag::WRITABLE));
            }
            Ok(n)
        };
        self.watch().retry(cx, interest, Caller::Gmp, |cx| self.watch().poll_slot(cx, interest), transfer)
    }

    /// Makes [`poll_transfer`](Self::poll_transfer) wait for the kernel's `WouldBlock` from now on.
    pub(crate) fn distrust_short_transfers(&self) {
        self.watch().0.assume(flag::MARKED);
    }

    /// Calls `f` if the descriptor looks ready.
    #[inline]
    pub(crate) fn try_io<R>(&self, interest: Interest, f: impl FnOnce(&T) -> io::Result<R>) -> io::Result<R> {
        self.watch().try_io(interest, Caller::Gmp, || self.call(f))
    }

    /// [`poll_io`](Self::poll_io) for any number of tasks at once.
    pub(crate) fn async_io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut(&T) -> io::Result<R>,
    ) -> impl Future<Output = io::Result<R>> {
        self.watch().async_io(interest, Caller::Gmp, move || self.call(&mut f))
    }
}

impl<T: Source + fmt::Debug> fmt::Debug for Evented<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get_ref().fmt(f)
    }
}
