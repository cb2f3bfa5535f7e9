//! Time as a number of nanoseconds.

use std::sync::LazyLock;
use std::time::Instant;

/// Real monotonic time, in nanoseconds since a process-wide epoch.
pub fn nanotime() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}
