//! Sleeping and yielding, and the C library's times as deadlines on `nanotime`.

use super::{Outcome, Stop, caller, next, park_or};
use gmp_executor::WaitReason;
use gmp_executor::call::{Caller, Deadline};
use gmp_reactor::nanotime;
use libc::{c_int, c_uint, clockid_t, timespec};
use std::future::poll_fn;
use std::time::Duration;

/// What is not a valid time is for the kernel to refuse.
///
/// # Safety
/// `time` is null or valid.
pub(super) unsafe fn duration(time: *const timespec) -> Outcome<Duration> {
    // SAFETY: the caller's.
    let time = unsafe { time.as_ref() }
        .filter(|time| time.tv_sec >= 0 && (0..1_000_000_000).contains(&time.tv_nsec));
    time.map(|time| Duration::new(time.tv_sec as u64, time.tv_nsec as u32)).ok_or(Stop::Block)
}

pub(super) fn later(time: u64, by: Duration) -> u64 {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    time + by.min(CENTURY).as_nanos() as u64
}

pub(super) fn after(wait: Duration) -> u64 {
    later(nanotime(), wait)
}

/// For a reading of `CLOCK_MONOTONIC`. It is never early, since `nanotime` is read second.
pub(super) fn at(time: Duration) -> u64 {
    let mut now = timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` outlives the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    after(time.saturating_sub(Duration::new(now.tv_sec as u64, now.tv_nsec as u32)))
}

/// Under a paused clock a sleeper keeps its thread, so that the clock does not jump ahead while it sleeps.
fn sleep_until(caller: &Caller, deadline: u64) -> Outcome<c_int> {
    if caller.clock_is_paused() {
        return Err(Stop::Block);
    }
    if deadline <= nanotime() {
        caller.gosched();
        return Ok(0);
    }
    caller.wait(WaitReason::Sleep, async {
        let mut timeout = Deadline::new(deadline);
        poll_fn(|cx| timeout.poll(cx.waker())).await;
    });
    Ok(0)
}

pub unsafe extern "C-unwind" fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: the caller's.
    unsafe { park_or(|caller| sleep_until(caller, after(duration(time)?)), || next::nanosleep(time, left)) }
}

pub unsafe extern "C-unwind" fn clock_nanosleep(
    clock: clockid_t,
    flags: c_int,
    time: *const timespec,
    left: *mut timespec,
) -> c_int {
    let deadline = |time| match (clock, flags) {
        (libc::CLOCK_MONOTONIC | libc::CLOCK_REALTIME, 0) => Ok(after(time)),
        (libc::CLOCK_MONOTONIC, libc::TIMER_ABSTIME) => Ok(at(time)),
        _ => Err(Stop::Block),
    };
    // SAFETY: the caller's.
    unsafe {
        park_or(
            |caller| sleep_until(caller, deadline(duration(time)?)?),
            || next::clock_nanosleep(clock, flags, time, left),
        )
    }
}

pub unsafe extern "C-unwind" fn usleep(microseconds: c_uint) -> c_int {
    let wait = Duration::from_micros(microseconds.into());
    // SAFETY: it has no preconditions.
    park_or(|caller| sleep_until(caller, after(wait)), || unsafe { next::usleep(microseconds) })
}

pub unsafe extern "C-unwind" fn sleep(seconds: c_uint) -> c_uint {
    let wait = Duration::from_secs(seconds.into());
    // SAFETY: it has no preconditions.
    park_or(|caller| sleep_until(caller, after(wait)), || unsafe { next::sleep(seconds) } as c_int) as c_uint
}

pub unsafe extern "C" fn sched_yield() -> c_int {
    match caller() {
        Some(caller) => {
            caller.gosched();
            0
        }
        // SAFETY: it has no preconditions.
        None => unsafe { next::sched_yield() },
    }
}
