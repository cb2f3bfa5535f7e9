use crate::support::{self, alone};
use crate::{OwnStderr, runtime, stderr_with, until};
use gmp::debug::{TaskKind, TaskState, dump};
use gmp::{GoBuilder, Wait, chan};
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

fn waiting() -> usize {
    dump().tasks().iter().filter(|task| task.state() == TaskState::Waiting).count()
}

macro_rules! parkers {
    ($($name:ident)*) => {$(
        #[inline(never)]
        fn $name(gate: chan::Receiver<()>) {
            black_box((gate.recv().wait().is_ok(), stringify!($name)));
        }
    )*};
}
parkers!(parked_in_alpha parked_in_beta parked_in_gamma);

#[test]
fn parked_goroutines_show_where_they_stand_and_a_running_one_unwinds_to_its_base() {
    alone(|| {
        let (runtime, (open, gate)) = (runtime(2), chan::bounded(0));
        let parked = [parked_in_alpha, parked_in_beta, parked_in_gamma].map(|park| {
            let gate = gate.clone();
            runtime.go(move || park(gate))
        });
        until(|| waiting() == 3);
        let text = dump().to_string();
        assert!(text.contains("[chan receive, ") && text.contains(file!()), "{text}");
        for function in ["parked_in_alpha", "parked_in_beta", "parked_in_gamma"] {
            assert_eq!(text.contains(function), support::SWITCHES_STACKS, "{function} in {text}");
        }

        #[inline(never)]
        fn running_in_delta() -> String {
            black_box(std::backtrace::Backtrace::force_capture().to_string())
        }
        let own = runtime.go(running_in_delta).wait().unwrap();
        assert!(own.contains("running_in_delta"), "{own}");
        assert!(!(support::SWITCHES_STACKS && own.contains("start_thread")), "{own}");
        drop(open);
        parked.into_iter().for_each(|g| g.wait().unwrap());
    });
}

#[test]
fn dumps_list_stuck_and_parked_tasks_and_poll_none() {
    alone(|| {
        static POLLS: AtomicUsize = AtomicUsize::new(0);
        static STOP: AtomicBool = AtomicBool::new(false);
        let (runtime, (release, held)) = (runtime(2), std::sync::mpsc::channel::<()>());
        for _ in 0..1000 {
            runtime.spawn(std::future::poll_fn(|_| {
                POLLS.fetch_add(1, SeqCst);
                std::task::Poll::<()>::Pending
            }));
        }
        let spinner =
            runtime.spawn(async { std::iter::repeat_with(|| STOP.load(SeqCst)).find(|&stop| stop) });
        let blocked = runtime.spawn_blocking(move || held.recv());
        let state_of = |id| dump().tasks().iter().find(|task| task.id() == id).map(|task| task.state());
        until(|| waiting() == 1000);
        until(|| state_of(spinner.id()) == Some(TaskState::Running));
        until(|| state_of(blocked.id()) == Some(TaskState::Syscall));
        until(|| dump().tasks().iter().all(|task| task.age() >= Duration::from_millis(20)));
        for _ in 0..100 {
            let dump = dump();
            assert_eq!(dump.tasks().len(), 1002);
            assert!(dump.tasks().iter().all(|task| task.site().file() == file!()));
            assert_eq!(dump.tasks().iter().filter(|task| task.kind() == TaskKind::BlockingJob).count(), 1);
        }
        let text = dump().to_string();
        for part in [
            "1002 tasks",
            "1000 futures [future, ",
            "and 992 more",
            "1 future [running, ",
            "1 blocking job [syscall, ",
        ] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
        assert_eq!(POLLS.load(SeqCst), 1000);
        STOP.store(true, SeqCst);
        drop(release);
    });
}

#[test]
fn goroutines_lose_no_wake_to_dumps_that_read_their_stacks() {
    alone(|| {
        let runtime = runtime(2);
        let ((ping, pinged), (pong, ponged)) = (chan::bounded(0), chan::bounded(0));
        runtime.go(move || pinged.iter().for_each(|n: u32| pong.send(n + 1).wait().unwrap()));
        let dumps = Arc::new(AtomicUsize::new(0));
        let seen = dumps.clone();
        let player = runtime.go(move || {
            for n in (0..).take_while(|_| seen.load(SeqCst) < 300) {
                ping.send(n).wait().unwrap();
                assert_eq!(ponged.recv().wait(), Ok(n + 1));
            }
        });
        while !player.is_finished() {
            dumps
                .fetch_add(dump().tasks().iter().filter(|task| task.wait_reason().is_some()).count(), SeqCst);
        }
        player.wait().unwrap();
    });
}

#[test]
fn a_dump_covers_local_sets_and_keeps_a_name_on_one_line() {
    alone(|| {
        let (runtime, set) = (runtime(1), gmp::task::LocalSet::new());
        let local = set.spawn_local(async {});
        let named =
            GoBuilder::new().name("a\"\nG1").go_on(|| std::future::pending::<()>().wait(), runtime.handle());
        until(|| waiting() == 1);
        let dump = dump();
        let listed: Vec<_> = dump.tasks().iter().map(|task| (task.id(), task.name())).collect();
        assert_eq!(listed, [(named.unwrap().id(), Some("a\"\nG1")), (local.id(), None)]);
        assert!(dump.to_string().contains(r#"1 goroutine "a\"\nG1" ["#), "{dump}");
    });
}

#[test]
fn sigquit_prints_a_dump_and_the_program_runs_on() {
    let stderr = stderr_with("sigquit=1", || {
        let (own, runtime) = (OwnStderr::capture(), runtime(1));
        runtime.spawn(async { gmp::time::sleep(Duration::MAX).await });
        until(|| waiting() == 1);
        // SAFETY: it signals only this process.
        #[cfg(unix)]
        unsafe {
            libc::raise(libc::SIGQUIT)
        };
        #[cfg(windows)]
        crate::support::raise(1);
        own.wait_for("spawned at");
        assert_eq!(runtime.go(|| 7).wait().unwrap(), 7);
    });
    assert!(stderr.starts_with("SIGQUIT: 1 task\n\n1 future [sleep, "), "{stderr}");
}
