//! A seeded stress test: `cargo run --release --example soak -- SECONDS [SEED]`.
//!
//! Each round builds a runtime with 1 to 64 Ps, plays a few [`scenes`] on it at once, and shuts it down,
//! sometimes in the middle of them. A message that is lost or doubled, a destructor that does not run
//! exactly once, a stray panic, a hang, or growth in threads, descriptors or memory ends the run with
//! status 1 and the seed of the round. That seed replays the round's choices, though not its timing.
//!
//! Run it under `GMP_DEBUG` too: `jitter=1` delays the scheduler at its decision points, `handoff=0`
//! removes the safety nets that could hide a lost wake-up, and `portable=1` takes the portable paths.
//! `soak_parking` is the same under `park_blocking_calls!`.

#[path = "soak/mod.rs"]
mod soak;

fn main() {
    soak::run();
}
