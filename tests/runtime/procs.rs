//! The number of Ps and the cap on threads: from the environment, and changed while tasks run.

use crate::rig::{Count, KINDS, builder, join, ms, runtime, stats, until_idle};
use crate::support::{child, eventually, finished};
use gmp::runtime::Runtime;
use gmp::{Wait, chan, set_max_procs, task, time};
use std::panic::catch_unwind;

#[test]
fn resizing_under_load_loses_nothing() {
    let (runtime, stop) = (runtime(2), Count::default());
    let _entered = runtime.enter();
    let (tx, rx) = chan::bounded(4);
    let senders = Vec::from_iter(KINDS.repeat(4).into_iter().map(|kind| {
        let (tx, stop) = (tx.clone(), stop.clone());
        kind.start(async move {
            let mut sent = 0;
            while stop.get() == 0 {
                gmp::spawn(time::sleep(time::Duration::from_micros(50))).await.unwrap();
                tx.send(()).await.unwrap();
                sent += 1;
            }
            sent
        })
    }));
    drop(tx);
    let (mut procs, mut received) = (2, 0);
    for next in [1, 16, 3, 64, 1, 2, 7].repeat(8) {
        assert_eq!(set_max_procs(next), std::mem::replace(&mut procs, next));
        assert_eq!((gmp::max_procs(), runtime.metrics().num_workers()), (next, next));
        received += rx.iter().take(20).count();
    }
    stop.add();
    received += rx.iter().count();
    assert_eq!(join(senders).into_iter().sum::<usize>(), received);
    until_idle(&runtime);
}

#[test]
fn added_ps_take_up_queued_work() {
    let (runtime, stop) = (runtime(1), Count::default());
    let _entered = runtime.enter();
    for stop in std::iter::repeat_n(stop.clone(), 16) {
        runtime.spawn(async move {
            while stop.get() == 0 {
                task::yield_now().await;
            }
        });
    }
    set_max_procs(3);
    eventually("every P has run tasks", || stats(&runtime).schedticks.iter().all(|&runs| runs > 0));
    stop.add();
}

/// Four tasks run at once, each arms a timer on its P, and then only one P is left.
#[test]
fn the_timers_of_a_removed_p_fire() {
    let (runtime, armed) = (runtime(4), Count::default());
    let _entered = runtime.enter();
    let sleepers = Vec::from_iter((0..4).map(|_| {
        let armed = armed.clone();
        runtime.spawn(async move {
            let mut sleep = std::pin::pin!(time::sleep(crate::rig::HOUR));
            assert!(futures::poll!(&mut sleep).is_pending());
            armed.add();
            armed.spin_until(4);
            while gmp::max_procs() > 1 {
                task::yield_now().await;
            }
            sleep.as_mut().reset(time::Instant::now() + ms(20));
            sleep.await;
        })
    }));
    armed.sleep_until(4);
    set_max_procs(1);
    join(sleepers);
}

/// The tasks that were queued behind it run too.
#[test]
fn a_stuck_task_does_not_hold_up_the_removal_of_its_p() {
    for hold in [Count::spin_until, Count::sleep_until] {
        let (runtime, stuck, behind) = (runtime(3), Count::default(), Count::default());
        let _entered = runtime.enter();
        let hogs = Vec::from_iter((0..3).map(|_| {
            let (stuck, behind) = (stuck.clone(), behind.clone());
            runtime.spawn(async move {
                stuck.add();
                hold(&stuck, 4);
                let ran = behind.adder();
                gmp::spawn(async move { ran() });
                hold(&stuck, 5);
            })
        }));
        stuck.sleep_until(3);
        assert_eq!(set_max_procs(1), 3);
        stuck.add();
        behind.sleep_until(3);
        runtime.spawn(time::sleep(ms(1))).wait().unwrap();
        stuck.add();
        join(hogs);
    }
}

#[test]
fn an_impossible_number_of_ps_is_refused_and_changes_nothing() {
    let runtime = runtime(2);
    let _entered = runtime.enter();
    for procs in [0, 4_097, usize::MAX] {
        let message = catch_unwind(|| set_max_procs(procs)).unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("1 to 4096"), "{message}");
    }
    assert_eq!(gmp::max_procs(), 2);
    assert!(builder(4_097).build().unwrap_err().to_string().contains("worker_threads"));
}

/// What a child with these variables prints.
fn with_variables(variables: &[(&str, &str)], body: fn()) -> String {
    let mut command = child(body);
    for name in ["GMP_MAXPROCS", "GMP_MAXTHREADS", "TOKIO_WORKER_THREADS"] {
        command.env_remove(name);
    }
    finished(command.envs(variables.iter().copied()).output())
}

#[test]
fn the_environment_sets_the_ps_or_gets_an_error_that_names_it() {
    fn print_procs() {
        match Runtime::new() {
            Ok(runtime) => println!("{} Ps", runtime.metrics().num_workers()),
            Err(error) => println!("{:?}: {error}", error.kind()),
        }
        assert_eq!(builder(5).max_threads(9).build().unwrap().metrics().num_workers(), 5, "code wins");
    }
    let cases: [(&[_], _); 10] = [
        (&[("GMP_MAXPROCS", "13")], "13 Ps"),
        (&[("GMP_MAXPROCS", " 13\r\n")], "13 Ps"),
        (&[("GMP_MAXPROCS", "13"), ("TOKIO_WORKER_THREADS", "11")], "13 Ps"),
        (&[("GMP_MAXPROCS", ""), ("TOKIO_WORKER_THREADS", "11")], "11 Ps"),
        (&[("GMP_MAXPROCS", "abc")], "InvalidInput: GMP_MAXPROCS is \"abc\""),
        (&[("GMP_MAXPROCS", "0")], "InvalidInput: GMP_MAXPROCS is \"0\""),
        (&[("GMP_MAXPROCS", "99999")], "from 1 to 4096"),
        (&[("TOKIO_WORKER_THREADS", "-1")], "InvalidInput: TOKIO_WORKER_THREADS is \"-1\""),
        (&[("GMP_MAXTHREADS", "abc")], "InvalidInput: GMP_MAXTHREADS is \"abc\""),
        (&[("GMP_MAXTHREADS", "0")], "InvalidInput: GMP_MAXTHREADS is \"0\""),
    ];
    for (variables, expected) in cases {
        let printed = with_variables(variables, print_procs);
        assert!(printed.contains(expected), "{variables:?} gave {printed}");
    }
}

#[test]
fn the_environment_caps_threads_unless_code_does() {
    with_variables(&[("GMP_MAXTHREADS", " 3 ")], || {
        let block_six = |runtime: &Runtime, freed: &Count| {
            let block = |freed: Count| runtime.spawn(async move { freed.sleep_until(1) });
            Vec::from_iter(std::iter::repeat_n(freed.clone(), 6).map(block))
        };
        let (capped, raised) = (runtime(1), builder(1).max_threads(5).build().unwrap());
        for (runtime, cap) in [(capped, 3), (raised, 5)] {
            let freed = Count::default();
            let tasks = block_six(&runtime, &freed);
            eventually("the cap is hit", || stats(&runtime).cap_hits > 0);
            eventually("sysmon and all but the M for jobs are there", || stats(&runtime).threads == cap);
            freed.add();
            join(tasks);
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_default_follows_cpu_affinity() {
    with_variables(&[], || {
        // SAFETY: zero is an empty set, and the call reads no more than its size.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        }
        assert_eq!(Runtime::new().unwrap().metrics().num_workers(), 1);
    });
}
