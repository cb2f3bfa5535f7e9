use super::*;

const SIZE: Size = Size { base: 2, cpus: 2 };
const SECOND: u64 = 1000 * MILLISECOND;

/// What a thousand Gs do when they have so many threads.
struct Behaviour {
    /// Runs that finish in a second.
    rate: f64,
    /// CPUs in use.
    load: f64,
    needs: Vec<Need>,
}

fn all(need: Need, rate: f64) -> Behaviour {
    Behaviour { rate, load: if need == Need::Cpu { 2.0 } else { 0.0 }, needs: vec![need; 8] }
}

/// Plays sysmon for `time`, and returns the time and the width at each look.
fn play(governor: &mut Governor, time: u64, behave: impl Fn(usize) -> Behaviour) -> Vec<(u64, usize)> {
    let (mut now, mut elapsed, mut progress, mut widths) = (0, 50 * MICROSECOND, 0.0, Vec::new());
    while now < time {
        let running = governor.width(SIZE).min(1000);
        let Behaviour { rate, load, needs } = behave(running);
        progress += rate * elapsed as f64 / SECOND as f64;
        let finished = progress as usize;
        progress -= finished as f64;
        let look = Look {
            elapsed,
            queued: 1000 - running,
            running,
            finished,
            blocked: if needs[0] == Need::Cpu { 0 } else { finished },
            cpu: (load * elapsed as f64) as u64,
            needs: &needs[..running.min(8)],
            ..Look::default()
        };
        now += elapsed;
        elapsed = governor.look(&look, SIZE);
        widths.push((now, governor.width(SIZE)));
    }
    widths
}

fn tasks(time: u64, behave: impl Fn(usize) -> Behaviour) -> Vec<(u64, usize)> {
    play(&mut Governor::new(false), time, behave)
}

fn peak(widths: &[(u64, usize)]) -> usize {
    widths.iter().map(|&(_, width)| width).max().unwrap()
}

fn reaches(widths: &[(u64, usize)], target: usize) -> u64 {
    widths.iter().find(|&&(_, width)| width >= target).expect("it never got so wide").0
}

#[test]
fn sleepers_get_threads_as_fast_as_those_start() {
    let widths = tasks(SECOND, |_| all(Need::Outside, 0.0));
    assert!(reaches(&widths, 1000) < 1000 * THREAD_START);
}

#[test]
fn calls_on_descriptors_of_their_own_are_no_convoy() {
    let own = |_| Behaviour { rate: 0.0, load: 0.0, needs: (0..8).map(Need::Descriptor).collect() };
    assert!(reaches(&tasks(SECOND, own), 1000) < 1000 * THREAD_START);
}

#[test]
fn a_convoy_gets_no_more_than_a_trial() {
    for need in [Need::Thread, Need::Descriptor(1)] {
        assert_eq!(peak(&tasks(60 * SECOND, |_| all(need, 5000.0))), 4, "{need:?}");
    }
}

#[test]
fn a_convoy_that_is_down_to_one_thread_stays_one_until_a_trial_shows_otherwise() {
    let (mut governor, size) = (Governor::new(false), Size { base: 1, cpus: 2 });
    let mut is_convoy_after = |needs: &[Need]| {
        let look = Look { elapsed: MILLISECOND, queued: 9, running: needs.len(), needs, ..Look::default() };
        (0..20).for_each(|_| _ = governor.look(&Look { finished: 1, ..look }, size));
        governor.is_convoy()
    };
    let (one, other) = (Need::Descriptor(1), Need::Descriptor(2));
    assert_eq!(
        [&[one][..], &[one, one], &[one], &[one, other]].map(&mut is_convoy_after),
        [false, true, true, false]
    );
}

#[test]
fn a_lone_thread_on_a_descriptor_gets_a_trial_though_a_mutex_came_before() {
    let (mut governor, size) = (Governor::new(false), Size { base: 1, cpus: 2 });
    let mut widest_after = |needs: &[Need]| {
        let running = needs.len();
        let look = Look { elapsed: SECOND, queued: 9, running, finished: 100, needs, ..Look::default() };
        (0..20).map(|_| (governor.look(&look, size), governor.width(size)).1).max().unwrap()
    };
    assert_eq!([&[Need::Mutex(1); 2][..], &[Need::Descriptor(1)]].map(&mut widest_after), [1, 2]);
}

#[test]
fn a_mutex_gets_no_more_threads_though_its_rate_happens_to_rise() {
    assert_eq!(peak(&tasks(SECOND, |threads| all(Need::Mutex(1), 2000.0 * threads as f64))), 2);
}

#[test]
fn a_pool_gets_about_as_many_threads_as_it_has_connections() {
    let pool = |threads: usize| all(Need::Thread, 500.0 * threads.min(16) as f64);
    let widths = tasks(10 * SECOND, pool);
    assert!(reaches(&widths, 16) < 100 * MILLISECOND);
    assert_eq!(peak(&widths), 32);
    assert!(widths.iter().filter(|&&(_, width)| width == 16).count() > widths.len() * 3 / 4);
}

#[test]
fn a_barrier_fills_quickly_and_its_threads_are_shed_when_they_stop_paying() {
    let mut governor = Governor::new(false);
    let barrier = play(&mut governor, SECOND, |_| all(Need::Thread, 0.0));
    assert!(reaches(&barrier, 1000) < 60 * MILLISECOND);
    let convoy = play(&mut governor, 5 * SECOND, |_| all(Need::Mutex(1), 5000.0));
    assert!(convoy.last().unwrap().1 <= 4, "{convoy:?}");
}

#[test]
fn a_lock_that_is_held_for_long_gets_threads_slowly_but_in_the_end() {
    let widths = tasks(10 * SECOND, |_| all(Need::Mutex(1), 0.0));
    assert!((2 * SECOND..3 * SECOND).contains(&reaches(&widths, 32)));
    assert!(reaches(&widths, 1000) < 5 * SECOND);
}

#[test]
fn threads_that_wait_while_one_computes_get_more_slowly_but_in_the_end() {
    let once =
        |_| Behaviour { rate: 0.0, load: 1.0, needs: [vec![Need::Cpu], vec![Need::Thread; 7]].concat() };
    let widths = tasks(5 * SECOND, once);
    assert!(reaches(&widths, 8) >= SECOND / 2 && reaches(&widths, 1000) < 3 * SECOND);
}

#[test]
fn computers_keep_to_the_base_while_they_finish() {
    assert_eq!(peak(&tasks(10 * SECOND, |_| all(Need::Cpu, 2000.0))), 2);
    assert!(peak(&tasks(10 * SECOND, |_| all(Need::Cpu, 40.0))) <= 4);
}

#[test]
fn computers_that_never_finish_all_start_in_the_end() {
    let widths = tasks(5 * SECOND, |_| all(Need::Cpu, 0.0));
    assert!((SECOND..3 * SECOND).contains(&reaches(&widths, 24)));
}

#[test]
fn threads_that_only_yield_are_waiting() {
    let (mut governor, needs) = (Governor::new(false), [Need::Cpu; 8]);
    let widths = [(); 6].map(|()| {
        let running = governor.width(SIZE);
        let look = Look { elapsed: BARRIER_PATIENCE, queued: 100, running, needs: &needs, ..Look::default() };
        governor.look(&Look { yielding: true, ..look }, SIZE);
        governor.width(SIZE)
    });
    assert_eq!(widths, [4, 8, 16, 32, 64, 128]);
}

#[test]
fn threads_are_not_added_to_full_cpus() {
    // Each run sleeps for 49 ms and computes for one, so a hundred fill two CPUs.
    let widths = tasks(10 * SECOND, |threads| {
        let (useful, waiting) = (threads.min(100) as f64, threads.saturating_sub(100) * 8 / threads);
        let needs = (0..8).map(|index| if index < 8 - waiting { Need::Outside } else { Need::Cpu }).collect();
        Behaviour { rate: useful * 20.0, load: useful / 50.0, needs }
    });
    assert!((75..=200).contains(&widths.last().unwrap().1), "{:?}", widths.last());
}

#[test]
fn jobs_are_held_back_only_while_they_compute_and_end_soon() {
    let last = |need, rate| play(&mut Governor::new(true), SECOND, |_| all(need, rate)).last().unwrap().1;
    assert_eq!(last(Need::Cpu, 4000.0), 2);
    assert!([last(Need::Cpu, 40.0), last(Need::Mutex(1), 4000.0)].iter().all(|&width| width >= 1000));

    let mut governor = Governor::new(true);
    play(&mut governor, SECOND, |_| all(Need::Cpu, 4000.0));
    assert!(reaches(&play(&mut governor, SECOND, |_| all(Need::Thread, 0.0)), 512) < 40 * MILLISECOND);
}
