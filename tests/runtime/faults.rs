//! Whatever goes wrong around it, the runtime gives an error or recovers, and loses no task.

use crate::rig::{
    Count, HOUR, KINDS, OnDrop, blow_up, builder, current_thread, join, ms, runtime, until_idle,
};
use crate::support::{alone, child, finished};
use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::runtime::{Builder, Runtime, RuntimeFlavor};
use gmp::{chan, task, time};
use std::future::{pending, poll_fn};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, RawWakerVTable, Wake, Waker};
use std::thread;

/// No address space has room for such a stack, so every thread that asks for one is refused.
const ABSURD_STACK: usize = usize::MAX - (1 << 20);

/// Tasks of each kind, timers and sockets all work.
fn assert_healthy(runtime: &Runtime) {
    runtime.block_on(async {
        for kind in KINDS {
            let (mut near, mut far) = crate::rig::socket_pair();
            let reader = kind.start(async move { near.read_u8().await.unwrap() });
            kind.start(time::sleep(ms(1))).await.unwrap();
            far.write_u8(task::spawn_blocking(|| 7).await.unwrap()).await.unwrap();
            assert_eq!(reader.await.unwrap(), 7);
        }
    });
}

#[test]
fn a_runtime_that_can_have_no_thread_is_not_built() {
    let error = builder(2).thread_stack_size(ABSURD_STACK).build().unwrap_err();
    assert!(error.to_string().contains("thread"), "{error}");
}

#[test]
fn a_job_that_can_have_no_thread_fails_visibly() {
    let runtime = current_thread().thread_stack_size(ABSURD_STACK).build().unwrap();
    let error = runtime.block_on(runtime.spawn_blocking(|| ())).unwrap_err();
    assert!(error.to_string().contains("thread"), "{error}");
    assert_eq!(runtime.block_on(runtime.spawn(async { 1 })).unwrap(), 1);
}

/// Threads are refused for a while when a hand-off and a job are due. Neither the P nor the job is lost.
/// This needs a real kernel: qemu-user ignores the limit on address space.
#[test]
#[cfg(target_os = "linux")]
fn refused_threads_are_asked_for_again() {
    fn limit_address_space(bytes: libc::rlim_t) {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` outlives both calls.
        unsafe {
            assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut limit), 0);
            limit.rlim_cur = bytes.min(limit.rlim_max);
            assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
        }
    }
    alone(|| {
        const STACK: usize = 1 << if cfg!(target_pointer_width = "64") { 30 } else { 28 };
        let (runtime, started) = (builder(1).thread_stack_size(STACK).build().unwrap(), Count::default());
        until_idle(&runtime);
        limit_address_space((crate::support::status("VmSize") * 1024 + STACK / 2) as _);
        let block = |started: Count| move || (started.add(), started.sleep_until(4)).0;
        let mut tasks = vec![runtime.spawn_blocking(block(started.clone()))];
        tasks.extend(
            (0..3).map(|_| block(started.clone())).map(|block| runtime.spawn(async move { block() })),
        );
        thread::sleep(ms(300));
        assert!(started.get() < 4, "no thread was refused");
        limit_address_space(libc::RLIM_INFINITY);
        join(tasks);
        until_idle(&runtime);
        assert_healthy(&runtime);
    });
}

#[cfg(unix)]
#[test]
fn a_lack_of_descriptors_is_an_error_from_build() {
    alone(|| {
        let limit = libc::rlimit { rlim_cur: 64, rlim_max: 64 };
        // SAFETY: the limit outlives the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
        let hoard = || Vec::from_iter(std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()));
        let mut held = hoard();
        let all = held.len();
        // With one more each time, so that every step of the start fails in its turn.
        let runtime = loop {
            match builder(2).build() {
                Ok(runtime) => break runtime,
                Err(error) => assert_eq!(error.raw_os_error(), Some(libc::EMFILE), "{error}"),
            }
            held.pop().unwrap();
        };
        drop(held);
        assert_healthy(&runtime);
        drop(runtime);
        assert_eq!(hoard().len(), all);
    });
}

/// Counts a wake, and then panics.
struct Mine(Count);

impl Wake for Mine {
    fn wake(self: Arc<Self>) {
        self.0.add();
        blow_up();
    }
}

/// The runtime calls these wakers: for a timer, a socket and a task's end, and at shutdown.
#[test]
fn a_panicking_waker_harms_nobody_else() {
    for runtime in [runtime(1), runtime(3), current_thread().build().unwrap()] {
        let (wakes, handle) = (Count::default(), runtime.handle().clone());
        let _entered = handle.enter();
        let waker = Waker::from(Arc::new(Mine(wakes.clone())));
        let cx = &mut Context::from_waker(&waker);
        let (mut peer, socket) = crate::rig::half_blocking_pair();
        let (go, gate) = chan::bounded::<()>(0);
        let mut tasks = KINDS.map(|kind| {
            kind.start({
                let gate = gate.clone();
                async move { gate.recv().await }
            })
        });
        let (mut near, mut far) = (pin!(time::sleep(HOUR)), pin!(time::sleep(HOUR)));

        assert!(near.as_mut().poll(cx).is_pending() && far.as_mut().poll(cx).is_pending());
        assert!(socket.poll_read_ready(cx).is_pending());
        assert!(tasks.iter_mut().all(|task| pin!(task).poll(cx).is_pending()));
        let deadline = time::Instant::now() + ms(10);
        near.as_mut().reset(deadline);
        let neighbour = gmp::spawn(time::sleep_until(deadline));
        peer.write_all(b"!").unwrap();
        drop(go);
        while wakes.get() < 4 || !neighbour.is_finished() {
            // As on tokio, a current-thread runtime passes the panic on to the caller of `block_on`.
            let turn = catch_unwind(AssertUnwindSafe(|| runtime.block_on(time::sleep(ms(1)))));
            assert!(turn.is_ok() || handle.runtime_flavor() == RuntimeFlavor::CurrentThread);
        }
        assert!(join(tasks).iter().all(Result::is_err));
        assert_healthy(&runtime);
        drop(runtime);
        assert_eq!(wakes.get(), 5);
    }
}

#[test]
fn a_panicking_hook_harms_nobody() {
    let hooks: [fn(&mut Builder) -> &mut Builder; 5] = [
        |builder| builder.on_thread_start(blow_up),
        |builder| builder.on_thread_stop(blow_up),
        |builder| builder.on_thread_park(blow_up),
        |builder| builder.on_thread_unpark(blow_up),
        |builder| builder.thread_name_fn(|| (blow_up(), String::new()).1),
    ];
    for hook in hooks {
        let runtime = hook(builder(2).thread_keep_alive(ms(1))).build().unwrap();
        assert_healthy(&runtime);
        until_idle(&runtime);
        assert_healthy(&runtime);
    }
}

/// That of a future that is aborted or shut down, of an output that nobody wants, or of a panic's payload.
#[test]
fn a_panicking_destructor_harms_nobody_else() {
    for runtime in [runtime(1), runtime(3), current_thread().build().unwrap()] {
        let (dropped, handle) = (Count::default(), runtime.handle().clone());
        let _entered = handle.enter();
        let mine = || {
            let count = dropped.adder();
            OnDrop(move || (count(), blow_up()).1)
        };
        let hold = |mine| gmp::spawn(async move { (pending::<()>().await, mine).0 });

        let aborted = hold(mine());
        aborted.abort();
        assert!(runtime.block_on(aborted).unwrap_err().is_panic());
        let (go, gate) = chan::bounded::<()>(0);
        for kind in KINDS {
            let (output, payload, gates) = (mine(), mine(), [gate.clone(), gate.clone()]);
            let [first, second] = gates;
            kind.start(async move { (first.recv().await, output).1 });
            kind.start(async move {
                second.recv().await.map_err(|_| std::panic::resume_unwind(Box::new(payload)))
            });
        }
        drop(go);
        runtime.block_on(async {
            while dropped.get() < 5 {
                time::sleep(ms(1)).await;
            }
        });
        assert_healthy(&runtime);

        let held = [hold(mine()), hold(mine()), hold(mine())];
        drop(runtime);
        assert_eq!(dropped.get(), 8);
        assert!(held.iter().all(|task| task.is_finished()));
    }
}

/// Stopping and continuing interrupts the poller's wait too, and makes every clock jump.
#[cfg(unix)]
#[test]
fn stop_and_continue_under_load() {
    use std::io::{BufRead, BufReader, Read};
    use std::process::Stdio;
    let mut command = child(|| {
        let (runtime, stop) = (runtime(3), Count::default());
        let _entered = runtime.enter();
        let loads = Vec::from_iter(KINDS.repeat(3).into_iter().map(|kind| {
            let ((mut near, mut far), stop) = (crate::rig::socket_pair(), stop.clone());
            kind.start(async move {
                while let Ok(number) = far.read_u32().await {
                    if number % 8 == 0 {
                        thread::sleep(ms(1));
                    }
                    far.write_u32(number).await.unwrap();
                }
            });
            kind.start(async move {
                for number in (0..).take_while(|_| stop.get() == 0) {
                    near.write_u32(number).await.unwrap();
                    time::sleep(time::Duration::from_micros(100)).await;
                    assert_eq!(near.read_u32().await.unwrap(), number);
                }
            })
        }));
        println!("under load");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        stop.add();
        join(loads);
        assert_healthy(&runtime);
    });
    let mut process =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("under load")));
    for pause in [0, 1, 5, 80, 0, 0, 2, 20, 1, 10] {
        for (signal, pause) in [(libc::SIGSTOP, pause), (libc::SIGCONT, 10)] {
            // SAFETY: it is our own child, and has not been reaped.
            assert_eq!(unsafe { libc::kill(process.id() as libc::pid_t, signal) }, 0);
            thread::sleep(ms(pause));
        }
    }
    finished(process.wait_with_output());
}

#[test]
fn a_waker_that_panics_when_cloned_loses_no_task_of_a_local_set() {
    static VTABLE: RawWakerVTable = RawWakerVTable::new(|_| panic!("as planned"), drop, drop, drop);
    // SAFETY: none of its functions uses the pointer.
    let waker = unsafe { Waker::new(std::ptr::null(), &VTABLE) };
    let (runtime, dropped) = (current_thread().build().unwrap(), Count::default());
    let _entered = runtime.enter();
    let (mut set, owned) = (task::LocalSet::new(), dropped.on_drop());
    set.spawn_local(poll_fn(move |cx| (&owned, cx.waker().wake_by_ref(), Poll::<()>::Pending).2));
    let poll = AssertUnwindSafe(|| pin!(&mut set).poll(&mut Context::from_waker(&waker)));
    assert!(catch_unwind(poll).is_err());
    drop(set);
    assert_eq!(dropped.get(), 1);
}
