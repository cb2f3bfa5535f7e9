//! What the process holds between rounds, which must not grow.

use super::fail;
use gmp::GoroutineMode;
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

/// Pools and the allocator's arenas fill up during this share of the run.
const WARM_UP: f64 = 1.0 / 3.0;
/// What they may add after that, in KiB, beyond half as much again.
const SLACK: usize = 32 * 1024;
/// In KiB: the stack of an abandoned goroutine, and what it keeps of its runtime.
const ABANDONED: usize = 512;

pub struct Footprint {
    /// None, like `warm_resident`, on a system without `/proc`.
    threads: Option<usize>,
    descriptors: usize,
    warm_resident: Option<usize>,
}

impl Footprint {
    /// Measures once what lasts for the whole process exists.
    pub fn at_rest() -> Footprint {
        gmp::goroutine_mode();
        Footprint { threads: status("Threads:"), descriptors: descriptors(), warm_resident: None }
    }

    /// `progress` runs from 0 to 1.
    pub fn check(&mut self, progress: f64, abandoned: usize) {
        let stranded = if gmp::goroutine_mode() == GoroutineMode::LockedThread { abandoned } else { 0 };
        // The kernel counts a thread for a moment after it has been joined.
        let deadline = Instant::now() + Duration::from_secs(10);
        while status("Threads:") > self.threads.map(|threads| threads + stranded) {
            if Instant::now() > deadline {
                fail(format_args!("threads grew: {self}"));
            }
            thread::sleep(Duration::from_millis(1));
        }
        if descriptors() > self.descriptors {
            fail(format_args!("descriptors grew: {self}"));
        }
        let resident = status("VmRSS:");
        if progress < WARM_UP || self.warm_resident.is_none() {
            self.warm_resident = self.warm_resident.max(resident);
        } else if resident > self.warm_resident.map(|warm| warm + warm / 2 + SLACK + abandoned * ABANDONED) {
            fail(format_args!("resident memory grew: {self}"));
        }
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "descriptors {} -> {}", self.descriptors, descriptors())?;
        match (self.threads.zip(status("Threads:")), self.warm_resident.zip(status("VmRSS:"))) {
            (Some((before, now)), Some((warm, resident))) => {
                write!(f, ", threads {before} -> {now}, resident {} -> {} MiB", warm >> 10, resident >> 10)
            }
            _ => write!(f, ", threads and memory not measured"),
        }
    }
}

fn descriptors() -> usize {
    fs::read_dir("/dev/fd").expect("the list of open descriptors").count()
}

fn status(field: &str) -> Option<usize> {
    let text = fs::read_to_string("/proc/self/status").ok()?;
    text.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.parse().ok()
}
