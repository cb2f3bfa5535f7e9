//! Parts of the C library that look at the calling thread, or at all of them.

use crate::moving::{change_thread, crowd};
use std::net::ToSocketAddrs;
use std::process::Command;
use std::thread;

/// Changes nothing, but goes through every thread as any such call does.
#[cfg(unix)]
fn setuid() {
    // SAFETY: no preconditions.
    assert_eq!(unsafe { libc::setuid(libc::getuid()) }, 0);
}

#[cfg(unix)]
#[test]
fn setuid_returns_on_every_kind_of_thread() {
    use crate::{moving::runtime, support::alone};
    use gmp::{GoBuilder, Wait};
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

    static STOP: AtomicBool = AtomicBool::new(false);
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    alone(|| {
        let runtime = runtime(2);
        let activities: [fn(); 5] = [
            std::hint::spin_loop,
            gmp::gosched,
            change_thread,
            || thread::sleep(std::time::Duration::from_millis(1)),
            || gmp::go(|| ()).wait().unwrap(),
        ];
        let bystanders = activities.map(|activity| {
            runtime.go(move || {
                STARTED.fetch_add(1, SeqCst);
                while !STOP.load(SeqCst) {
                    activity();
                }
            })
        });
        while STARTED.load(SeqCst) < activities.len() {
            thread::yield_now();
        }
        for _ in 0..5 {
            let callers = [
                runtime.go(setuid),
                runtime.spawn(async { setuid() }),
                runtime.spawn_blocking(setuid),
                GoBuilder::new().lock_os_thread().go_on(setuid, runtime.handle()).unwrap(),
            ];
            setuid();
            callers.into_iter().for_each(|caller| caller.wait().unwrap());
        }
        STOP.store(true, SeqCst);
        bystanders.into_iter().for_each(|bystander| bystander.wait().unwrap());
    });
}

#[test]
fn names_resolve() {
    crowd(4, |_| {
        for _ in 0..2 {
            assert!(("localhost", 80).to_socket_addrs().unwrap().all(|address| address.ip().is_loopback()));
            change_thread();
        }
    });
}

#[test]
fn threads_and_processes_start() {
    crowd(2, |index| {
        let thread = thread::spawn(move || index);
        let (shell, flag) = if cfg!(windows) { ("cmd", "/c") } else { ("sh", "-c") };
        let mut child = Command::new(shell).args([flag, &format!("exit {index}")]).spawn().unwrap();
        change_thread();
        assert_eq!((thread.join().unwrap(), child.wait().unwrap().code()), (index, Some(index as i32)));
    });
}

#[test]
fn a_backtrace_follows_the_goroutine() {
    #[inline(never)]
    fn trace_after_moving() -> String {
        change_thread();
        std::backtrace::Backtrace::force_capture().to_string()
    }
    crowd(1, |_| {
        let text = trace_after_moving();
        assert!(
            text.contains("trace_after_moving")
                && ["stack_base", "run_in_place"].iter().any(|base| text.contains(base)),
            "{text}"
        );
    });
}
