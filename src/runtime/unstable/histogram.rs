//! Counts of times, for each P.

use super::buckets::HistogramConfiguration;
use gmp_executor::MAX_PROCS;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub(super) struct Histogram {
    /// Of the buckets, in nanoseconds.
    ends: Box<[u64]>,
    /// A P gets its counts with its first time.
    counts: Box<[OnceLock<Box<[AtomicU64]>>]>,
}

impl Histogram {
    pub(super) fn new(buckets: &HistogramConfiguration) -> Histogram {
        Histogram { ends: buckets.ends(), counts: (0..MAX_PROCS).map(|_| OnceLock::new()).collect() }
    }

    /// Ms in lanes count in a P's name too, so a count has several writers.
    pub(super) fn record(&self, p: usize, nanos: u64) {
        let counts = self.counts[p].get_or_init(|| self.ends.iter().map(|_| AtomicU64::new(0)).collect());
        counts[self.ends.partition_point(|&end| end <= nanos).min(counts.len() - 1)].fetch_add(1, Relaxed);
    }

    pub(super) fn buckets(&self) -> usize {
        self.ends.len()
    }

    #[track_caller]
    pub(super) fn range(&self, bucket: usize) -> Range<Duration> {
        self.check(bucket);
        let start = bucket.checked_sub(1).map_or(0, |before| self.ends[before]);
        Duration::from_nanos(start)..Duration::from_nanos(self.ends[bucket])
    }

    #[track_caller]
    pub(super) fn count(&self, p: usize, bucket: usize) -> u64 {
        self.check(bucket);
        self.counts[p].get().map_or(0, |counts| counts[bucket].load(Relaxed))
    }

    #[track_caller]
    fn check(&self, bucket: usize) {
        assert!(bucket < self.buckets(), "there is no bucket {bucket}: the histogram has {}", self.buckets());
    }
}
