//! `syscall`, through which the locks of `std`, parking_lot and crossbeam wait and wake.

use super::sleep::{after, at, duration};
use super::{Outcome, Stop, WOULD_BLOCK, after_fork, are_interposed, errno, next, park_or, set_errno, watch};
use gmp_executor::call::{Caller, futex};
use libc::{c_int, c_long};
use std::ptr;
use std::sync::atomic::AtomicU32;

const ANY: u32 = u32::MAX;

/// It is variadic in C, which both architectures call alike.
pub unsafe extern "C-unwind" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    // SAFETY: the caller's.
    let kernel = || unsafe { next::syscall(number, a, b, c, d, e, f) };
    match number {
        _ if !are_interposed() => kernel(),
        libc::SYS_futex if b as c_int & libc::FUTEX_PRIVATE_FLAG != 0 && a != 0 && a % 4 == 0 => {
            // SAFETY: the caller's.
            unsafe { private_futex([a, b, c, d, e, f]) }
        }
        libc::SYS_close => {
            watch::forget(a as c_int);
            kernel()
        }
        libc::SYS_clone | libc::SYS_clone3 => {
            let pid = kernel();
            if pid == 0 {
                after_fork();
            }
            pid
        }
        _ => kernel(),
    }
}

unsafe fn private_futex([word, op, value, time, second, bitset]: [c_long; 6]) -> c_long {
    // SAFETY: the caller's, and a wake may be for any number of waiters.
    let kernel = |value| unsafe { next::syscall(libc::SYS_futex, word, op, value, time, second, bitset) };
    let (address, timeout) = (word as usize, ptr::with_exposed_provenance(time as usize));
    let wait = |bitset, deadline: Option<fn(_) -> u64>| {
        let park = |caller: &Caller| {
            // SAFETY: the caller's: the timeout is null or valid, and the word is there while it waits.
            unsafe {
                let deadline = (time != 0).then(|| Ok(deadline.ok_or(Stop::Block)?(duration(timeout)?)));
                let word = AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(address));
                park(caller, word, value as u32, bitset, deadline.transpose()?)
            }
        };
        park_or(park, || futex::block(address, || kernel(value)))
    };
    const REAL_TIME_WAIT: c_int = libc::FUTEX_WAIT_BITSET | libc::FUTEX_CLOCK_REALTIME;
    match (op as c_int & !libc::FUTEX_PRIVATE_FLAG, bitset as u32) {
        (libc::FUTEX_WAIT, _) => wait(ANY, Some(after)),
        (libc::FUTEX_WAIT_BITSET, bitset @ 1..) => wait(bitset, Some(at)),
        (REAL_TIME_WAIT, bitset @ 1..) => wait(bitset, None),
        (libc::FUTEX_WAKE, _) => wake(address, ANY, value as c_int, kernel),
        (libc::FUTEX_WAKE_BITSET, bitset @ 1..) => wake(address, bitset, value as c_int, kernel),
        (op @ (libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE | libc::FUTEX_WAKE_OP), _) => {
            // Goroutines are woken instead of being moved or picked out, which a futex's users must allow for.
            let threads = kernel(value);
            let addresses = [Some(address), (op == libc::FUTEX_WAKE_OP).then_some(second as usize)];
            let wake_all = |address| futex::wake(address, ANY, usize::MAX, |wake| wake.goroutines as c_long);
            if threads < 0 {
                threads
            } else {
                threads + addresses.into_iter().flatten().map(wake_all).sum::<c_long>()
            }
        }
        _ => kernel(value),
    }
}

fn park(
    caller: &Caller,
    word: &AtomicU32,
    expected: u32,
    bitset: u32,
    deadline: Option<u64>,
) -> Outcome<c_long> {
    match futex::wait(caller, word, expected, bitset, deadline) {
        futex::Outcome::Woken => Ok(0),
        futex::Outcome::Changed => Err(WOULD_BLOCK),
        futex::Outcome::TimedOut => Err(Stop::Error(libc::ETIMEDOUT)),
    }
}

/// A thread is woken even if the goroutines were enough: they may need that very thread in order to run.
fn wake(address: usize, bitset: u32, count: c_int, kernel: impl FnOnce(c_long) -> c_long) -> c_long {
    let count = count.max(1) as usize;
    let (result, code) =
        futex::wake(address, bitset, count, |futex::Wake { goroutines, threads_may_wait }| {
            let is_done = goroutines == count && !threads_may_wait;
            let threads = if is_done { 0 } else { kernel((count - goroutines).max(1) as c_long) };
            (
                if threads < 0 { threads } else { (threads + goroutines as c_long).min(count as c_long) },
                errno(),
            )
        });
    set_errno(code);
    result
}
