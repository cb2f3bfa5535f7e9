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

    pub fn from_id(id: &str) -> Option<Entrant> {
        Entrant::ALL.into_iter().find(|entrant| entrant.id() == id)
    }

    pub fn label(self) -> &'static str {
        match self {
            Futures => "gmp",
            Goroutines => "gmp, goroutines",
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
    /// gmp, then the peer that the chart draws as a bar, then one or two more.
    pub entrants: &'static [Entrant],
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

const fn row(name: &'static str, size: usize, unit: &'static str, what: &'static str) -> Workload {
    Workload { name, what, unit, size, without: &[] }
}

impl Workload {
    const fn without(self, without: &'static [Entrant]) -> Self {
        Workload { without, ..self }
    }
}

pub const FAMILIES: [Family; 3] = [
    Family { name: "mixed", entrants: &[Futures, Tokio, Goroutines], workloads: MIXED },
    Family { name: "futures", entrants: &[Futures, Tokio, Smol, Go], workloads: FUTURES },
    Family { name: "goroutines", entrants: &[Goroutines, Go, May, Shared], workloads: GOROUTINES },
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

/// Each size is a number of tasks.
pub(crate) const MIXED: &[Workload] = &[
    row("timer_beside_blockers", 100, "ms", "10 ms sleep beside blocking tasks, p90"),
    row("echo_beside_blockers", 100, "µs", "round trip beside blocking tasks, p90"),
    row("timer_beside_jobs", 100, "ms", "10 ms sleep beside sleeping jobs, p90"),
    row("echo_beside_jobs", 100, "µs", "round trip beside sleeping jobs, p90"),
    row("echo_beside_cpu_jobs", 16, "µs", "round trip beside computing jobs, p90"),
    row("timer_beside_overload", 5_000, "ms", "10 ms sleep beside an overload of short requests, p90"),
    row("echo_beside_overload", 5_000, "µs", "round trip beside an overload of short requests, p90"),
    row("pipeline", 1, "ms", "two stages, 20 µs an item"),
    row("job_overlap", 1, "ms", "a task computes while its job does"),
    row("first_results", 1_000, "ms", "first ten of many long computations"),
    row("convoy_threads", 1_000, "threads", "turns at one std mutex"),
    row("held_lock_threads", 2_000, "threads", "a std mutex held for 2 s"),
    row("pool_timeouts", 1_000, "timeouts", "checkouts from a synchronous pool"),
    row("slow_pipe_cpu", 1_000, "ms", "CPU of logging to a slow pipe"),
    row("heartbeats_cpu", 2_000, "ms", "CPU of idle heartbeats"),
    row("crowds_memory", 50_000, "MB", "peak memory of five crowds in turn").without(&[Goroutines]),
    row("faults_memory", 200, "MB", "peak memory of tasks that fault pages in"),
    row("block_on", 1, "µs", "block_on from a plain thread"),
];
