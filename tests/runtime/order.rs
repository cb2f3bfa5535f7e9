//! Who overtakes a long queue, on one P.

use crate::rig::{Count, KINDS, Kind, half_blocking_pair, join, runtime, until_parked};
use crate::support::{child, debug_with, finished};
use gmp::io::AsyncReadExt;
use gmp::runtime::Runtime;
use gmp::sync::oneshot;
use gmp::{GoroutineMode, Wait, task, time};
use std::future::poll_fn;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const FLOOD: usize = 20_000;
const HOUR: Duration = Duration::from_secs(3600);

/// The P starts nothing that `f` spawns until that has returned.
fn while_held(runtime: &Runtime, f: impl FnOnce()) {
    let (_release, released) = std::sync::mpsc::channel::<()>();
    runtime.spawn(async move { released.recv() });
    f();
}

/// How many tasks of a flood run on one P between the write to a socket, when a quarter of them have, and the
/// end of the reader's `steps`. The flood is spawned by a task, or else from outside.
fn waits_behind(kind: Kind, steps: usize, from_a_task: bool) -> usize {
    let (runtime, ran) = (runtime(1), Count::default());
    let _entered = runtime.enter();
    let (peer, mut socket) = half_blocking_pair();
    let ((report, reported), seen) = (std::sync::mpsc::channel(), ran.clone());
    let reader = kind.start(async move {
        socket.read_u8().await.unwrap();
        for step in 0..steps {
            match step % 2 {
                0 => task::yield_now().await,
                // The second takes runnext from the first.
                _ => drop(gmp::join!(gmp::spawn(async {}), gmp::spawn(async {}))),
            }
        }
        report.send(seen.get() - FLOOD / 4).unwrap();
    });
    until_parked(&reader);
    let peer = Arc::new(peer);
    let flood = move || {
        for (ran, peer) in std::iter::repeat_n((ran, peer), FLOOD) {
            gmp::spawn(async move {
                ran.add();
                if ran.get() == FLOOD / 4 {
                    (&*peer).write_all(&[7]).unwrap();
                }
            });
        }
    };
    if from_a_task {
        runtime.spawn(async move { flood() });
    } else {
        while_held(&runtime, flood);
    }
    reported.recv().unwrap()
}

/// Hand-off is off, since it would take tasks out of the queue. A goroutine that is a thread is never in it.
fn for_each_kind(check: fn(Kind)) {
    let mut command = child(|| match gmp::goroutine_mode() {
        GoroutineMode::LockedThread => check(Kind::Future),
        _ => KINDS.into_iter().for_each(check),
    });
    finished(command.env("GMP_DEBUG", debug_with("handoff=0")).output());
}

#[test]
fn a_socket_and_its_next_steps_overtake_a_flood() {
    for_each_kind(|kind| {
        for from_a_task in [true, false] {
            let waited = waits_behind(kind, 4, from_a_task);
            assert!(waited < 8 * 256, "{kind:?}, {from_a_task}: {waited}");
        }
    });
}

#[test]
fn a_timer_that_is_due_just_as_a_flood_has_filled_the_ring_overtakes_it() {
    for_each_kind(|kind| {
        let (runtime, ran) = (runtime(1), Count::default());
        let _entered = runtime.enter();
        // The P looks at its timers every 61 runs, so each of these floods ends at another point between two looks.
        for yields in 0..64 {
            let (alarm, seen) = (Arc::new(Mutex::new(Box::pin(time::sleep(HOUR)))), ran.clone());
            let (own_alarm, own_ran, before) = (alarm.clone(), ran.clone(), ran.get());
            let sleeper = kind.start(async move {
                poll_fn(|cx| own_alarm.lock().unwrap().as_mut().poll(cx)).await;
                seen.get() - before
            });
            until_parked(&sleeper);
            let flood = runtime.spawn(async move {
                for _ in 0..yields {
                    task::yield_now().await;
                }
                let flood = Vec::from_iter(
                    vec![own_ran; 3000].into_iter().map(|ran| gmp::spawn(async move { ran.add() })),
                );
                let due = time::Instant::now() + Duration::from_millis(1);
                alarm.lock().unwrap().as_mut().reset(due);
                while time::Instant::now() <= due {
                    std::thread::yield_now();
                }
                flood
            });
            join(flood.wait().unwrap());
            let waited = sleeper.wait().unwrap();
            assert!(waited < 2 * 256, "{kind:?}, {yields}: {waited}");
        }
    });
}

#[test]
fn a_wake_from_another_thread_overtakes_requests_that_fan_out() {
    for_each_kind(|kind| {
        let (runtime, ran) = (runtime(1), Count::default());
        let _entered = runtime.enter();
        let (wakes, waiters): (Vec<_>, Vec<_>) = std::iter::repeat_n(ran.clone(), 100)
            .map(|ran| {
                let (wake, woken) = oneshot::channel::<usize>();
                (wake, kind.start(async move { woken.await.map(|then| ran.get() - then).unwrap() }))
            })
            .unzip();
        waiters.iter().for_each(until_parked);
        let wakes = Arc::new(Mutex::new(wakes));
        let step = move || {
            ran.add();
            // By then the requests have all left the global queue.
            let is_due = ran.get() >= 2 * FLOOD && ran.get() % 199 == 0;
            if let Some(wake) = is_due.then(|| wakes.lock().unwrap().pop()).flatten() {
                std::thread::scope(|s| drop(s.spawn(|| wake.send(ran.get()))));
            }
        };
        while_held(&runtime, || {
            for step in std::iter::repeat_n(step, FLOOD) {
                gmp::spawn(async {
                    std::iter::repeat_n(step, 6).for_each(|step| drop(gmp::spawn(async move { step() })))
                });
            }
        });
        let longest = join(waiters).into_iter().max().unwrap();
        assert!(longest < 8 * 256, "{kind:?}: {longest}");
    });
}

#[test]
fn a_task_that_goes_on_for_long_after_its_event_waits_its_turn() {
    for_each_kind(|kind| assert_eq!(waits_behind(kind, 20, true), FLOOD * 3 / 4));
}
