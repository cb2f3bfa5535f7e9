//! The share of the clock's time that the kernel gives a busy M.
//!
//! A database on the same CPUs preempts an M at each query, and by the clock its Gs then look slow. Timing each of
//! them would find nothing, and take more of a CPU that is short already.

use crate::lanes::{Measure, Stopwatch};
use crate::units::MILLISECOND;

/// Reading it takes four system calls, so only one round in this time is sampled.
const SAMPLE_EVERY: u64 = 4 * MILLISECOND;
/// How long a sample is believed.
const LIFE: u64 = 4 * SAMPLE_EVERY;
/// It is counted in these parts. Whatever a sample says, it is a quarter at least: runs that are long enough are audited.
const WHOLE: u64 = 64;

#[derive(Default)]
pub(super) struct Share {
    /// It runs for the round that is being sampled.
    stopwatch: Option<Stopwatch>,
    sampled_at: u64,
    /// The parts that other threads had then.
    lost: u64,
}

impl Share {
    /// Ends the sample, if the round that is over was one.
    pub(super) fn end_round(&mut self, now: u64) {
        if let Some(stopwatch) = self.stopwatch.take() {
            self.learn(now, stopwatch.stop(now));
        }
    }

    fn learn(&mut self, now: u64, round: Measure) {
        // The time of a thread that has slept was not taken from it.
        if round.cpu > 0 && !round.blocked {
            self.lost = (WHOLE * round.wall.saturating_sub(round.cpu) / round.wall).min(WHOLE - WHOLE / 4);
        } else {
            self.lost = 0;
        }
        self.sampled_at = now;
    }

    /// Samples the round that begins, if it is time to.
    pub(super) fn sample(&mut self, now: u64) {
        if now >= self.sampled_at + SAMPLE_EVERY {
            self.stopwatch = Some(Stopwatch::start(true));
        }
    }

    /// How much of `time` the M has probably had a CPU for.
    pub(super) fn of(&self, time: u64, now: u64) -> u64 {
        if now < self.sampled_at + LIFE { time - time / WHOLE * self.lost } else { time }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    fn after(cpu: u64, blocked: bool) -> Share {
        let mut share = Share::default();
        share.learn(0, Measure { wall: 1_000_000, cpu, blocked, slice: false });
        share
    }

    #[test]
    fn only_time_that_other_threads_took_is_discounted() {
        let own = |(cpu, blocked)| after(cpu, blocked).of(6_400, 0);
        assert_eq!(
            [(1_000_000, false), (1_000_100, false), (500_000, false)].map(own),
            [6_400, 6_400, 3_200]
        );
        // It slept, or its CPU time was not read.
        assert_eq!([(500_000, true), (0, false)].map(own), [6_400, 6_400]);
    }

    #[test]
    fn the_discount_is_limited_and_lapses() {
        assert_eq!([LIFE - 1, LIFE].map(|now| after(1, false).of(6_400, now)), [1_600, 6_400]);
    }
}
