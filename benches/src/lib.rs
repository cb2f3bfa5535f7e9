//! gmp beside tokio, smol, may and Go, on the same work. See README.md.
//!
//! A workload yields one figure, and lower is better. Each run is a process of its own, so that no
//! runtime's threads or memory count against another.

// Each file of workloads is compiled once for every runtime.
#![allow(clippy::duplicate_mod)]

pub mod catalog;
mod futures;
mod goroutines;
pub mod load;
mod measure;
mod mixed;
pub mod report;
pub mod runner;
pub mod search;
mod switch;

use catalog::Entrant;

/// Runs one workload in this process. `None` if the entrant has no such workload.
pub fn run_here(entrant: Entrant, workload: &str, size: usize, procs: usize) -> Option<f64> {
    if workload == "switch" {
        return switch::run(entrant, size);
    }
    if catalog::MIXED.iter().any(|row| row.name == workload) {
        return match entrant {
            Entrant::Futures => mixed::on_gmp::run(workload, size, procs),
            Entrant::Tokio => mixed::on_tokio::run(workload, size, procs),
            Entrant::Goroutines => mixed::on_goroutines::run(workload, size, procs),
            _ => None,
        };
    }
    let run = match entrant {
        Entrant::Futures => futures::on_gmp::run,
        Entrant::Tokio => futures::on_tokio::run,
        Entrant::Smol => futures::on_smol::run,
        Entrant::Goroutines => goroutines::on_gmp::run,
        Entrant::Shared => goroutines::on_shared::run,
        Entrant::May => goroutines::on_may::run,
        Entrant::Go => return None,
    };
    run(workload.to_owned(), size, procs)
}
