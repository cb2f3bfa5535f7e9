//! The share of the clock's time that the kernel gives a busy M.
//!
//! A database on the same CPUs preempts an M at each query, and by the clock its Gs then look slow. Timing each of
//! them would find nothing, and take more of a CPU that is short already.

use crate::lanes::{Measure, Stopwatch};
use crate::units::MILLISECOND;

/// Reading it takes system calls, so only one round in this time is sampled.
const SAMPLE_EVERY: u64 = 4 * MILLISECOND;
/// How long a sample is believed.
const LIFE: u64 = 4 * SAMPLE_EVERY;
/// The clock's time is counted in this many parts.
const WHOLE: u64 = 64;
/// A sample says nothing of later rounds' Gs, so it may hide no more of their time than this.
const MOST_LOST: u64 = WHOLE / 2;

#[derive(Default)]
pub(super) struct Share {
    /// It runs for the round that is being sampled.
    stopwatch: Option<Stopwatch>,
    next_sample: u64,
    /// The parts that other threads had in the last sample, and until when that is believed.
    lost: (u64, u64),
}

impl Share {
    /// Samples the round that begins, if it is time to. Only a count of sleeps tells blocking from preemption.
    pub(super) fn sample(&mut self, now: u64) {
        if now >= self.next_sample {
            self.next_sample = now + SAMPLE_EVERY;
            self.stopwatch = Some(Stopwatch::start(true)).filter(Stopwatch::counts_sleeps);
        }
    }

    /// Ends the sample, if the round that is over was one.
    pub(super) fn end_round(&mut self, now: u64) {
        if let Some(stopwatch) = self.stopwatch.take() {
            self.learn(now, stopwatch.stop(now));
        }
    }

    /// For an M that may have lost its P in the middle of a round.
    pub(super) fn forget_round(&mut self) {
        self.stopwatch = None;
    }

    fn learn(&mut self, now: u64, round: Measure) {
        if round.blocked {
            self.lost = (0, now);
        } else if round.cpu > 0 {
            let parts = WHOLE * round.wall.saturating_sub(round.cpu) / round.wall;
            self.lost = (parts.min(MOST_LOST), now + LIFE);
        }
    }

    /// How much of `time` the M has probably had a CPU for.
    pub(super) fn of(&self, time: u64, now: u64) -> u64 {
        let (parts, until) = self.lost;
        if now < until { time - time / WHOLE * parts } else { time }
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;

    /// After rounds of a millisecond, each with this many microseconds of CPU time, and a sleep or none.
    fn after(rounds: &[(u64, bool)]) -> Share {
        let mut share = Share::default();
        for &(micros, blocked) in rounds {
            share.learn(0, Measure { wall: MILLISECOND, cpu: micros * 1_000, blocked, slice: false });
        }
        share
    }

    #[test]
    fn only_time_that_other_threads_took_is_discounted() {
        let own = |rounds| after(rounds).of(6_400, 0);
        assert_eq!(
            [own(&[(1_000, false)]), own(&[(1_001, false)]), own(&[(750, false)])],
            [6_400, 6_400, 4_800]
        );
        assert_eq!(own(&[(750, false), (750, true)]), 6_400);
        // A round whose CPU time was not read says nothing.
        assert_eq!([own(&[(0, false)]), own(&[(750, false), (0, false)])], [6_400, 4_800]);
    }

    #[test]
    fn the_discount_is_limited_and_lapses() {
        assert_eq!([LIFE - 1, LIFE].map(|now| after(&[(1, false)]).of(6_400, now)), [3_200, 6_400]);
    }
}
