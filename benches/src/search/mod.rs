//! The search for workloads on which gmp loses to tokio: what a seed stands for, and what counts as a loss.

mod compose;
mod recipe;
mod verdict;

pub use recipe::{Group, Hold, Recipe, Shape, Step};
pub use verdict::{Comparison, Figures, LIMIT, MEASURES, Measure};

use crate::catalog::Entrant;
use crate::mixed;

/// Runs a seed's workload in this process. `None` if the entrant takes no part in the search.
pub fn run_here(entrant: Entrant, seed: u64, procs: usize) -> Option<Figures> {
    let follow = match entrant {
        Entrant::Futures => mixed::on_gmp::follow,
        Entrant::Tokio => mixed::on_tokio::follow,
        Entrant::Goroutines => mixed::on_goroutines::follow,
        _ => return None,
    };
    Some(follow(Recipe::from_seed(seed), procs))
}
