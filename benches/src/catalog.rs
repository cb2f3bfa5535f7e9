//! What is measured, at which size, and who takes part.

use Entrant::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entrant {
    Futures,
    Tokio,
    Smol,
    Goroutines,
    /// Goroutines with `share_thread_locals`.
    Shared,
    May,
    Go,
}

impl Entrant {
    pub const ALL: [Entrant; 7] = [Futures, Tokio, Smol, Goroutines, Shared, May, Go];

    /// Its name on a command line.
    pub fn id(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn label(self) -> &'static str {
        match self {
            Futures | Goroutines => "gmp",
            Shared => "gmp, shared thread-locals",
            Tokio => "tokio",
            Smol => "smol",
            May => "may",
            Go => "Go",
        }
    }
}

/// One table of the report.
pub struct Family {
    pub name: &'static str,
    pub gmp: Entrant,
    /// The first is the one that the chart draws as a bar.
    pub others: [Entrant; 3],
    pub workloads: &'static [Workload],
}

pub struct Workload {
    pub name: &'static str,
    pub what: &'static str,
    pub unit: &'static str,
    /// The number of operations, tasks or rounds.
    pub size: usize,
    /// Those who lack the feature.
    pub without: &'static [Entrant],
}

impl Family {
    pub fn entrants(&self) -> [Entrant; 4] {
        let [a, b, c] = self.others;
        [self.gmp, a, b, c]
    }
}

const fn row(name: &'static str, size: usize, unit: &'static str, what: &'static str) -> Workload {
    Workload { name, what, unit, size, without: &[] }
}

impl Workload {
    const fn without(self, without: &'static [Entrant]) -> Self {
        Workload { without, ..self }
    }
}

pub const FAMILIES: [Family; 2] = [
    Family { name: "futures", gmp: Futures, others: [Tokio, Smol, Go], workloads: FUTURES },
    Family { name: "goroutines", gmp: Goroutines, others: [Go, May, Shared], workloads: GOROUTINES },
];

const FUTURES: &[Workload] = &[
    row("spawn", 400_000, "ns", "spawn and join"),
    row("spawn_parallel", 400_000, "ns", "spawn and join, from every P"),
    row("spawn_chain", 400_000, "ns", "each task spawns the next"),
    row("yield", 1_000_000, "ns", "yield, among 100 tasks"),
    row("ping_pong", 200_000, "ns", "channel round trip"),
    row("ping_pong_many", 400_000, "ns", "channel round trip, 64 pairs"),
    row("fan_in", 800_000, "ns", "8 senders, one receiver"),
    row("mutex", 800_000, "ns", "lock, among 16 tasks"),
    row("timeout", 300_000, "ns", "arm and cancel a timeout"),
    row("timer_churn", 1_000_000, "ns", "one-hour timers on every P"),
    row("timer_churn_memory", 1_000_000, "KB", "peak memory of those timers"),
    row("spawn_blocking", 10_000, "ns", "an empty blocking job").without(&[Go]),
    row("file_read", 8_000, "ns", "read a 4 KiB file"),
    row("tcp_echo", 30_000, "ns", "TCP echo, 50 connections"),
    row("sleep_late", 200, "µs", "lateness of a 200 µs sleep"),
    row("behind_blocked", 12, "µs", "wait behind blocked tasks, p90"),
    row("behind_busy", 12, "µs", "wait behind busy tasks, p90"),
    row("blocking_burst", 100, "ms", "a burst of tasks that block 10 ms"),
    row("light_load_cpu", 2_000, "µs", "CPU per request at 10% load"),
    row("light_load_wakes", 2_000, "wakes", "thread wakes per request at 10% load"),
    row("parked_memory", 100_000, "B", "memory of a parked task"),
];

const GOROUTINES: &[Workload] = &[
    row("switch", 2_000_000, "ns", "bare stack switch, there and back"),
    row("spawn", 100_000, "ns", "spawn and join"),
    row("yield", 1_000_000, "ns", "yield, among 100 goroutines"),
    row("ping_pong", 300_000, "ns", "channel round trip"),
    row("ping_pong_many", 400_000, "ns", "channel round trip, 64 pairs"),
    row("fan_in", 800_000, "ns", "8 senders, one receiver").without(&[May]),
    row("select", 400_000, "ns", "select over four channels").without(&[May, Shared]),
    row("tcp_echo", 30_000, "ns", "TCP echo, 50 connections").without(&[Shared]),
    row("behind_blocked", 12, "µs", "wait behind blocked goroutines, p90").without(&[Shared]),
    row("behind_busy", 12, "µs", "wait behind busy goroutines, p90").without(&[Shared]),
    row("cold_spawn", 20_000, "ns", "spawn on a new stack"),
    row("parked_memory", 20_000, "B", "memory of a parked goroutine"),
    row("after_burst", 10_000, "B", "memory left of a deep goroutine").without(&[Go, May, Shared]),
];
