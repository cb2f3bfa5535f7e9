//! Parking and waking Ms, procresize and closing, on the real idle lists. A count stands for the queues.

use crate::multi::idle::{Idle, Numbered, Ranked, Recruit, Rest};
use crate::shim::model::{model, spawn};
use crate::shim::{AtomicUsize, Ordering::Relaxed};
use std::iter::from_fn;
use std::sync::Arc;

struct P(usize);

impl Numbered for P {
    fn number(&self) -> usize {
        self.0
    }
}

impl Ranked for u8 {
    fn is_regular(&self) -> bool {
        *self != STAND_IN
    }
}

const STAND_IN: u8 = 9;

struct Runtime {
    idle: Idle<P, u8>,
    queued: AtomicUsize,
}

impl Runtime {
    /// With every P busy.
    fn new<const PROCS: usize>() -> (Arc<Runtime>, [P; PROCS]) {
        let idle = Idle::new();
        idle.resize(PROCS, |id| Some(P(id)));
        let mut ps = [(); PROCS].map(|()| idle.acquire().unwrap());
        ps.reverse();
        (Arc::new(Runtime { idle, queued: AtomicUsize::new(0) }), ps)
    }

    /// Returns whether that has set an M to look for work.
    fn wakep(&self) -> bool {
        self.idle.wants_spinner() && self.idle.recruit_spinner(None).is_some()
    }

    fn queue(&self) -> bool {
        self.queued.fetch_add(1, Relaxed);
        self.wakep()
    }

    /// What `MultiM::stop` does. Returns whether the second look has set an M to look for work.
    fn stop(&self, m: u8, p: P, was_spinning: bool) -> bool {
        let _rest = self.idle.rest(&m, Some(p), was_spinning);
        self.queued.load(Relaxed) > 0 && self.idle.recruit_spinner(Some(&m)).is_some()
    }

    fn idle_ps(&self) -> Vec<usize> {
        let mut ids: Vec<_> = from_fn(|| self.idle.acquire()).map(|p| p.0).collect();
        ids.sort();
        ids
    }
}

#[test]
fn a_g_that_is_queued_as_the_last_m_parks_wakes_exactly_one() {
    for spinning in [false, true] {
        model(move || {
            let (runtime, [p]) = Runtime::new();
            assert!(!spinning || runtime.idle.start_spinning());
            let m = spawn(&runtime, move |runtime| runtime.stop(1, p, spinning));
            assert!(runtime.queue() != m.join().unwrap());
        });
    }
}

#[test]
fn a_g_that_is_queued_as_two_ms_park_is_looked_for() {
    model(|| {
        let (runtime, [first, second]) = Runtime::new();
        assert!(runtime.idle.start_spinning());
        let spinner = spawn(&runtime, |runtime| runtime.stop(1, first, true));
        let other = spawn(&runtime, |runtime| runtime.stop(2, second, false));
        assert!(runtime.queue() | spinner.join().unwrap() | other.join().unwrap());
        assert_eq!(runtime.idle.spinning(), 1);
    });
}

#[test]
fn a_spinner_that_finds_work_passes_the_search_on() {
    model(|| {
        let (runtime, [_spinners, spare]) = Runtime::new();
        runtime.idle.release(spare, false);
        assert!(runtime.idle.start_spinning());
        let spinner = spawn(&runtime, |runtime| {
            runtime.idle.stop_spinning();
            runtime.idle.wants_spinner() && runtime.queued.load(Relaxed) > 0 && runtime.wakep()
        });
        assert!(runtime.queue() != spinner.join().unwrap());
    });
}

#[test]
fn a_g_that_is_queued_as_sysmon_releases_a_p_is_looked_for() {
    model(|| {
        let (runtime, [p]) = Runtime::new();
        let sysmon = spawn(&runtime, |runtime| {
            runtime.idle.release(p, false);
            runtime.queued.load(Relaxed) > 0 && runtime.wakep()
        });
        assert!(runtime.queue() != sysmon.join().unwrap());
    });
}

#[test]
fn an_m_that_leaves_the_lists_is_not_recruited_too() {
    model(|| {
        let (runtime, [p]) = Runtime::new();
        assert!(matches!(runtime.idle.rest(&1, Some(p), false), Rest::Poll));
        assert!(matches!(runtime.idle.rest(&2, None, false), Rest::Sleep));
        let poller = spawn(&runtime, |runtime| runtime.idle.stop_polling().is_ok());
        let sleeper = spawn(&runtime, |runtime| runtime.idle.withdraw(&2).is_ok());
        let recruits = [(); 2].map(|()| match runtime.idle.recruit() {
            Recruit::Poller(m) | Recruit::Sleeper(m) => m,
            Recruit::New => 0,
        });
        assert!(poller.join().unwrap() != recruits.contains(&1));
        assert!(sleeper.join().unwrap() != recruits.contains(&2));
    });
}

#[test]
fn of_a_stand_in_and_a_regular_that_change_places_shutdown_finds_one_asleep() {
    model(|| {
        let (runtime, [_busy]) = Runtime::new();
        assert!(matches!(runtime.idle.rest(&1, None, false), Rest::Sleep));
        let stand_in = spawn(&runtime, |runtime| runtime.idle.change_places(&STAND_IN));
        let told = runtime.idle.close();
        assert_eq!(told, [stand_in.join().unwrap().map_or(1, |_| STAND_IN)]);
    });
}

#[test]
fn procresize_loses_no_p_and_keeps_no_removed_one() {
    model(|| {
        let (runtime, [first, second]) = Runtime::new();
        let ms =
            [(1, first), (2, second)].map(|(m, p)| spawn(&runtime, move |runtime| runtime.stop(m, p, false)));
        runtime.idle.resize(1, |_| None);
        ms.into_iter().for_each(|m| assert!(!m.join().unwrap()));
        assert_eq!((runtime.idle.busy_ps(), runtime.idle.idle_ps()), (0, 1));
        runtime.idle.resize(3, |id| (id == 2).then_some(P(id)));
        assert_eq!(runtime.idle_ps(), [0, 1, 2]);
    });
}

#[test]
fn a_p_is_made_before_it_is_counted() {
    model(|| {
        let (runtime, [_busy]) = Runtime::new();
        let made = Arc::new(AtomicUsize::new(1));
        let seen = made.clone();
        let reader = spawn(&runtime, move |runtime| runtime.idle.procs() <= seen.load(Relaxed));
        runtime.idle.resize(2, |id| (id == 1).then(|| P(made.fetch_add(1, Relaxed))));
        assert!(reader.join().unwrap());
    });
}

#[test]
fn a_g_that_a_removed_p_leaves_behind_is_looked_for() {
    model(|| {
        let (runtime, [staying, removed]) = Runtime::new();
        let idler = spawn(&runtime, |runtime| runtime.stop(1, staying, false));
        runtime.idle.resize(1, |_| None);
        runtime.queued.fetch_add(1, Relaxed);
        assert!(runtime.stop(2, removed, false) != idler.join().unwrap());
    });
}

#[test]
fn an_m_that_parks_during_shutdown_exits_and_no_p_is_given_out() {
    model(|| {
        let (runtime, [p]) = Runtime::new();
        let m = spawn(&runtime, |runtime| matches!(runtime.idle.rest(&1, Some(p), false), Rest::Exit));
        assert!((runtime.idle.close() == [1]) != m.join().unwrap());
        assert!(!runtime.queue() && runtime.idle.busy_ps() == 0);
    });
}
