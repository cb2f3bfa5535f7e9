//! What one thread does to itself, or starts, is no other's concern.
#![cfg(target_os = "linux")]

use crate::rig::{Count, OnDrop, builder, compute, counted, join, ms, runtime, until_idle};
use crate::support::{alone, eventually};
use gmp::runtime::Runtime;
use gmp::{GoBuilder, Wait, task};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

/// The calling thread's nice value, its number of CPUs, and whether it blocks `SIGUSR1`.
fn state() -> (i32, i32, bool) {
    // SAFETY: zero is a valid set of either kind, and the calls write only those.
    unsafe {
        let (mut cpus, mut signals) = (std::mem::zeroed(), std::mem::zeroed());
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&cpus), &mut cpus), 0);
        assert_eq!(libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut signals), 0);
        let blocks = libc::sigismember(&signals, libc::SIGUSR1) == 1;
        (libc::getpriority(libc::PRIO_PROCESS, 0), libc::CPU_COUNT(&cpus), blocks)
    }
}

fn change_state() {
    // SAFETY: as in `state`.
    unsafe {
        let (mut cpus, mut signals) = (std::mem::zeroed(), std::mem::zeroed());
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cpus);
        libc::sigaddset(&mut signals, libc::SIGUSR1);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cpus), &cpus), 0);
        assert_eq!(libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut()), 0);
        assert_eq!(libc::setpriority(libc::PRIO_PROCESS, 0, 19), 0);
    }
}

/// The states of forty threads at once: of futures, goroutines, locked goroutines and jobs.
fn states() -> Vec<(i32, i32, bool)> {
    join(std::iter::repeat_n(Arc::new(Barrier::new(40)), 40).enumerate().map(|(index, all)| {
        let look = move || (all.wait(), state()).1;
        match index % 4 {
            0 => gmp::spawn(async move { look() }),
            1 => gmp::go(look),
            2 => GoBuilder::new().lock_os_thread().go(look).unwrap(),
            _ => task::spawn_blocking(look),
        }
    }))
}

#[test]
fn what_a_job_does_to_its_thread_reaches_no_task() {
    let runtime = runtime(2);
    let _entered = runtime.enter();
    for work in [0, 20] {
        let jobs = runtime.spawn(async move {
            for _ in 0..10 {
                task::spawn_blocking(move || (change_state(), compute(ms(work)))).await.unwrap();
            }
        });
        jobs.wait().unwrap();
        assert_eq!(states(), [state(); 40]);
    }
}

#[test]
fn a_new_thread_inherits_nothing_from_whoever_needed_it() {
    let runtime = runtime(2);
    let starter = GoBuilder::new().lock_os_thread().go_on(|| (change_state(), states()).1, runtime.handle());
    assert_eq!(starter.unwrap().wait().unwrap(), [state(); 40]);
}

#[test]
fn threads_whose_children_have_ended_retire() {
    let (runtime, census) = counted(builder(2).thread_keep_alive(ms(20)));
    join(std::iter::repeat_n(Arc::new(Barrier::new(60)), 60).map(|all| {
        runtime.spawn(async move {
            all.wait();
            assert!(gmp::process::Command::new("true").status().await.unwrap().success());
        })
    }));
    eventually("spare threads have retired", || census.alive.load(SeqCst) <= 2);
}

#[test]
fn a_child_with_a_parent_death_signal_outlives_the_keep_alive() {
    alone(|| {
        let (runtime, census) = counted(builder(2).thread_keep_alive(ms(20)));
        let threads = || crate::support::status("Threads");
        let before = threads();
        let mut children = join(std::iter::repeat_n(Arc::new(Barrier::new(20)), 20).map(|all| {
            runtime.spawn(async move {
                all.wait();
                let mut command = Command::new("cat");
                // SAFETY: the closure makes one system call.
                unsafe {
                    command.pre_exec(|| (libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL), Ok(())).1)
                };
                command.stdin(std::process::Stdio::piped()).spawn().unwrap()
            })
        }));
        eventually("spare threads have left the runtime", || census.alive.load(SeqCst) <= 2);
        assert!(children.iter_mut().all(|child| child.wait().unwrap().success()));
        eventually("they have ended too", || threads() <= before);
    });
}

/// It needs the configured stack, and what the start hook has set up.
#[test]
fn a_destructor_at_shutdown_runs_on_a_thread_that_was_made_for_it() {
    thread_local!(static HOOKED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    fn descend(frames: usize) -> u8 {
        let frame = std::hint::black_box([1; 1 << 16]);
        if frames == 0 { 0 } else { descend(frames - 1) ^ frame[frames] }
    }
    let ends = [drop, Runtime::shutdown_background, |runtime: Runtime| runtime.shutdown_timeout(ms(60_000))];
    for (end, busy) in ends.into_iter().flat_map(|end| [(end, false), (end, true)]) {
        let mut builder = builder(2);
        let runtime =
            builder.thread_stack_size(64 << 20).on_thread_start(|| HOOKED.set(true)).build().unwrap();
        let dropped = Count::default();
        let add = dropped.adder();
        let deep = OnDrop(move || {
            std::hint::black_box(descend(256));
            assert!(HOOKED.get());
            add();
        });
        runtime.spawn(async move { (std::future::pending::<()>().await, deep).0 });
        until_idle(&runtime);
        if busy {
            runtime.spawn(async {
                loop {
                    task::yield_now().await;
                }
            });
        }
        end(runtime);
        dropped.sleep_until(1);
    }
}

/// The calls are those of systemd's group `@resources`, which many units forbid.
#[test]
#[cfg(target_arch = "x86_64")]
fn hand_off_works_under_a_filter_that_kills_for_changing_resources() {
    alone(|| {
        use libc::*;
        let step = |code: u32, skip, k| sock_filter { code: code as u16, jt: 0, jf: skip, k };
        let forbidden = [
            SYS_ioprio_set,
            SYS_mbind,
            SYS_migrate_pages,
            SYS_move_pages,
            SYS_sched_setaffinity,
            SYS_sched_setattr,
            SYS_sched_setparam,
            SYS_sched_setscheduler,
            SYS_set_mempolicy,
            SYS_setpriority,
            SYS_setrlimit,
        ];
        let mut steps = vec![step(BPF_LD | BPF_W | BPF_ABS, 0, 0)];
        for call in forbidden {
            steps.extend([
                step(BPF_JMP | BPF_JEQ, 1, call as u32),
                step(BPF_RET, 0, SECCOMP_RET_KILL_PROCESS),
            ]);
        }
        steps.push(step(BPF_RET, 0, SECCOMP_RET_ALLOW));
        let program = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: the program outlives the call.
        unsafe {
            assert_eq!(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
            assert_eq!(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &raw const program), 0);
        }
        let runtime = runtime(2);
        let _entered = runtime.enter();
        assert_eq!(states(), [state(); 40]);
        assert!(crate::rig::stats(&runtime).handoffs > 0);
    });
}
