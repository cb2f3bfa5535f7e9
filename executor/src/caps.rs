//! How the cap on threads is shared, so that neither tasks nor jobs can take the last one from the other.

/// Each side is sure of an eighth of the cap, but of no more threads than this.
const RESERVE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Caps {
    pub(crate) all: usize,
    /// The Ms that run tasks.
    pub(crate) tasks: usize,
    /// The jobs under way, and so the Ms that run them.
    pub(crate) jobs: usize,
    /// Whether jobs have Ms of their own. If not, `tasks` counts those that run jobs too.
    pub(crate) apart: bool,
}

impl Caps {
    /// `procs` is None where no M has a P.
    pub(crate) fn new(all: usize, max_jobs: usize, procs: Option<usize>) -> Caps {
        let reserve = (all / 8).clamp(1, RESERVE);
        match procs.filter(|_| all > 1) {
            Some(procs) => {
                let for_tasks = reserve.max(procs).min(all - reserve);
                Caps {
                    all,
                    tasks: all - reserve.min(max_jobs),
                    jobs: max_jobs.min(all - for_tasks),
                    apart: true,
                }
            }
            None => Caps { all, tasks: all, jobs: max_jobs, apart: false },
        }
    }
}

#[cfg(all(test, not(gmp_loom)))]
#[test]
fn each_side_keeps_a_thread_that_the_other_cannot_take() {
    assert_eq!(Caps::new(64, 512, Some(2)), Caps { all: 64, tasks: 56, jobs: 56, apart: true });
    assert_eq!(Caps::new(10_000, 512, Some(2)), Caps { all: 10_000, tasks: 9_984, jobs: 512, apart: true });
    for (all, max_jobs, procs) in (2..100).flat_map(|all| [(all, 1, 1), (all, 512, 2), (all, 512, 64)]) {
        let caps = Caps::new(all, max_jobs, Some(procs));
        assert!((1..all).contains(&caps.tasks) && (1..all).contains(&caps.jobs), "{caps:?}");
    }
}
