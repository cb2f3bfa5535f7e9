//! Calls from places where a goroutine must not park, or where the scheduler must not be entered.

use crate::support::{alone, eventually};
use crate::{on_four_procs, on_one_thread, parked, tcp_pair};
use gmp::Wait;
use gmp::runtime::Runtime;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, OnceLock, mpsc};
use std::thread::{self, Thread};
use std::time::Duration;

/// Does as `MANNER` says before each call to the system's. It aborts if it is entered twice on one thread.
struct Awkward;

#[global_allocator]
static ALLOCATOR: Awkward = Awkward;
static MANNER: AtomicU8 = AtomicU8::new(0);
const LOCKS: u8 = 1;
const SLEEPS_UNDER_ITS_LOCK: u8 = 2;

impl Awkward {
    fn call<R>(f: impl FnOnce() -> R) -> R {
        static LOCK: Mutex<u32> = Mutex::new(0);
        thread_local!(static INSIDE: Cell<bool> = const { Cell::new(false) });
        let locked = |f, when_due: fn()| {
            if INSIDE.replace(true) {
                std::process::abort();
            }
            let mut calls = LOCK.lock().unwrap();
            *calls += 1;
            let (result, is_due) = (f, *calls % 64 == 0);
            if is_due {
                when_due();
            }
            drop(calls);
            if is_due {
                thread::yield_now();
            }
            INSIDE.set(false);
            result
        };
        match MANNER.load(SeqCst) {
            LOCKS => locked(f(), || (0..2000).for_each(|_| std::hint::spin_loop())),
            SLEEPS_UNDER_ITS_LOCK => {
                gmp::never_park(|| locked(f(), || thread::sleep(Duration::from_micros(1))))
            }
            _ => f(),
        }
    }
}

// SAFETY: it passes each call on.
unsafe impl GlobalAlloc for Awkward {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's.
        Awkward::call(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's.
        Awkward::call(|| unsafe { System.dealloc(block, layout) })
    }
}

/// Goroutines, futures and a thread allocate, while the scheduler does for its queues, timers and tasks.
fn churn() {
    let allocate = || (0..200).map(|n| vec![0_u8; n].len()).sum::<usize>();
    on_four_procs(move || {
        let thread = thread::spawn(move || (0..100).map(|_| allocate()).sum::<usize>());
        let goroutine = move || {
            let future = gmp::spawn(async move { allocate() });
            thread::sleep(Duration::from_micros(100));
            allocate() + future.wait().unwrap()
        };
        let goroutines: Vec<_> = (0..600).map(|_| gmp::go(goroutine)).collect();
        let sum = goroutines.into_iter().map(|goroutine| goroutine.wait().unwrap()).sum::<usize>();
        assert_eq!(sum + thread.join().unwrap(), 1300 * allocate());
    });
}

#[test]
fn an_allocator_with_a_lock_is_never_entered_twice() {
    alone(|| {
        MANNER.store(LOCKS, SeqCst);
        churn();
    });
}

#[test]
fn an_allocator_that_waits_under_its_lock_can_opt_out() {
    alone(|| {
        MANNER.store(SLEEPS_UNDER_ITS_LOCK, SeqCst);
        churn();
    });
}

#[test]
fn a_signal_handler_keeps_its_thread_and_can_wake_a_goroutine() {
    static SLEEPER: OnceLock<Thread> = OnceLock::new();
    static MOVED: AtomicBool = AtomicBool::new(false);
    static HANDLED: AtomicUsize = AtomicUsize::new(0);
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler(_: libc::c_int) {
        let before = RUNS.load(SeqCst);
        thread::sleep(Duration::from_millis(5));
        MOVED.fetch_or(RUNS.load(SeqCst) != before && crate::calls_park(), SeqCst);
        HANDLED.fetch_add(1, SeqCst);
        SLEEPER.get().unwrap().unpark();
    }
    alone(|| {
        on_one_thread(|| {
            let address = handler as *const () as usize;
            // SAFETY: the handler is safe wherever this test raises the signal, and zeros are a valid `sigaction`.
            unsafe {
                assert_eq!(libc::signal(libc::SIGUSR1, address), libc::SIG_DFL);
                let (mut action, mut old): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                (action.sa_sigaction, action.sa_flags) = (address, libc::SA_NODEFER);
                assert_eq!(libc::sigaction(libc::SIGUSR2, &action, &mut old), 0);
                assert_eq!(libc::sigaction(libc::SIGUSR1, std::ptr::null(), &mut old), 0);
                assert_eq!((old.sa_sigaction, libc::signal(libc::SIGUSR1, address)), (address, address));
            }
            let sleeper = gmp::go(|| {
                SLEEPER.set(thread::current()).unwrap();
                while HANDLED.load(SeqCst) < 2 {
                    thread::park();
                }
            });
            while SLEEPER.get().is_none() {
                gmp::gosched();
            }
            for signal in [libc::SIGUSR1, libc::SIGUSR2] {
                gmp::go(|| RUNS.fetch_add(1, SeqCst));
                // SAFETY: it has a handler.
                unsafe { libc::raise(signal) };
            }
            sleeper.wait().unwrap();
            assert!(!MOVED.load(SeqCst));
        })
    });
}

#[test]
fn signals_that_land_anywhere_lose_no_wake() {
    static SLEEPER: OnceLock<Thread> = OnceLock::new();
    extern "C" fn handler(_: libc::c_int) {
        SLEEPER.get().into_iter().for_each(Thread::unpark);
        thread::yield_now();
    }
    alone(|| {
        let every = libc::timeval { tv_sec: 0, tv_usec: 100 };
        let timer = libc::itimerval { it_interval: every, it_value: every };
        // SAFETY: the handler only makes system calls, and the main thread is to leave the signal to the others.
        unsafe {
            libc::signal(libc::SIGPROF, handler as *const () as usize);
            libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &raw const timer, 0_usize);
        }
        on_four_procs(|| {
            let (barrier, done) = (Barrier::new(8), AtomicBool::new(false));
            gmp::scope(|s| {
                s.go(|| {
                    SLEEPER.set(thread::current()).unwrap();
                    (0..20).for_each(|_| thread::park());
                    done.store(true, SeqCst);
                });
                let stop = Arc::new(AtomicBool::new(false));
                for _ in 0..8 {
                    let (stop, barrier, done) = (stop.clone(), &barrier, &done);
                    s.go(move || {
                        while !stop.load(SeqCst) {
                            if barrier.wait().is_leader() {
                                stop.store(done.load(SeqCst), SeqCst);
                            }
                            barrier.wait();
                        }
                    });
                }
            });
        });
    });
}

#[test]
fn the_child_of_a_fork_blocks_and_leaves_the_netpoller_alone() {
    on_one_thread(|| {
        let (reader, mut writer) = tcp_pair();
        let fd = std::os::fd::AsRawFd::as_raw_fd(&reader);
        let reader = gmp::go(move || (&reader).read_exact(&mut [0]).unwrap());
        gmp::gosched();
        let mut command = Command::new("true");
        // SAFETY: both calls are safe after a fork, and the descriptor is the child's own copy.
        unsafe {
            command.pre_exec(move || {
                thread::sleep(Duration::from_millis(5));
                libc::close(fd);
                Ok(())
            })
        };
        assert!(command.status().unwrap().success());
        writer.write_all(&[1]).unwrap();
        reader.wait().unwrap();
    });
}

#[test]
fn a_park_within_a_poll_loses_no_wake_of_the_future() {
    on_one_thread(|| {
        let (lock, (tx, rx)) = (Mutex::new(()), gmp::sync::oneshot::channel());
        gmp::scope(|s| {
            let held = lock.lock().unwrap();
            // The value comes while the goroutine is parked on the lock, after the receiver has been polled.
            s.go(|| {
                async { assert_eq!(gmp::join!(biased; rx, async { drop(lock.lock()) }).0, Ok(1)) }.wait()
            });
            gmp::gosched();
            tx.send(1).unwrap();
            gmp::gosched();
            drop(held);
        });
    });
}

#[test]
fn in_an_announced_call_a_goroutine_keeps_its_thread() {
    on_one_thread(|| {
        let other = gmp::go(|| ());
        gmp::blocking(|| thread::sleep(Duration::from_millis(5)));
        gmp::never_park(|| thread::sleep(Duration::from_millis(5)));
        assert!(!other.is_finished() || !crate::calls_park());
    });
}

mod when_calls_park {
    use super::*;

    #[test]
    fn a_goroutine_that_is_abandoned_in_a_queue_swallows_no_wake() {
        crate::support::watchdog();
        static LOCK: Mutex<()> = Mutex::new(());
        let (held, [ending, lasting]) = (LOCK.lock().unwrap(), [(); 2].map(|()| Runtime::new().unwrap()));
        assert_eq!(parked(&ending.go(|| drop(LOCK.lock()))), "std::sync wait");
        let survivor = lasting.go(|| drop(LOCK.lock()));
        parked(&survivor);
        drop(ending);
        drop(held);
        survivor.wait().unwrap();
    }

    #[test]
    fn an_abandoned_goroutine_keeps_what_a_thread_has_borrowed() {
        let (runtime, (tx, rx), (go_on, told)) = (Runtime::new().unwrap(), mpsc::channel(), mpsc::channel());
        let goroutine = runtime.go(move || {
            let (borrowed, tx) = (&[7_u8; 64], &tx);
            thread::scope(|s| _ = s.spawn(move || told.recv().map(|()| tx.send(*borrowed))));
        });
        parked(&goroutine);
        drop(runtime);
        eventually("it is abandoned", || goroutine.is_finished());
        on_four_procs(|| {
            (0..100).for_each(|_| gmp::go(|| _ = std::hint::black_box([0_u8; 4096])).wait().unwrap())
        });
        go_on.send(()).unwrap();
        assert_eq!(rx.recv().unwrap(), [7; 64]);
    }
}
