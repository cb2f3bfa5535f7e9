//! Cheap random numbers, for fair choices.

use super::core::Core;
use super::locals::Locals;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// A number in `0..n`. Good enough for fairness, and for nothing secret.
pub fn fastrand(n: u32) -> u32 {
    let state = &Locals::get().rng;
    if state.get() == 0 {
        state.set(RandomState::new().hash_one(0u8));
    }
    // A Weyl sequence, scrambled by a folded multiplication.
    let x = state.get().wrapping_add(0x9e37_79b9_7f4a_7c15);
    state.set(x);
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
