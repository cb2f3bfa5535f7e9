//! Under sustained load, slow tasks hold up nobody else, and get only the threads that help.

use crate::rig::{Count, KINDS, builder, compute, counted, join, ms, runtime, stats};
use crate::support::{alone, child, debug_with, eventually, finished};
use gmp::debug::Restraint;
use gmp::io::AsyncReadExt;
use gmp::{Wait, task, time};
use std::io::Write;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, RwLock, mpsc};
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

/// However many slow tasks are queued before it, a short one waits for only a few of them to be found out.
/// Each of those costs a hand-off, so the hand-offs before its turn count them.
#[test]
fn a_short_task_waits_behind_only_a_few_slow_ones() {
    let holds = [Count::sleep_until, Count::spin_until];
    for (hold, quick_at_first) in holds.into_iter().flat_map(|hold| [(hold, false), (hold, true)]) {
        let (runtime, freed) = (runtime(1), Count::default());
        let own_freed = freed.clone();
        let queued = runtime.spawn(async move {
            let slow = Vec::from_iter(std::iter::repeat_n(own_freed, 200).map(|freed| {
                gmp::spawn(async move {
                    if quick_at_first {
                        task::yield_now().await;
                    }
                    hold(&freed, 1);
                })
            }));
            let short = gmp::spawn(async {
                for _ in 0..3 {
                    task::yield_now().await;
                }
                gmp::debug::stats().handoffs
            });
            (slow, short)
        });
        let (slow, short) = queued.wait().unwrap();
        let handoffs = short.wait().unwrap();
        freed.add();
        join(slow);
        assert!(handoffs <= 10, "{handoffs} hand-offs came first");
    }
}

/// Without hand-off, a thread that sleeps keeps its P, as one does that the kernel has descheduled.
#[test]
fn a_p_that_is_never_out_of_work_rescues_the_tasks_and_timers_of_one_that_has_stalled() {
    let mut command = child(|| {
        let (runtime, [busy, done, over]) = (runtime(2), <[Count; 3]>::default());
        let (own_busy, own_over) = (busy.clone(), over.clone());
        runtime.spawn(async move {
            own_busy.add();
            while own_over.get() == 0 {
                task::yield_now().await;
            }
        });
        busy.sleep_until(1);
        let stalled = runtime.spawn(async move {
            // The last one stays in runnext.
            for done in vec![done.clone(); 11] {
                gmp::spawn(async move { done.add() });
            }
            eventually("the queued tasks have run", || done.get() >= 10);
            let (mut alarm, rung) = (Box::pin(time::sleep(ms(1))), Count::default());
            let waker = Waker::from(Arc::new(rung.clone()));
            while alarm.as_mut().poll(&mut Context::from_waker(&waker)).is_ready() {
                alarm.set(time::sleep(ms(1)));
            }
            eventually("its timer has fired", || rung.get() > 0);
            over.add();
        });
        stalled.wait().unwrap();
    });
    finished(command.env("GMP_DEBUG", debug_with("handoff=0")).output());
}

/// Each of these blockers is of its own origin, so nothing can be predicted, and the P changes hands at each.
#[test]
fn a_p_that_keeps_changing_hands_still_serves_timers_and_sockets() {
    let (runtime, freed) = (runtime(1), Count::default());
    let _entered = runtime.enter();
    let (mut peer, mut socket) = crate::rig::half_blocking_pair();
    let own_freed = freed.clone();
    let test = runtime.spawn(async move {
        struct Note(Count, Arc<Mutex<Vec<usize>>>);
        impl std::task::Wake for Note {
            fn wake(self: Arc<Self>) {
                self.1.lock().unwrap().push(self.0.get());
            }
        }
        let (started, wakes) = (Count::default(), Arc::new(Mutex::new(Vec::new())));
        let waker = Arc::new(Note(started.clone(), wakes.clone())).into();
        let (mut sleep, mut read) = (Box::pin(time::sleep(ms(0))), Box::pin(socket.read_u8()));
        {
            let cx = &mut std::task::Context::from_waker(&waker);
            assert!(sleep.as_mut().poll(cx).is_pending() && read.as_mut().poll(cx).is_pending());
        }
        peer.write_all(b"!").unwrap();
        fn blocker<const ORIGIN: usize>(started: Count, freed: Count) {
            let origin = [0_u8; ORIGIN];
            gmp::spawn(async move { (started.add(), freed.sleep_until(1), origin) });
        }
        let blockers = [blocker::<1>, blocker::<2>, blocker::<3>, blocker::<4>, blocker::<5>, blocker::<6>];
        blockers.into_iter().for_each(|start| start(started.clone(), own_freed.clone()));
        while started.get() < 6 || wakes.lock().unwrap().len() < 2 {
            task::yield_now().await;
        }
        wakes.lock().unwrap().clone()
    });
    let started_at_each_wake = test.wait().unwrap();
    freed.add();
    assert!(started_at_each_wake.iter().all(|&started| started <= 2), "{started_at_each_wake:?}");
}

#[test]
fn tasks_and_jobs_that_block_again_and_again_are_found_out_once() {
    for kind in KINDS {
        let runtime = runtime(2);
        let _entered = runtime.enter();
        join((0..40).map(|index| {
            kind.start(async move {
                for _ in 0..50 {
                    if index % 2 == 0 {
                        thread::sleep(ms(1));
                        task::yield_now().await;
                    } else {
                        task::spawn_blocking(|| thread::sleep(ms(1))).await.unwrap();
                    }
                }
            })
        }));
        let handoffs = stats(&runtime).handoffs;
        assert!(handoffs < 200, "{handoffs} hand-offs for 2,000 blocking calls");
    }
}

#[test]
fn a_task_that_has_stopped_blocking_comes_back_to_a_p() {
    let runtime = runtime(1);
    let task = runtime.spawn(async {
        for _ in 0..5 {
            thread::sleep(ms(20));
            task::yield_now().await;
        }
        let ticks = || gmp::debug::stats().schedticks[0];
        let before = ticks();
        for _ in 0..1000 {
            task::yield_now().await;
        }
        ticks() - before
    });
    assert!(task.wait().unwrap() > 900);
}

#[test]
#[cfg(target_os = "linux")]
fn a_lock_convoy_gets_few_threads_and_says_so() {
    let mut command = crate::support::child(|| {
        let (runtime, census) = counted(&mut builder(2));
        let (lock, stop, turns) = (Arc::new(Mutex::new(())), Count::default(), Count::default());
        let tasks = Vec::from_iter((0..1000).map(|_| {
            let (lock, stop, turns) = (lock.clone(), stop.clone(), turns.clone());
            runtime.spawn(async move {
                while stop.get() == 0 {
                    drop(lock.lock().inspect(|_| compute(Duration::from_micros(200))));
                    turns.add();
                    task::yield_now().await;
                }
            })
        }));
        turns.sleep_until(2000);
        eventually("the stats name the convoy", || {
            let held = stats(&runtime).held_back;
            held.iter().any(|held| (held.restraint, held.spawned_at.file()) == (Restraint::Convoy, file!()))
        });
        stop.add();
        join(tasks);
        assert!(stats(&runtime).holdbacks > 0);
        let peak = census.peak.load(SeqCst);
        assert!(peak <= 24, "{peak} threads");
    });
    crate::support::finished(command.env("GMP_DEBUG", crate::support::debug_with("portable=0")).output());
}

#[test]
fn tasks_that_yield_their_threads_until_all_have_started_all_start() {
    alone(|| {
        for kind in KINDS {
            let (runtime, started) = (runtime(2), Count::default());
            let _entered = runtime.enter();
            join(std::iter::repeat_n(started, 100).map(|started| {
                kind.start(async move {
                    started.add();
                    while started.get() < 100 {
                        thread::yield_now();
                    }
                })
            }));
        }
    });
}

#[test]
fn jobs_leave_a_thread_for_the_task_that_would_free_them() {
    let runtime = builder(2).max_threads(64).build().unwrap();
    let (feeds, jobs): (Vec<_>, Vec<_>) = (0..200)
        .map(|_| mpsc::channel())
        .map(|(feed, food)| (feed, runtime.spawn_blocking(move || food.recv().unwrap())))
        .unzip();
    runtime.spawn(async move {
        time::sleep(ms(100)).await;
        feeds.into_iter().for_each(|feed| feed.send(()).unwrap());
    });
    join(jobs);
}

#[test]
fn tasks_leave_a_thread_for_the_job_that_would_free_them() {
    for cap in [2, 3, 64] {
        let (runtime, lock) = (builder(2).max_threads(cap).build().unwrap(), Arc::new(Mutex::new(())));
        join(std::iter::repeat_n(lock, 200).map(|lock| {
            runtime.spawn(async move {
                let (_held, (reply, answer)) = (lock.lock(), mpsc::channel());
                task::spawn_blocking(move || reply.send(()));
                answer.recv().unwrap();
            })
        }));
    }
}

#[test]
fn blocked_tasks_at_the_cap_leave_the_ps_their_threads() {
    let (runtime, gate) = (builder(2).max_threads(32).build().unwrap(), Arc::new(RwLock::new(())));
    let closed = gate.write();
    let tasks = Vec::from_iter(
        (0..200).map(|_| gate.clone()).map(|gate| runtime.spawn(async move { drop(gate.read()) })),
    );
    eventually("the cap holds them back", || {
        stats(&runtime).held_back.iter().any(|held| held.restraint == Restraint::Cap)
    });
    runtime.spawn(async { time::sleep(ms(1)).await }).wait().unwrap();
    drop(closed);
    join(tasks);
}

#[test]
#[cfg(target_os = "linux")]
fn the_program_keeps_room_for_threads_and_processes_of_its_own() {
    alone(|| {
        // The limit does not bind root, and any other user may have threads elsewhere.
        // SAFETY: the calls take no pointers but `limit`, which outlives them.
        unsafe {
            assert!(libc::getuid() != 0 || libc::setuid(61_234) == 0);
            let ours = |task: std::fs::DirEntry| {
                let tasks = std::fs::metadata(task.path().join("task")).ok()?;
                use std::os::unix::fs::MetadataExt;
                (tasks.uid() == libc::getuid()).then(|| tasks.nlink() - 2)
            };
            libc::prctl(libc::PR_SET_DUMPABLE, 1, 0, 0, 0);
            let room = 200 + std::fs::read_dir("/proc").unwrap().flatten().filter_map(ours).sum::<u64>();
            let limit = libc::rlimit { rlim_cur: room as _, rlim_max: room as _ };
            assert_eq!(libc::setrlimit(libc::RLIMIT_NPROC, &limit), 0);
        }
        let (runtime, freed) = (runtime(2), Count::default());
        let blocked = |freed: Count| runtime.spawn(async move { freed.sleep_until(1) });
        let tasks = Vec::from_iter(std::iter::repeat_n(freed.clone(), 1000).map(blocked));
        eventually("the cap is hit", || stats(&runtime).cap_hits > 0);
        thread::spawn(|| ()).join().unwrap();
        assert!(std::process::Command::new("true").status().unwrap().success());
        freed.add();
        join(tasks);
    });
}

/// No run is long enough for hand-off, so only a wake for runnext can give a stage a thread of its own.
#[test]
fn the_stages_of_a_pipeline_come_to_run_side_by_side() {
    let runtime = runtime(2);
    let (at_work, overlaps) = (Arc::new(std::sync::atomic::AtomicUsize::new(0)), Count::default());
    let stage = {
        let overlaps = overlaps.clone();
        move || {
            if at_work.fetch_add(1, SeqCst) == 1 {
                overlaps.add();
            }
            compute(Duration::from_micros(20));
            at_work.fetch_sub(1, SeqCst);
        }
    };
    let ((sender, mut receiver), first) = (gmp::sync::mpsc::channel(4), stage.clone());
    let producer = runtime.spawn(async move {
        while sender.send(()).await.is_ok() {
            first();
        }
    });
    runtime.spawn(async move {
        while overlaps.get() < 1000 && receiver.recv().await.is_some() {
            stage();
        }
    });
    producer.wait().unwrap();
}

/// With this cap a lane may have no M of its own, and has only the one that sysmon catches in it.
#[test]
fn a_lane_that_loses_its_last_m_at_the_cap_leaves_its_tasks_to_the_ps() {
    let runtime = builder(2).max_threads(3).build().unwrap();
    let start = |freed: Count, woken: gmp::sync::oneshot::Receiver<()>, steps_aside: bool| {
        let handoffs = stats(&runtime).handoffs;
        let task = runtime.spawn(async move {
            freed.sleep_until(1);
            if steps_aside { woken.wait() } else { woken.await }
        });
        eventually("it has lost its P", || stats(&runtime).handoffs > handoffs);
        task
    };
    let [(wake_first, first_woken), (wake_second, second_woken)] =
        [(); 2].map(|()| gmp::sync::oneshot::channel());
    let (first_freed, second_freed) = (Count::default(), Count::default());
    let first = start(first_freed.clone(), first_woken, false);
    first_freed.add();
    crate::rig::until_parked(&first);
    let second = start(second_freed.clone(), second_woken, true);
    wake_first.send(()).unwrap();
    second_freed.add();
    first.wait().unwrap().unwrap();
    wake_second.send(()).unwrap();
    second.wait().unwrap().unwrap();
}
