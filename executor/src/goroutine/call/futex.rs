//! Private futexes that goroutines park on. Threads wait for the same ones in the kernel.

use super::caller::Caller;
use super::deadline::Deadline;
use crate::context::WaitReason;
use crate::goroutine::sleepers::Waiter;
use crate::goroutine::sleepers::relay::{self, TABLE, in_table};
use crate::task::GRef;
use std::collections::HashMap;
use std::future::poll_fn;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::task::Poll;

/// How a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It was woken.
    Woken,
    /// The word did not have the expected value.
    Changed,
    /// Its deadline passed.
    TimedOut,
}

/// What a wake does, and what is left for the kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wake {
    /// How many goroutines it wakes.
    pub goroutines: usize,
    /// Whether threads may be waiting in [`block`].
    pub threads_may_wait: bool,
}

/// Parks while `word` is `expected`, until a wake that shares a bit with `bitset`, or `deadline` on `nanotime`.
pub fn wait(caller: &Caller, word: &AtomicU32, expected: u32, bitset: u32, deadline: Option<u64>) -> Outcome {
    if word.load(Relaxed) != expected {
        return Outcome::Changed;
    }
    let waiter = &Waiter::new(word.as_ptr().addr(), bitset, caller.g());
    // SAFETY: this returns only once it is woken or withdrawn. Nothing here unwinds, and the stack of a goroutine
    // that is abandoned stays as it is.
    if !in_table(|| unsafe { TABLE.enqueue(waiter, || word.load(Relaxed) == expected) }) {
        return Outcome::Changed;
    }
    if let Some(deadline) = deadline {
        caller.wait(WaitReason::TimedFutex, async {
            let mut timeout = Deadline::new(deadline);
            poll_fn(|cx| if waiter.is_woken() { Poll::Ready(()) } else { timeout.poll(cx.waker()) }).await;
        });
        if !waiter.is_woken() && in_table(|| TABLE.withdraw(waiter)) {
            return Outcome::TimedOut;
        }
    }
    while !waiter.is_woken() {
        caller.park(WaitReason::Futex);
    }
    Outcome::Woken
}

/// Calls `wait`, which waits for the futex at `address` in the kernel.
#[inline]
pub fn block<R>(address: usize, wait: impl FnOnce() -> R) -> R {
    TABLE.block(address, wait)
}

/// Wakes up to `count` of the goroutines that wait for `address` and share a bit with `bitset`. Any code may call
/// it, even a signal handler or an allocator.
///
/// `wake_threads` comes before goready, which may need a lock that one of those threads holds.
pub fn wake<R>(address: usize, bitset: u32, count: usize, wake_threads: impl FnOnce(Wake) -> R) -> R {
    let (may_have_parked, is_nested) = (TABLE.may_have_parked(address), relay::is_in_table());
    let woken = (may_have_parked && !is_nested).then(|| in_table(|| TABLE.choose(address, bitset, count)));
    let goroutines = woken.as_ref().map_or(0, |woken| woken.count);
    let result = wake_threads(Wake { goroutines, threads_may_wait: TABLE.may_have_blocked(address) });
    if let Some(woken) = woken.filter(|woken| !woken.is_empty()) {
        match Caller::get() {
            Some(caller) => caller.aside(|| woken.for_each(GRef::goready)),
            None => relay::post(woken),
        }
    } else if may_have_parked && is_nested {
        relay::wake_everyone();
    }
    result
}

/// The address that each parked goroutine waits for, by its id.
pub(crate) fn waiters() -> HashMap<NonZeroU64, usize> {
    let mut found = Vec::new();
    while relay::has_started() {
        // Nothing may allocate under the table's locks, so this counts first.
        let mut count = 0;
        found.clear();
        in_table(|| {
            TABLE.visit(|address, g| {
                count += 1;
                if found.len() < found.capacity() {
                    found.push((g.id(), address));
                }
            });
        });
        if count == found.len() {
            break;
        }
        found.reserve(2 * count);
    }
    found.into_iter().collect()
}
