//! A task that blocks or computes does not stall the others.

use crate::rig::{Count, KINDS, builder, current_thread, join, ms, runtime, stats, until_idle};
use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::runtime::Handle;
use gmp::sync::oneshot;
use gmp::task::{self, LocalSet};
use gmp::{Wait, time};
use std::io::{Read, Write};
use std::rc::Rc;
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

async fn tick(times: usize) {
    let mut ticker = time::interval(ms(1));
    for _ in 0..times {
        ticker.tick().await;
    }
}

/// On one P, for each kind of hog and of ticker: `trap` gives a call that holds up its thread, and
/// another that frees it, which the ticker makes when it has ticked.
fn a_ticker_outlasts<Hold, Free>(trap: impl Fn() -> (Hold, Free))
where
    Hold: FnOnce() + Send + 'static,
    Free: FnOnce() + Send + 'static,
{
    for (hog, ticker) in KINDS.into_iter().flat_map(|hog| KINDS.map(|ticker| (hog, ticker))) {
        let runtime = runtime(1);
        let _entered = runtime.enter();
        let (hold, free) = trap();
        let (holding, is_holding) = oneshot::channel();
        let ticker = ticker.start(async {
            is_holding.await.unwrap();
            tick(5).await;
            free();
        });
        let hog = hog.start(async {
            holding.send(()).unwrap();
            hold();
        });
        join([ticker, hog]);
    }
}

fn until_freed(hold: fn(&Count, usize)) -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let freed = Count::default();
    let free = freed.adder();
    (move || hold(&freed, 1), free)
}

#[test]
fn a_ticker_ticks_beside_a_task_that_sleeps() {
    a_ticker_outlasts(|| until_freed(Count::sleep_until));
}

#[test]
fn a_ticker_ticks_beside_a_task_that_spins() {
    a_ticker_outlasts(|| until_freed(Count::spin_until));
}

#[test]
fn a_ticker_ticks_beside_a_task_that_reads_a_pipe() {
    a_ticker_outlasts(|| {
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        (move || reader.read_exact(&mut [0]).unwrap(), move || writer.write_all(b"!").unwrap())
    });
}

#[test]
fn a_ticker_ticks_beside_a_task_that_waits_for_a_std_mutex() {
    a_ticker_outlasts(|| {
        let (mutex, step) = (Arc::new(Mutex::new(())), Count::default());
        let (held, holders_step) = (mutex.clone(), step.clone());
        thread::spawn(move || {
            let _guard = held.lock();
            holders_step.add();
            holders_step.sleep_until(2);
        });
        step.sleep_until(1);
        (move || drop(mutex.lock()), step.adder())
    });
}

/// None of them stops before the last has started.
#[test]
fn twenty_four_spinning_goroutines_all_start_on_two_ps() {
    let (runtime, started) = (runtime(2), Count::default());
    join((0..24).map(|_| {
        let started = started.clone();
        runtime.go(move || {
            started.add();
            started.spin_until(24);
        })
    }));
}

/// The thread that was last to watch timers and I/O gets stuck, while all the others are asleep.
#[test]
fn echoes_go_on_after_a_timer_wakes_a_task_that_gets_stuck() {
    for hold in [Count::spin_until, Count::sleep_until] {
        let (runtime, step) = (runtime(4), Count::default());
        let listener = runtime.block_on(gmp::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let mut client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut server, _) = runtime.block_on(listener.accept()).unwrap();
        runtime.spawn(async move {
            while let Ok(byte) = server.read_u8().await {
                server.write_u8(byte).await.unwrap();
            }
        });
        until_idle(&runtime);
        let own_step = step.clone();
        let stuck = runtime.spawn(async move {
            time::sleep(ms(20)).await;
            own_step.add();
            hold(&own_step, 2);
        });
        step.sleep_until(1);
        for byte in 0..10 {
            let mut reply = [0];
            client.write_all(&[byte]).unwrap();
            client.read_exact(&mut reply).unwrap();
            assert_eq!(reply, [byte]);
            thread::sleep(ms(2));
        }
        step.add();
        stuck.wait().unwrap();
    }
}

/// A wake puts its task in runnext and rouses no thread, so idle Ps alone would not help.
#[test]
fn a_task_woken_by_one_that_then_gets_stuck_is_rescued() {
    for hold in [Count::spin_until, Count::sleep_until] {
        let (runtime, ran) = (runtime(4), Count::default());
        let ((wake, woken), run) = (oneshot::channel(), ran.adder());
        runtime.spawn(async move { woken.await.map(|()| run()) });
        until_idle(&runtime);
        runtime.spawn(async move { wake.send(()).map(|()| hold(&ran, 1)) }).wait().unwrap().unwrap();
    }
}

/// With every worker blocked, threads are added: all eight are blocked at once, and a ticker runs too.
#[test]
fn eight_tasks_block_at_once_on_two_ps() {
    let (runtime, blocked, release) = (runtime(2), Count::default(), Arc::new(Barrier::new(9)));
    let tasks = Vec::from_iter((0..8).map(|_| {
        let (blocked, release) = (blocked.clone(), release.clone());
        runtime.spawn(async move {
            blocked.add();
            release.wait();
        })
    }));
    blocked.sleep_until(8);
    runtime.spawn(tick(5)).wait().unwrap();
    release.wait();
    join(tasks);
    assert!(stats(&runtime).handoffs >= 2);
}

/// A synchronous wrapper over async code.
type Bridge = fn(task::JoinHandle<u32>) -> u32;

/// Each level blocks on a task that it spawned, and then finds its context as it left it.
fn nest(levels: u32, bridge: Bridge) -> task::JoinHandle<u32> {
    gmp::spawn(async move {
        let context = || (Handle::current().id(), task::id());
        let before = context();
        let below = if levels == 0 { 0 } else { 1 + bridge(nest(levels - 1, bridge)) };
        assert_eq!(context(), before);
        task::yield_now().await;
        below
    })
}

fn nests_twenty_deep(bridge: Bridge) {
    let runtime = runtime(1);
    let _entered = runtime.enter();
    assert_eq!(nest(20, bridge).wait().unwrap(), 20);
    until_idle(&runtime);
    runtime.spawn(tick(2)).wait().unwrap();
}

#[test]
fn wait_nests_inside_futures() {
    nests_twenty_deep(|task| task.wait().unwrap());
}

#[test]
fn block_in_place_and_block_on_nest() {
    nests_twenty_deep(|task| task::block_in_place(|| Handle::current().block_on(task)).unwrap());
}

#[test]
fn private_inner_runtimes_nest_and_are_dropped() {
    fn through(mut inner: gmp::runtime::Builder, task: task::JoinHandle<u32>) -> u32 {
        task::block_in_place(|| {
            let inner = inner.build().unwrap();
            inner.block_on(inner.spawn(task)).unwrap().unwrap()
        })
    }
    nests_twenty_deep(|task| through(gmp::runtime::Builder::new_current_thread(), task));
    nests_twenty_deep(|task| through(builder(1), task));
}

/// Hand-off frees the other tasks, but not a `join!` sibling or a local task, which stays on its thread.
#[test]
fn what_is_tied_to_a_blocked_thread_waits_for_it() {
    let runtime = runtime(1);
    let log = Arc::new(Mutex::new(Vec::new()));
    let note = |event| {
        let log = log.clone();
        move || log.lock().unwrap().push(event)
    };
    let (other_ran, sibling_ran, local_ran, unblocked) =
        (note("other"), note("tied"), note("tied"), note("unblocked"));
    let handle = runtime.handle().clone();
    let host = runtime.spawn_blocking(move || {
        let (home, set) = (Rc::new(thread::current().id()), LocalSet::new());
        let local = set.spawn_local(async move {
            time::sleep(ms(1)).await;
            assert_eq!(thread::current().id(), *home);
            local_ran();
        });
        let sibling = async {
            time::sleep(ms(1)).await;
            sibling_ran();
        };
        let blocker = async {
            let done = Count::default();
            let finish = done.adder();
            gmp::spawn(async move {
                tick(20).await;
                other_ran();
                finish();
            });
            done.sleep_until(1);
            unblocked();
        };
        handle.block_on(set.run_until(async { gmp::join!(biased; sibling, blocker, local).2.unwrap() }));
    });
    host.wait().unwrap();
    assert_eq!(*log.lock().unwrap(), ["other", "unblocked", "tied", "tied"]);
}

/// Computes until sysmon has taken its P for a task that it queued.
fn overstay() {
    let ran = Count::default();
    let run = ran.adder();
    gmp::spawn(async move { run() });
    ran.spin_until(1);
}

/// Sysmon's nudge is for one run of one task, not for whatever its thread does next.
#[test]
fn a_locked_goroutine_runs_on_a_thread_whose_last_task_was_preempted() {
    let runtime = runtime(1);
    let _entered = runtime.enter();
    for _ in 0..5 {
        runtime.spawn(async { overstay() }).wait().unwrap();
        until_idle(&runtime);
        let locked = gmp::GoBuilder::new().lock_os_thread().go(|| time::sleep(ms(1)).wait());
        locked.unwrap().wait().unwrap();
    }
}

/// Under another executor's `block_on`, the task cannot yield.
#[test]
fn a_preempted_task_gets_through_a_foreign_block_on() {
    let runtime = runtime(1);
    for _ in 0..5 {
        let task = runtime.spawn(async {
            overstay();
            futures::executor::block_on(async {
                gmp::select! { () = time::sleep(ms(1)) => {} }
                time::sleep(ms(1)).await;
            });
        });
        task.wait().unwrap();
    }
}

/// Libraries poll once what they know to be ready.
#[test]
fn what_is_ready_stays_ready_however_long_the_task_has_computed() {
    let runtime = runtime(1);
    let task = runtime.spawn(async {
        for micros in [250, 600, 1_500, 10_000] {
            let finished = gmp::spawn(async {});
            while !finished.is_finished() {
                task::yield_now().await;
            }
            (0..4).for_each(|_| drop(gmp::spawn(async {})));
            crate::rig::compute(time::Duration::from_micros(micros));
            assert!(futures::FutureExt::now_or_never(finished).is_some());
        }
    });
    task.wait().unwrap();
}

/// The goroutine stands on the runtime's only thread, so the other tasks run only if it parks.
#[test]
fn a_local_set_in_a_goroutine_can_wait_on_a_current_thread_runtime() {
    let runtime = current_thread().build().unwrap();
    let sum = runtime.go(|| {
        let from_a_goroutine = |value| gmp::go(move || value).wait().unwrap();
        let work = async {
            let local = gmp::task::spawn_local(async move { from_a_goroutine(1) });
            gmp::task::yield_now().await;
            from_a_goroutine(2) + local.await.unwrap()
        };
        gmp::task::LocalSet::new().run_until(work).wait()
    });
    assert_eq!(runtime.block_on(sum).unwrap(), 3);
}
