//! How the cap on threads is shared, so that neither tasks nor jobs can take the last one from the other.

/// Each side is sure of an eighth of the cap, but of no more threads than this.
const RESERVE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Caps {
    pub(crate) all: usize,
    /// The threads of the scheduler and of locked goroutines.
    pub(crate) tasks: usize,
    /// The jobs under way, and so their threads.
    pub(crate) jobs: usize,
}

impl Caps {
    /// `procs` is zero for a scheduler that needs no threads. A cap of one cannot be shared.
    pub(super) fn new(all: usize, max_jobs: usize, procs: usize) -> Caps {
        let reserve = (all / 8).clamp(1, RESERVE);
        if procs == 0 || all == 1 {
            return Caps { all, tasks: all, jobs: max_jobs.min(all) };
        }
        let for_tasks = reserve.max(procs).min(all - reserve);
        Caps { all, tasks: all - reserve.min(max_jobs), jobs: max_jobs.min(all - for_tasks) }
    }
}

#[cfg(all(test, not(gmp_loom)))]
#[test]
fn each_side_keeps_a_thread_that_the_other_cannot_take() {
    assert_eq!(Caps::new(64, 512, 2), Caps { all: 64, tasks: 56, jobs: 56 });
    assert_eq!(Caps::new(10_000, 512, 2), Caps { all: 10_000, tasks: 9_984, jobs: 512 });
    for (all, max_jobs, procs) in (2..100).flat_map(|all| [(all, 1, 1), (all, 512, 2), (all, 512, 64)]) {
        let caps = Caps::new(all, max_jobs, procs);
        assert!((1..all).contains(&caps.tasks) && (1..all).contains(&caps.jobs), "{caps:?}");
    }
}
