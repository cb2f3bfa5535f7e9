//! Waiting for a descriptor as the kernel would.

use super::sleep::later;
use super::watch::{self, Direction, Watch};
use super::{Outcome, Stop, WOULD_BLOCK, check, next};
use crate::context::Error;
use crate::context::ambient::Ambient;
use gmp_executor::call::{Caller, Deadline};
use gmp_executor::{WaitReason, interrupt};
use gmp_reactor::{Snapshot, Waiter, flag, nanotime};
use libc::{c_int, c_short};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::task::Poll;
use std::time::Duration;

/// How long a wait relies on what was remembered from earlier calls.
pub(super) const TRUST: Duration = Duration::from_secs(1);
/// The pauses between tries, where the kernel has no event to wait for.
const PAUSES: [Duration; 2] = [Duration::from_micros(250), Duration::from_millis(32)];

/// Which of `events` hold now, with any error or hang-up.
pub(super) fn poll_now(fd: c_int, events: c_short) -> c_short {
    let mut entry = libc::pollfd { fd, events, revents: 0 };
    // SAFETY: it is one entry.
    while check(unsafe { next::poll(&mut entry, 1, 0) }) == Err(Stop::Error(libc::EINTR)) {}
    entry.revents
}

/// Whether a context may interrupt calls on `fd`. `std` panics if it cannot read a child's pipes, or the
/// `SOCK_SEQPACKET` socket over which it starts one.
pub(super) fn is_interruptible(fd: c_int) -> bool {
    watch::int_option(fd, libc::SO_TYPE).is_some_and(|kind| kind != libc::SOCK_SEQPACKET)
}

pub(super) fn interrupted(why: Error) -> Stop {
    Stop::Error(match why {
        Error::Cancelled => libc::ECANCELED,
        Error::DeadlineExceeded => libc::ETIMEDOUT,
    })
}

/// Parks once: until one of `waiters` has one of its flags, `until`, the end of `ambient`, or any other wake. Returns
/// the reason if `ambient` had ended already. On waking it calls `prefetch`, before it drops the waiters.
pub(super) fn park<'a, W: AsMut<[(Waiter<'a>, u8)]> + Send>(
    caller: &Caller,
    waiters: impl FnOnce() -> W + Send,
    until: Option<u64>,
    ambient: Ambient<'_>,
    prefetch: impl Fn() + Send,
) -> Outcome<Option<Error>> {
    if interrupt::is_possible() && interrupt::is_draining() {
        return Err(interrupted(Error::Cancelled));
    }
    caller.wait(WaitReason::IoWait, async move {
        let (mut waiters, mut timeout, mut has_parked) = (waiters(), until.map(Deadline::new), false);
        poll_fn(move |cx| {
            if std::mem::replace(&mut has_parked, true) {
                waiters.as_mut().iter().for_each(|(waiter, _)| waiter.prefetch());
                ambient.prefetch();
                prefetch();
                return Poll::Ready(Ok(None));
            }
            for (waiter, wanted) in waiters.as_mut() {
                if let Poll::Ready(seen) = waiter.poll_ready(cx, *wanted) {
                    return Poll::Ready(seen.map(|_| None).map_err(|_| interrupted(Error::Cancelled)));
                }
            }
            match ambient.watch(cx) {
                Some(why) => Poll::Ready(Ok(Some(why))),
                None => timeout
                    .as_mut()
                    .map_or(Poll::Pending, |timeout| timeout.poll(cx.waker()))
                    .map(|()| Ok(None)),
            }
        })
        .await
    })
}

/// One call on one descriptor, with all the waits that it takes.
pub(super) struct Call<'c, 'a> {
    caller: &'c Caller,
    fd: c_int,
    direction: Direction,
    ambient: Ambient<'a>,
    watch: Option<Arc<Watch>>,
    /// When it began to wait.
    began: Option<u64>,
    /// None until it first waits, and then None inside if it may wait for ever.
    timeout: Option<Option<Duration>>,
    /// Whether it relies on what earlier calls have found.
    trusts: bool,
    pause: Option<Duration>,
    /// The flags from before the last attempt.
    seen: Option<Snapshot>,
}

impl Call<'_, '_> {
    /// Calls `f` with a new one, unless a context has ended it already.
    #[inline]
    pub(super) fn with<R>(
        caller: &Caller,
        fd: c_int,
        direction: Direction,
        f: impl FnOnce(&mut Call<'_, '_>) -> Outcome<R>,
    ) -> Outcome<R> {
        caller.charge();
        Ambient::with(|ambient| {
            if let Some(why) = ambient.is_present().then(|| caller.aside(|| ambient.refusal())).flatten() {
                if is_interruptible(fd) && watch::timeout(fd, direction).is_ok() {
                    return Err(interrupted(why));
                }
            }
            let watch = Watch::find(caller, fd);
            let trusts = watch.is_some();
            f(&mut Call {
                caller,
                fd,
                direction,
                ambient,
                watch,
                began: None,
                timeout: None,
                trusts,
                pause: None,
                seen: None,
            })
        })
    }

    pub(super) fn fd(&self) -> c_int {
        self.fd
    }

    pub(super) fn has_waited(&self) -> bool {
        self.began.is_some()
    }

    /// For a call that may find room without any event, as one to another Unix socket's queue does.
    pub(super) fn keep_trying(&mut self) {
        self.pause = Some(PAUSES[0]);
    }

    /// Calls `attempt(true)`, which must not block, until that does not say `EAGAIN`. If it cannot park, the result is
    /// that of `attempt(false)`.
    #[inline]
    pub(super) fn retry<R>(&mut self, mut attempt: impl FnMut(bool) -> Outcome<R>) -> Outcome<R> {
        loop {
            self.seen = self.watch.as_ref().map(|watch| watch.registration().snapshot());
            let stop = match attempt(true) {
                Err(WOULD_BLOCK) => self.wait(self.seen).err(),
                Err(Stop::Block) => Some(Stop::Block),
                outcome => return outcome,
            };
            match stop {
                None => {}
                Some(Stop::Block) => return attempt(false),
                Some(stop) => return Err(stop),
            }
        }
    }

    /// [`retry`](Self::retry) for a receive that takes up to `room` bytes off the socket.
    ///
    /// One that falls short has emptied a TCP socket, unless it has met an urgent mark, an error or the end. So the next
    /// can wait at once, and save the attempt that would only say `EAGAIN`. No call ends without an attempt.
    #[inline]
    pub(super) fn retry_draining(
        &mut self,
        room: usize,
        attempt: impl FnMut(bool) -> Outcome<isize>,
    ) -> Outcome<isize> {
        const NEWS: u8 = flag::READ_CLOSED | flag::ERROR | flag::MARKED;
        let is_empty = |watch: &&Watch| {
            watch.is_plain_tcp() && watch.registration().snapshot().flags() & (flag::READABLE | NEWS) == 0
        };
        if let Some((_, timeout)) =
            self.watch.as_deref().filter(is_empty).and_then(|watch| watch.known(Direction::In))
        {
            self.timeout = Some(timeout);
            self.wait(None)
                .or_else(|stop| if matches!(stop, WOULD_BLOCK | Stop::Block) { Ok(()) } else { Err(stop) })?;
        }
        let received = self.retry(attempt)?;
        if let Some((watch, seen)) = self.watch.as_ref().zip(self.seen) {
            // Linux moves a little under 2 GiB in one call, however much there is.
            if (1..room.min(1 << 30)).contains(&(received as usize))
                && watch.is_plain_tcp()
                && seen.flags() & NEWS == 0
            {
                watch.registration().clear(seen, flag::READABLE);
            }
        }
        Ok(received)
    }

    /// After an attempt, before which the flags were `seen`. Fails with `EAGAIN` if it may not wait, or no longer.
    fn wait(&mut self, seen: Option<Snapshot>) -> Outcome<()> {
        let (fd, now) = (self.fd, nanotime());
        let began = *self.began.get_or_insert(now);
        let waited = Duration::from_nanos(now - began);
        if self.trusts && waited >= TRUST {
            self.watch.iter().for_each(|watch| self.caller.aside(|| watch.verify()));
            (self.trusts, self.timeout) = (false, None);
        }
        let seen = seen.filter(|_| self.watch.take_if(|watch| !watch.is_current()).is_none());
        let timeout = self.timeout()?;
        // A datagram socket that is shut down ends a blocking call at once, but says `EAGAIN` to any other.
        let is_shut_down =
            || self.direction == Direction::In && poll_now(fd, libc::POLLRDHUP) & libc::POLLRDHUP != 0;
        if timeout.is_some_and(|timeout| waited >= timeout) {
            return Err(if is_shut_down() { Stop::Block } else { WOULD_BLOCK });
        }
        let watch = &**self.watch.as_ref().expect("`timeout` has made one");
        let wanted = match self.direction {
            Direction::In => flag::READABLE | flag::READ_CLOSED | flag::ERROR,
            Direction::Out => flag::WRITABLE | flag::WRITE_CLOSED | flag::ERROR,
        };
        if let Some(seen) = seen {
            if seen.flags() & flag::READ_CLOSED != 0 && is_shut_down() {
                return Err(Stop::Block);
            }
            watch.registration().clear(seen, wanted);
        }
        let reminder = self.trusts.then(|| watch.reminder().set(self.caller, later(began, TRUST))).flatten();
        let trust = (self.trusts && reminder.is_none()).then_some(TRUST);
        let limits = [timeout, trust, self.pause.map(|pause| waited + pause)];
        let until = limits.into_iter().flatten().min().map(|limit| later(began, limit));
        self.pause = self.pause.map(|pause| (2 * pause).min(PAUSES[1]));
        match park(
            self.caller,
            || [(watch.registration().waiter(), wanted)],
            until,
            self.ambient,
            watch.prefetcher(),
        )? {
            _ if watch.is_closed() => return Err(Stop::Error(libc::EBADF)),
            Some(why) if is_interruptible(fd) => return Err(interrupted(why)),
            Some(_) => self.ambient = Ambient::NONE,
            None => {}
        }
        Ok(())
    }

    /// Also makes sure of a watch, unless the descriptor does not block.
    fn timeout(&mut self) -> Outcome<Option<Duration>> {
        let remembered = || self.watch.as_ref()?.known(self.direction).map(|(_, timeout)| timeout);
        let (timeout, news) = match self.timeout.or_else(remembered) {
            Some(timeout) => (timeout, None),
            None => {
                let (changes, timeout) = (watch::changes(), watch::timeout(self.fd, self.direction)?);
                (timeout, Some((changes, timeout)))
            }
        };
        self.timeout = Some(timeout);
        let watch = self.watch.take().map_or_else(|| Watch::of(self.caller, self.fd), Ok)?;
        news.into_iter().for_each(|known| watch.learn(self.direction, known));
        self.watch = Some(watch);
        Ok(timeout)
    }
}

/// For a call that has no form which cannot block: makes it only if `poll` says that it would not.
///
/// Goroutines take turns, so that none takes what another has seen. A thread or another process may, and then the call
/// does block.
pub(super) fn if_ready<R>(
    caller: &Caller,
    fd: c_int,
    events: c_short,
    call: impl FnOnce() -> Outcome<R>,
) -> Outcome<R> {
    /// The inodes whose turn is taken.
    static TURNS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];
    let inode = watch::status(fd)?.st_ino;
    let turn = &TURNS[inode as usize % TURNS.len()];
    loop {
        let taken = turn.compare_exchange(0, inode, Acquire, Relaxed);
        let is_ready = poll_now(fd, events) != 0;
        if is_ready && taken == Err(inode) {
            caller.gosched();
            continue;
        }
        let outcome = if is_ready { call() } else { Err(WOULD_BLOCK) };
        if taken.is_ok() {
            turn.store(0, Release);
        }
        return outcome;
    }
}
