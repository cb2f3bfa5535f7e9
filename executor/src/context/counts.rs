//! The counts that are kept only under `--cfg tokio_unstable`.

use crate::task::UNSTABLE;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Something that is counted for each P, or for the runtime when it happens in the name of none.
#[derive(Clone, Copy, Debug)]
pub enum Count {
    /// Futures and goroutines made.
    Spawns,
    /// Their runs.
    Runs,
    /// Those that a P has queued on itself.
    LocalReadies,
    /// Those that came from a thread without a P.
    RemoteReadies,
    /// Gs stolen.
    Stolen,
    /// The thefts that they came in.
    Thefts,
    /// Batches begun behind a full ring.
    Overflows,
    /// Times that a P went idle again without having run a task.
    FutileWakes,
    /// Times that a G used up its budget.
    SpentBudgets,
}

#[derive(Default)]
pub(super) struct Counts([AtomicU64; Count::SpentBudgets as usize + 1]);

impl Counts {
    #[inline(always)]
    pub(super) fn add(&self, what: Count, count: u64) {
        if UNSTABLE {
            self.0[what as usize].fetch_add(count, Relaxed);
        }
    }

    pub(super) fn get(&self, what: Count) -> u64 {
        self.0[what as usize].load(Relaxed)
    }
}

/// A moving mean of the length of a P's runs. Only the P's holder writes it.
#[derive(Default)]
pub(super) struct MeanRun {
    busy: AtomicU64,
    runs: AtomicU64,
    mean: AtomicU64,
}

impl MeanRun {
    /// Takes the P's totals. Each run since the last call moves the mean a tenth of the way to theirs.
    pub(super) fn update(&self, busy: u64, runs: u64) {
        let (time, count) = (busy - self.busy.swap(busy, Relaxed), runs - self.runs.swap(runs, Relaxed));
        if count > 0 {
            let kept = if count == runs { 0.0 } else { 0.9_f64.powf(count as f64) };
            let mean = kept * self.get() as f64 + (1.0 - kept) * time as f64 / count as f64;
            self.mean.store(mean as u64, Relaxed);
        }
    }

    pub(super) fn get(&self) -> u64 {
        self.mean.load(Relaxed)
    }
}
