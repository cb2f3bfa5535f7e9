//! Waiting for any of several descriptors.

use super::sleep::{after, duration};
use super::transfer::assert_fits;
use super::wait::{TRUST, interrupted, is_interruptible, park};
use super::watch::Watch;
use super::{Outcome, Stop, check, next, park_or};
use crate::context::ambient::Ambient;
use gmp_executor::call::Caller;
use gmp_reactor::{Snapshot, flag, nanotime};
use libc::{c_int, c_short, nfds_t, pollfd, sigset_t, timespec};
use std::sync::Arc;
use std::time::Duration;

/// The flags that the netpoller raises when any of `events` may have come to hold.
fn flags_of(events: c_short) -> u8 {
    let when = |any: c_short, flags| if events & any != 0 { flags } else { 0 };
    when(libc::POLLIN | libc::POLLRDNORM | libc::POLLRDBAND, flag::READABLE | flag::READ_CLOSED)
        | when(libc::POLLOUT | libc::POLLWRNORM | libc::POLLWRBAND, flag::WRITABLE)
        | when(libc::POLLPRI, flag::PRIORITY)
        | when(libc::POLLRDHUP, flag::READ_CLOSED)
        | flag::WRITE_CLOSED
        | flag::ERROR
}

/// One descriptor of a call: what it wants, and its flags from before the kernel was last asked.
struct Entry(Arc<Watch>, u8, Snapshot);

/// Made and dropped aside.
struct Entries<'a>(&'a Caller, Vec<Entry>);

impl<'a> Entries<'a> {
    fn of(caller: &'a Caller, fds: &[pollfd]) -> Outcome<Entries<'a>> {
        let poller = caller.with_netpoller(Arc::clone).ok_or(Stop::Block)?;
        let entry = |entry: &pollfd| {
            let watch = Watch::register(&poller, entry.fd).map_err(|stop| match stop {
                Stop::Error(libc::ECANCELED) => stop,
                _ => Stop::Block,
            })?;
            let seen = watch.registration().snapshot();
            Ok(Entry(watch, flags_of(entry.events), seen))
        };
        let entries = || fds.iter().filter(|entry| entry.fd >= 0).map(entry).collect::<Outcome<_>>();
        Ok(Entries(caller, caller.aside(entries)?))
    }
}

impl Drop for Entries<'_> {
    fn drop(&mut self) {
        let entries = std::mem::take(&mut self.1);
        self.0.aside(|| drop(entries));
    }
}

/// # Safety
/// That of `poll`.
unsafe fn park_polling(
    caller: &Caller,
    fds: *mut pollfd,
    count: nfds_t,
    timeout: Option<Duration>,
) -> Outcome<c_int> {
    if timeout == Some(Duration::ZERO) {
        return Err(Stop::Block);
    }
    caller.charge();
    // SAFETY: the caller's.
    let ask = |timeout| check(unsafe { next::poll(fds, count, timeout) });
    let (deadline, mut trusts_until) = (timeout.map(after), Some(after(TRUST)));
    if let ready @ 1.. = ask(0)? {
        return Ok(ready);
    }
    // SAFETY: the kernel has just read them, and writes them only in `ask`.
    let fds = || if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(fds, count as usize) } };
    Ambient::with(|mut ambient| {
        loop {
            let entries = match Entries::of(caller, fds()) {
                Err(Stop::Block) => {
                    let left = |deadline: u64| deadline.saturating_sub(nanotime()).div_ceil(1_000_000);
                    return ask(
                        deadline.map_or(-1, |deadline| left(deadline).try_into().unwrap_or(c_int::MAX))
                    );
                }
                entries => entries?,
            };
            let (ready, now, entries) = (ask(0)?, nanotime(), &entries.1);
            if ready > 0 || deadline.is_some_and(|deadline| deadline <= now) {
                return Ok(ready);
            }
            if trusts_until.take_if(|until| *until <= now).is_some() {
                caller.aside(|| entries.iter().for_each(|Entry(watch, ..)| watch.verify()));
                continue;
            }
            entries.iter().for_each(|Entry(watch, wanted, seen)| watch.registration().clear(*seen, *wanted));
            let waiters =
                || entries.iter().map(|Entry(watch, wanted, _)| (watch.registration().waiter(), *wanted));
            let until = deadline.into_iter().chain(trusts_until).min();
            match park(caller, || waiters().collect::<Vec<_>>(), until, ambient, || {})? {
                Some(why) if fds().iter().any(|entry| is_interruptible(entry.fd)) => {
                    return Err(interrupted(why));
                }
                Some(_) => ambient = Ambient::NONE,
                None => {}
            }
            if let ready @ 1.. = ask(0)? {
                return Ok(ready);
            }
        }
    })
}

pub unsafe extern "C-unwind" fn poll(fds: *mut pollfd, count: nfds_t, timeout: c_int) -> c_int {
    let wait = u64::try_from(timeout).ok().map(Duration::from_millis);
    // SAFETY: the caller's.
    unsafe { park_or(|caller| park_polling(caller, fds, count, wait), || next::poll(fds, count, timeout)) }
}

pub unsafe extern "C-unwind" fn __poll_chk(
    fds: *mut pollfd,
    count: nfds_t,
    timeout: c_int,
    room: usize,
) -> c_int {
    assert_fits(count as usize, room / size_of::<pollfd>());
    // SAFETY: the caller's.
    unsafe { poll(fds, count, timeout) }
}

pub unsafe extern "C-unwind" fn ppoll(
    fds: *mut pollfd,
    count: nfds_t,
    timeout: *const timespec,
    mask: *const sigset_t,
) -> c_int {
    // SAFETY: the caller's.
    unsafe {
        let park = |caller: &Caller| match mask.is_null() {
            true => {
                park_polling(caller, fds, count, (!timeout.is_null()).then(|| duration(timeout)).transpose()?)
            }
            false => Err(Stop::Block),
        };
        park_or(park, || next::ppoll(fds, count, timeout, mask))
    }
}
