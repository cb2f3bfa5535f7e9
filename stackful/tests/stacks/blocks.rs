use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::hint::black_box;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{mem, ptr, thread};

use gmp_stackful::{Stack, retire_idle, thread_local_blocks};
use tempfile::TempDir;

use crate::coroutine::{Coroutine, best};
use crate::isolate::{alone, alone_with, cargo_target_setting, child};

thread_local!(static NUMBER: Cell<u32> = const { Cell::new(5) });

/// Resumes on a new thread each time.
fn finish_on_many_threads(mut coroutine: Coroutine) {
    while thread::scope(|scope| scope.spawn(|| coroutine.resume()).join().unwrap()) {}
}

/// Runs `f` in a forked child, and checks that it returned true.
fn in_fork(f: impl FnOnce() -> bool) {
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
            let mut tid = libc::gettid();
            for round in 0..20 {
                NUMBER.set(round);
                *libc::__errno_location() = round as i32;
                yielder.suspend();
                assert_eq!((NUMBER.get(), *libc::__errno_location()), (round, round as i32));
                assert_eq!((thread::current().id(), libc::pthread_self()), identity);
                assert_ne!(mem::replace(&mut tid, libc::gettid()), tid);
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
    let output = child(|| {
        Coroutine::new(|_| BOMB.set(Some(Bomb))).finish();
        retire_idle(Duration::ZERO);
    });
    assert_eq!(output.status.signal(), Some(libc::SIGABRT));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the bomb went off"));
}

#[test]
fn retirement_leaks_no_heap() {
    alone(|| {
        let cycle = |times| {
            for _ in 0..times {
                Coroutine::new(|_| drop((1..200).map(|size| vec![1u8; size * 5]).collect::<Vec<_>>()))
                    .finish();
                retire_idle(Duration::ZERO);
            }
            // SAFETY: no preconditions.
            unsafe { libc::mallinfo2().uordblks }
        };
        let (warm, later) = (cycle(50), cycle(1000));
        assert!(later < warm + 16_000, "{warm} bytes grew to {later}");
        // One block's cache, if it stayed, would be larger than this thread's and all else together.
        let blocks: Vec<_> = (0..100).map(|_| Stack::new(best(1 << 20)).unwrap()).collect();
        for stack in blocks {
            Coroutine::on(stack, |_| drop((1..200).map(|size| vec![1u8; size * 5]).collect::<Vec<_>>()))
                .finish();
        }
        assert!(cycle(1) < later + 500_000);
    });
}

/// The tunable adds bins to the cache from glibc 2.42 on.
#[test]
fn retirement_leaks_no_heap_when_malloc_caches_large_chunks() {
    let tunables = [("GLIBC_TUNABLES", "glibc.malloc.tcache_max=65536")];
    alone_with(&tunables, || {
        let cycle = |times| {
            for _ in 0..times {
                Coroutine::new(|_| drop(black_box([8, 20_000].map(|size| vec![1u8; size])))).finish();
                retire_idle(Duration::ZERO);
            }
            // SAFETY: no preconditions.
            unsafe { libc::mallinfo2().uordblks }
        };
        let (warm, later) = (cycle(50), cycle(200));
        assert!(later < warm + 100_000, "{warm} bytes grew to {later}");
    });
}

/// From glibc 2.43 on, such a block points at a static dummy in place of a cache.
#[test]
fn a_block_retires_after_malloc_found_no_memory_for_its_cache() {
    let starve_and_retire = || {
        let boxed = Box::new(1u64);
        let mut coroutine = Coroutine::new(move |yielder| {
            drop(black_box(boxed));
            yielder.suspend();
        });
        let _thread = gmp_stackful::enter_thread();
        // SAFETY: this limits only the child, and only for a moment. The chunks are never used.
        let errors = unsafe {
            let mut limit = mem::zeroed();
            let read = libc::getrlimit(libc::RLIMIT_DATA, &mut limit);
            let lowered = libc::setrlimit(libc::RLIMIT_DATA, &libc::rlimit { rlim_cur: 4096, ..limit });
            // Bounded, as an emulator ignores the limit.
            (0..100_000).take_while(|_| !black_box(libc::malloc(600)).is_null()).for_each(drop);
            coroutine.resume();
            [read, lowered, libc::setrlimit(libc::RLIMIT_DATA, &limit)]
        };
        coroutine.finish();
        retire_idle(Duration::ZERO);
        errors == [0; 3] && gmp_stackful::next_retirement(Duration::ZERO).is_none()
    };
    // The fork leaves behind the harness's own thread, which would starve too.
    alone_with(&[("GLIBC_TUNABLES", "glibc.malloc.arena_max=1")], || in_fork(starve_and_retire));
}

/// Loads a library from `build_library`. Its function counts up from 1234 in a thread-local.
fn load_library(dir: &TempDir) -> extern "C" fn() -> i32 {
    let path = CString::new(format!("{}/next.so", dir.path().display())).unwrap();
    // SAFETY: the library is the one from `build_library`, and a failed `dlopen` leaves a message.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null(), "{:?}", CStr::from_ptr(libc::dlerror()));
        mem::transmute::<*mut c_void, extern "C" fn() -> i32>(libc::dlsym(library, c"next".as_ptr()))
    }
}

fn build_library(model: &str) -> TempDir {
    let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = "static __thread int value = 1234; int next(void) { return value++; }";
    std::fs::write(dir.path().join("next.c"), source).unwrap();
    let mut compiler = Command::new(cargo_target_setting("LINKER").unwrap_or("cc".into()));
    compiler.args(["-shared", "-fPIC", &format!("-ftls-model={model}"), "-o", "next.so", "next.c"]);
    assert!(compiler.current_dir(&dir).status().unwrap().success());
    dir
}

#[test]
fn a_library_loaded_later_has_its_thread_locals() {
    alone(|| {
        for model in ["initial-exec", "global-dynamic"] {
            let stacks = [(); 3].map(|()| Stack::new(best(1 << 20)).unwrap());
            let next = load_library(&build_library(model));
            for stack in stacks {
                Coroutine::on(stack, move |_| assert_eq!((next(), next()), (1234, 1235))).finish();
            }
            retire_idle(Duration::ZERO);
            Coroutine::new(move |_| assert_eq!(next(), 1234)).finish();
            retire_idle(Duration::ZERO);
        }
    });
}

#[test]
fn blocks_stay_linked_in_a_forked_child() {
    alone(|| {
        let library = build_library("initial-exec");
        let stack = Stack::new(best(1 << 20)).unwrap();
        in_fork(|| {
            let stacks = [stack, Stack::new(best(1 << 20)).unwrap()];
            let next = load_library(&library);
            stacks
                .into_iter()
                .for_each(|stack| Coroutine::on(stack, move |_| assert_eq!(next(), 1234)).finish());
            true
        });
    });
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
