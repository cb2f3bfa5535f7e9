//! Cheap random numbers, for fair choices.

use super::core::Core;
use super::locals::Locals;
use crate::task::UNSTABLE;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// The step of a Weyl sequence.
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// A number in `0..n`, for a choice that a program can see. It follows from the runtime's seed, if that has one.
#[inline]
pub fn choose(n: u32) -> u32 {
    match UNSTABLE.then(|| Locals::get().core()?.draw()).flatten() {
        Some((seed, draws)) => scramble(seed.wrapping_add(draws.wrapping_mul(STEP)), n),
        None => fastrand(n),
    }
}

/// A number in `0..n`. Good enough for fairness, and for nothing secret.
pub(crate) fn fastrand(n: u32) -> u32 {
    let state = &Locals::get().rng;
    if state.get() == 0 {
        state.set(RandomState::new().hash_one(0u8));
    }
    state.set(state.get().wrapping_add(STEP));
    scramble(state.get(), n)
}

/// By a folded multiplication, into `0..n`.
#[inline]
fn scramble(x: u64, n: u32) -> u32 {
    let product = u128::from(x) * u128::from(x ^ 0xd6e8_feb8_6659_fd93);
    let bits = ((product >> 64) ^ product) as u32;
    ((u64::from(bits) * u64::from(n)) >> 32) as u32
}

/// A point where the order of threads matters.
#[inline]
pub(crate) fn jitter(core: &Core) {
    if core.config().jitter {
        delay_at_random();
    }
}

/// Now and then, holds this thread up for about as long as a race takes.
#[cold]
fn delay_at_random() {
    match fastrand(1024) {
        0 => std::thread::sleep(Duration::from_micros(fastrand(300).into())),
        1..8 => std::thread::yield_now(),
        8..128 => (0..fastrand(200)).for_each(|_| std::hint::spin_loop()),
        _ => {}
    }
}
