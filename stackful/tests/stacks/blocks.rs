use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{mem, ptr, thread};

use gmp_stackful::{Stack, retire_idle, thread_local_blocks};

use crate::coroutine::{Coroutine, best};
use crate::support::{alone, outcome};

thread_local!(static NUMBER: Cell<u32> = const { Cell::new(5) });

/// Resumes on a new thread each time.
fn finish_on_many_threads(mut coroutine: Coroutine) {
    while thread::scope(|scope| scope.spawn(|| coroutine.resume()).join().unwrap()) {}
}

/// Runs `f` in a forked child, and checks that it returned true.
pub fn in_fork(f: impl FnOnce() -> bool) {
    // SAFETY: the child leaves by `_exit`, and the parent reaps it.
    unsafe {
        let (pid, mut status) = (libc::fork(), 0);
        if pid == 0 {
            libc::alarm(60);
            libc::_exit(if f() { 0 } else { 1 });
        }
        assert_eq!((libc::waitpid(pid, &mut status, 0), status), (pid, 0));
    }
}

#[test]
fn are_available() {
    assert_eq!(thread_local_blocks(), Ok(()));
}

#[test]
fn thread_locals_move_with_the_stack() {
    finish_on_many_threads(Coroutine::new(|yielder| {
        // SAFETY: plain calls into libc, and errno is this block's.
        unsafe {
            let identity = (thread::current().id(), libc::pthread_self());
            let mut tid = libc::syscall(libc::SYS_gettid);
            for round in 0..20 {
                NUMBER.set(round);
                *libc::__errno_location() = round as i32;
                yielder.suspend();
                assert_eq!((NUMBER.get(), *libc::__errno_location()), (round, round as i32));
                assert_eq!((thread::current().id(), libc::pthread_self()), identity);
                assert_ne!(mem::replace(&mut tid, libc::syscall(libc::SYS_gettid)), tid);
                assert!(libc::sched_getcpu() >= 0 && libc::isalpha(b'x'.into()) != 0);
            }
        }
    }));
    assert_eq!(NUMBER.get(), 5);
}

#[test]
fn a_pooled_block_keeps_its_values_and_a_retired_one_starts_afresh() {
    alone(|| {
        let run = |expected| {
            let (sender, receiver) = mpsc::channel();
            Coroutine::new(move |_| {
                assert_eq!(NUMBER.replace(6), expected);
                sender.send(thread::current().id()).unwrap();
            })
            .finish();
            receiver.recv().unwrap()
        };
        let first = run(5);
        assert_eq!(run(6), first);
        retire_idle(Duration::ZERO);
        assert_ne!(run(5), first);
    });
}

#[test]
fn each_destructor_runs_once() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    struct Counted;
    impl Drop for Counted {
        fn drop(&mut self) {
            // The pool is not locked.
            Stack::new(best(128 << 10)).unwrap().abandon();
            DROPS.fetch_add(1, SeqCst);
        }
    }
    thread_local!(static EARLY: Counted = const { Counted });
    thread_local!(static LATE: Counted = const { Counted });
    unsafe extern "C" fn key_destructor(_: *mut c_void) {
        DROPS.fetch_add(1, SeqCst);
        LATE.with(|_| ());
    }
    alone(|| {
        // Enough keys that the last is not stored in the descriptor itself.
        let mut key = 0;
        for _ in 0..40 {
            // SAFETY: `key` is writable.
            assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(key_destructor)) }, 0);
        }
        for life in 1..=3 {
            // SAFETY: the key exists, and its destructor ignores the value.
            Coroutine::new(move |_| unsafe {
                EARLY.with(|_| ());
                assert!(libc::pthread_getspecific(key).is_null());
                libc::pthread_setspecific(key, ptr::dangling());
            })
            .finish();
            assert_eq!(DROPS.load(SeqCst), 3 * (life - 1));
            retire_idle(Duration::ZERO);
            assert_eq!(DROPS.load(SeqCst), 3 * life);
        }
    });
}

#[test]
fn a_panicking_destructor_aborts_as_on_a_thread() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("the bomb went off");
        }
    }
    thread_local!(static BOMB: RefCell<Option<Bomb>> = const { RefCell::new(None) });
    let output = outcome(|| {
        Coroutine::new(|_| BOMB.set(Some(Bomb))).finish();
        retire_idle(Duration::ZERO);
    });
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the bomb went off"));
}

#[test]
fn fork_finds_the_pool_unlocked() {
    static STOP: AtomicBool = AtomicBool::new(false);
    alone(|| {
        Coroutine::new(|_| ()).finish();
        let busy = thread::spawn(|| {
            while !STOP.load(SeqCst) {
                gmp_stackful::stats();
            }
        });
        let forks = || (0..20).for_each(|_| in_fork(|| Stack::new(best(1 << 20)).is_ok()));
        forks();
        Coroutine::new(move |_| forks()).finish();
        STOP.store(true, SeqCst);
        busy.join().unwrap();
    });
}

#[test]
fn setuid_returns_on_a_block_and_beside_one() {
    static STOP: AtomicBool = AtomicBool::new(false);
    // SAFETY: changes nothing, but goes through every thread as any such call does.
    let setuid = || assert_eq!(unsafe { libc::setuid(libc::getuid()) }, 0);
    alone(|| {
        let (sender, running) = mpsc::channel();
        let busy = Coroutine::new(move |_| {
            sender.send(()).unwrap();
            while !STOP.load(SeqCst) {
                thread::sleep(Duration::from_millis(1));
            }
        });
        let busy = thread::spawn(|| busy.finish());
        running.recv().unwrap();
        setuid();
        Coroutine::new(move |_| setuid()).finish();
        STOP.store(true, SeqCst);
        busy.join().unwrap();
    });
}

#[test]
fn new_credentials_reach_a_thread_on_a_block_and_one_that_a_block_started() {
    static CHANGED: Barrier = Barrier::new(3);
    fn group_afterwards() -> libc::gid_t {
        CHANGED.wait();
        CHANGED.wait();
        // SAFETY: no preconditions.
        unsafe { libc::getegid() }
    }
    alone(|| {
        // SAFETY: no preconditions. Only root can take another group.
        let group = unsafe { libc::getegid() + libc::gid_t::from(libc::geteuid() == 0) };
        let both = Coroutine::new(move |_| {
            let started = thread::spawn(group_afterwards);
            assert_eq!((group_afterwards(), started.join().unwrap()), (group, group));
        });
        let both = thread::spawn(|| both.finish());
        CHANGED.wait();
        // SAFETY: this changes only the child.
        Coroutine::new(move |_| assert_eq!(unsafe { libc::setegid(group) }, 0)).finish();
        CHANGED.wait();
        both.join().unwrap();
    });
}

#[test]
fn a_block_raises_signals() {
    // SAFETY: it ends only the child.
    let output = outcome(|| Coroutine::new(|_| _ = unsafe { libc::raise(libc::SIGUSR1) }).finish());
    assert_eq!(output.status.signal(), Some(libc::SIGUSR1));
}

#[test]
fn a_block_aborts() {
    let output = outcome(|| Coroutine::new(|_| std::process::abort()).finish());
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
}

#[test]
fn a_forked_child_starts_threads_from_its_parents_blocks() {
    alone(|| {
        let stack = Stack::new(best(1 << 20)).unwrap();
        in_fork(|| {
            // SAFETY: changes nothing, but goes through every thread.
            let setuid = || assert_eq!(unsafe { libc::setuid(libc::getuid()) }, 0);
            Coroutine::on(stack, move |_| thread::spawn(setuid).join().unwrap()).finish();
            true
        });
    });
}
