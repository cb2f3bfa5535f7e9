//! The end of a runtime, and several runtimes in one process.

use crate::rig::{
    Count, HOUR, KINDS, OnDrop, builder, current_thread, join, ms, runtime, stats, until_idle, until_parked,
};
use crate::support::{self, alone, eventually};
use gmp::runtime::{Handle, Runtime};
use gmp::sync::oneshot;
use gmp::{Wait, chan, task, time};
use std::future::pending;
use std::panic::catch_unwind;
use std::sync::mpsc;
use std::thread;

/// Whether it is parked, on a timer, on a socket, yielding, queued or not yet started.
#[test]
fn shutdown_drops_every_future() {
    for runtime in [runtime(1), runtime(4), current_thread().build().unwrap()] {
        let dropped = Count::default();
        let start = |index: usize| {
            let owned = dropped.on_drop();
            runtime.spawn(async move {
                let _owned = owned;
                match index % 40 {
                    0 => drop(gmp::net::UdpSocket::bind("127.0.0.1:0").await.unwrap().recv(&mut [0]).await),
                    1..10 => time::sleep(HOUR).await,
                    10..20 => loop {
                        task::yield_now().await;
                    },
                    _ => {}
                }
                pending::<()>().await;
            })
        };
        let mut tasks = Vec::from_iter((0..600).map(start));
        runtime.block_on(async { time::sleep(ms(5)).await });
        tasks.extend((0..600).map(start));
        drop(runtime);
        assert_eq!(dropped.get(), 1_200);
        assert!(tasks.into_iter().all(|task| task.wait().unwrap_err().is_cancelled()));
    }
}

#[test]
fn what_a_destructor_spawns_during_shutdown_is_dropped_too() {
    let (runtime, dropped) = (runtime(2), Count::default());
    let count = dropped.clone();
    let spawner = OnDrop(move || {
        for kind in KINDS {
            let owned = count.on_drop();
            kind.start(async move { drop(owned) });
        }
    });
    runtime.spawn(async move { (pending::<()>().await, spawner).0 });
    until_idle(&runtime);
    drop(runtime);
    assert_eq!(dropped.get(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn shutdown_releases_threads_and_descriptors() {
    alone(|| {
        gmp::goroutine_mode();
        let (threads, descriptors) = (support::status("Threads"), support::descriptors());
        for runtime in [runtime(1), runtime(8), current_thread().build().unwrap()] {
            runtime.block_on(async {
                let listener = gmp::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
                gmp::spawn(async move { listener.accept().await });
                let blocked =
                    KINDS.repeat(8).into_iter().map(|kind| kind.start(async { thread::sleep(ms(1)) }));
                futures::future::try_join_all(blocked).await.unwrap();
                task::spawn_blocking(|| thread::sleep(ms(1))).await.unwrap();
            });
        }
        assert_eq!(support::descriptors(), descriptors);
        // The kernel counts a thread for a moment after it has been joined.
        support::eventually("the threads are gone", || support::status("Threads") <= threads);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_runtime_without_io_holds_no_descriptor_but_sysmons() {
    alone(|| {
        use gmp::runtime::Builder;
        let before = support::descriptors();
        for (mut builder, most) in [(Builder::new_current_thread(), 0), (Builder::new_multi_thread(), 1)] {
            let runtime = builder.enable_time().build().unwrap();
            // `malloc` may have a file open for a moment, on an M that has just started.
            support::eventually("no other is open", || support::descriptors() <= before + most);
            runtime.block_on(async {
                let _far_off = gmp::spawn(time::sleep(HOUR));
                task::spawn_blocking(|| time::sleep(ms(2)).wait()).await.unwrap();
                gmp::spawn(time::sleep(ms(2))).await.unwrap();
            });
        }
    });
}

/// It returns while both are still blocked, and names them. They then come back to a closed runtime.
#[test]
fn a_timeout_leaves_blocked_tasks_behind_and_names_them() {
    let printed = alone(|| {
        let (runtime, step) = (runtime(2), Count::default());
        let block = || {
            let step = step.clone();
            move || {
                step.add();
                step.sleep_until(3);
                assert!(gmp::spawn(async {}).wait().unwrap_err().is_cancelled());
                step.add();
            }
        };
        let (announced, unannounced) = (block(), block());
        let (job, job_line) = (runtime.spawn_blocking(announced), line!());
        let (future, future_line) = (runtime.spawn(async move { unannounced() }), line!());
        println!("expect {0}:{job_line}:\nexpect {0}:{future_line}:", file!());
        step.sleep_until(2);
        runtime.shutdown_timeout(ms(100));
        step.add();
        join([job, future]);
        assert_eq!(step.get(), 5);
    });
    let sites = Vec::from_iter(printed.lines().filter_map(|line| Some(line.split_once("expect ")?.1)));
    assert_eq!(sites.len(), 2);
    assert!(sites.iter().all(|site| printed.contains(&format!("spawned at {site}"))), "{printed}");
}

#[test]
fn a_plain_drop_waits_for_blocked_tasks() {
    let (runtime, started, ended) = (runtime(2), Count::default(), Count::default());
    let block = || {
        let (start, end) = (started.adder(), ended.adder());
        move || (start(), thread::sleep(ms(50)), end())
    };
    let (announced, unannounced) = (block(), block());
    runtime.spawn_blocking(announced);
    runtime.spawn(async move { unannounced() });
    started.sleep_until(2);
    drop(runtime);
    assert_eq!(ended.get(), 2);
}

/// The bystander is dropped in the step before the one in which timers and sockets would fail.
#[test]
fn a_task_that_is_running_at_shutdown_can_still_use_timers_and_sockets() {
    for kind in KINDS {
        let (runtime, step) = (runtime(2), Count::default());
        let (entered, bystander) = (runtime.enter(), step.on_drop());
        gmp::spawn(async move { (pending::<()>().await, bystander).0 });
        let own_step = step.clone();
        let late = kind.start(async move {
            own_step.add();
            own_step.sleep_until(2);
            thread::sleep(ms(20));
            let socket = gmp::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
            time::timeout(HOUR, socket.recv(&mut [0])).await.unwrap().unwrap();
        });
        drop(entered);
        step.sleep_until(1);
        runtime.shutdown_background();
        assert!(late.wait().unwrap_err().is_cancelled());
    }
}

#[test]
fn a_future_that_blocks_on_a_timer_does_not_hang_shutdown() {
    for block_on in [Wait::wait, futures::executor::block_on] {
        let (runtime, started) = (runtime(2), Count::default());
        let start = started.adder();
        let stuck = runtime.spawn(async move { (start(), block_on(time::sleep(HOUR))) });
        started.sleep_until(1);
        drop(runtime);
        assert!(stuck.wait().unwrap_err().is_panic());
    }
}

#[test]
fn a_task_can_end_its_own_runtime() {
    for kind in KINDS {
        let runtime = runtime(2);
        let handle = runtime.handle().clone();
        let _entered = handle.enter();
        let bystander = gmp::spawn(pending::<()>());
        kind.start(async move { runtime.shutdown_background() }).wait().unwrap();
        assert!(bystander.wait().unwrap_err().is_cancelled());
    }
}

/// A wake from a task of one runtime must not pull the woken task into that runtime.
#[test]
fn tasks_of_several_runtimes_talk_and_stay_at_home() {
    let runtimes = [runtime(1), runtime(2), runtime(3)];
    let (first, mut last) = chan::bounded(0);
    let mut stages = Vec::new();
    for (kind, runtime) in KINDS.into_iter().flat_map(|kind| runtimes.iter().map(move |home| (kind, home))) {
        let (_entered, home) = (runtime.enter(), runtime.handle().id());
        let (tx, rx) = chan::bounded(0);
        let rx = std::mem::replace(&mut last, rx);
        stages.push(kind.start(async move {
            while let Ok(hops) = rx.recv().await {
                assert_eq!(Handle::current().id(), home);
                tx.send(hops + 1).await.unwrap();
            }
        }));
    }
    for _ in 0..50 {
        first.send(0).wait().unwrap();
        assert_eq!(last.recv().wait(), Ok(6));
    }
    drop(first);
    join(stages);
}

#[test]
fn one_runtime_outlives_another_that_it_waits_for() {
    let (doomed, survivor) = (runtime(2), runtime(2));
    let (tx, rx) = oneshot::channel::<()>();
    let foreign_task = doomed.spawn(async move { (pending::<()>().await, tx).0 });
    let foreign_socket = doomed.block_on(gmp::net::UdpSocket::bind("127.0.0.1:0")).unwrap();
    let waiters = [
        survivor.spawn(async { foreign_task.await.unwrap_err().is_cancelled() }),
        survivor.spawn(async move { foreign_socket.recv(&mut [0]).await.is_err() }),
        survivor.go(|| rx.wait().is_err()),
    ];
    waiters.iter().for_each(until_parked);
    drop(doomed);
    assert_eq!(join(waiters), [true; 3]);
}

#[test]
fn a_destructor_that_waits_for_a_timer_or_a_socket_does_not_hang_shutdown() {
    for runtime in [runtime(1), current_thread().build().unwrap()] {
        let socket = runtime.block_on(gmp::net::UdpSocket::bind("127.0.0.1:0")).unwrap();
        let (report, failed) = mpsc::channel();
        at_shutdown(&runtime, move || {
            report.send(socket.recv(&mut [0]).wait().is_err()).unwrap();
            report.send(catch_unwind(|| time::sleep(HOUR).wait()).is_err()).unwrap();
        });
        drop(runtime);
        assert!(failed.iter().eq([true, true]));
    }
}

#[test]
fn a_write_that_a_closed_runtime_refuses_is_an_error() {
    use gmp::io::AsyncWriteExt;
    let runtime = runtime(1);
    let _entered = runtime.enter();
    drop(runtime);
    let mut file = gmp::fs::File::from_std(tempfile::tempfile().unwrap());
    assert!(file.write(b"lost").wait().is_err());
    assert!(gmp::runtime::is_rt_shutdown_err(&gmp::io::stdout().write(b"lost").wait().unwrap_err()));
}

/// Spawns a task that does nothing but own a destructor.
fn at_shutdown(runtime: &Runtime, destructor: impl FnMut() + Send + 'static) {
    let owned = OnDrop(destructor);
    runtime.spawn(async move { (pending::<()>().await, owned).0 });
}

/// Sleeps where the runtime cannot see it wait, and returns whether the timer failed.
fn unseen_sleep_fails() -> bool {
    catch_unwind(|| futures::executor::block_on(time::sleep(HOUR))).is_err()
}

#[test]
fn a_destructor_that_sleeps_under_another_executor_does_not_hang_shutdown() {
    let (runtime, (report, failed)) = (runtime(1), mpsc::channel());
    at_shutdown(&runtime, move || report.send(unseen_sleep_fails()).unwrap());
    drop(runtime);
    assert_eq!(failed.try_recv(), Ok(true));
}

#[test]
fn a_destructor_that_joins_a_sleeping_thread_does_not_hang_shutdown() {
    let (runtime, (report, failed)) = (runtime(1), mpsc::channel());
    let handle = runtime.handle().clone();
    let mut sleeper = Some(thread::spawn(move || handle.block_on(async { time::sleep(HOUR).await })));
    eventually("the timer is armed", || stats(&runtime).timers == 1);
    at_shutdown(&runtime, move || report.send(sleeper.take().unwrap().join().is_err()).unwrap());
    drop(runtime);
    assert_eq!(failed.try_recv(), Ok(true));
}

#[test]
fn a_hook_that_sleeps_does_not_hang_shutdown() {
    let (report, failed) = mpsc::channel();
    let runtime =
        builder(1).on_thread_start(move || report.send(unseen_sleep_fails()).unwrap()).build().unwrap();
    runtime.spawn(async {});
    eventually("the timer is armed", || stats(&runtime).timers > 0);
    drop(runtime);
    assert_eq!(failed.try_recv(), Ok(true));
}

#[test]
fn a_task_that_sleeps_under_another_executor_ends_though_shutdown_does_not_wait() {
    let (runtime, (report, failed)) = (runtime(1), mpsc::channel());
    runtime.spawn(async move { report.send(unseen_sleep_fails()).unwrap() });
    eventually("the timer is armed", || stats(&runtime).timers == 1);
    runtime.shutdown_background();
    assert_eq!(failed.recv(), Ok(true));
}

#[test]
fn a_destructor_may_wait_while_its_runtime_ends_inside_another() {
    for in_local_set_of_goroutine in [false, true] {
        let (inner, (report, failed)) = (current_thread().build().unwrap(), mpsc::channel());
        at_shutdown(&inner, move || report.send(catch_unwind(|| time::sleep(HOUR).wait()).is_err()).unwrap());
        let (outer, end_inner) = (current_thread().build().unwrap(), async { inner.shutdown_background() });
        if in_local_set_of_goroutine {
            let host = outer
                .go(|| task::LocalSet::new().run_until(async { task::spawn_local(end_inner).await }).wait());
            outer.block_on(host).unwrap().unwrap();
        } else {
            outer.block_on(end_inner);
        }
        assert_eq!(failed.try_recv(), Ok(true));
    }
}

#[test]
fn a_destructor_that_waits_leaves_timers_working_for_a_task_that_is_running() {
    let (runtime, step) = (runtime(2), Count::default());
    let own_step = step.clone();
    let running = runtime.spawn(async move {
        own_step.add();
        own_step.sleep_until(2);
        thread::sleep(ms(20));
        time::sleep(HOUR).await;
    });
    step.sleep_until(1);
    at_shutdown(&runtime, move || {
        step.add();
        drop(catch_unwind(|| time::sleep(HOUR).wait()));
    });
    drop(runtime);
    assert!(running.wait().unwrap_err().is_cancelled());
}

/// Shutdown does not wait for an M without a P, so it may come just as one takes a goroutine from its lane.
#[test]
fn shutdown_ends_goroutines_that_are_on_their_way_from_a_lane() {
    // Elsewhere, each goroutine that is abandoned keeps a thread.
    for round in 0..if crate::support::SWITCHES_STACKS { 200 } else { 10 } {
        let runtime = runtime(2);
        let (senders, goroutines): (Vec<_>, Vec<_>) = std::iter::repeat_with(chan::unbounded::<()>)
            .take(32)
            .map(|(tx, rx)| (tx, runtime.go(move || rx.iter().for_each(|()| thread::sleep(ms(1) / 10)))))
            .unzip();
        for pause in [ms(2), ms(2), ms(2), ms(round % 20) / 50] {
            senders.iter().for_each(|tx| tx.try_send(()).unwrap());
            thread::sleep(pause);
        }
        drop(runtime);
        assert!(goroutines.iter().all(|goroutine| goroutine.is_finished()), "in round {round}");
    }
}

#[test]
fn a_retired_thread_may_drop_its_own_runtime() {
    thread_local!(static KEPT: std::cell::Cell<Option<Box<dyn Send>>> = const { std::cell::Cell::new(None) });
    let (runtime, dropped) = (current_thread().thread_keep_alive(ms(1)).build().unwrap(), Count::default());
    let (handle, last) = (runtime.handle().clone(), dropped.on_drop());
    handle.spawn_blocking(move || KEPT.set(Some(Box::new((runtime, last)))));
    dropped.sleep_until(1);
}
