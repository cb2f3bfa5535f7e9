//! `GoBuilder::lock_os_thread`, and the mode that locks every goroutine.

use crate::moving::{builder, os_thread, runtime};
use gmp::{GoBuilder, GoroutineMode, Wait, chan};
use std::cell::Cell;
use std::sync::mpsc;

fn locked() -> GoBuilder {
    GoBuilder::new().lock_os_thread()
}

#[test]
fn the_mode_follows_the_system_and_the_setting() {
    let is_portable = std::env::var("GMP_DEBUG").is_ok_and(|settings| settings.contains("portable=1"));
    let has_blocks =
        cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))) && !is_portable;
    let expected = if has_blocks { GoroutineMode::OwnThreadLocals } else { GoroutineMode::LockedThread };
    assert_eq!(gmp::goroutine_mode(), expected);
}

#[test]
fn a_wake_that_comes_before_its_park_costs_one_poll() {
    let (runtime, (polled, polls)) = (runtime(1), mpsc::channel());
    let mut is_first = true;
    let woken_early = std::future::poll_fn(move |cx| {
        if std::mem::take(&mut is_first) {
            let waker = cx.waker().clone();
            std::thread::spawn(|| waker.wake()).join().unwrap();
        }
        polled.send(()).unwrap();
        std::task::Poll::<()>::Pending
    });
    let id = locked().go_on(|| woken_early.wait(), runtime.handle()).unwrap().id();
    let is_parked = |task: &gmp::debug::Task| task.id() == id && task.wait_reason().is_some();
    crate::support::eventually("it has parked", || gmp::debug::dump().tasks().iter().any(is_parked));
    assert_eq!(polls.try_iter().count(), 2);
}

#[test]
fn it_has_one_thread_to_itself() {
    let runtime = runtime(2);
    let body = || {
        let own = os_thread();
        for _ in 0..50 {
            let others = [gmp::go(os_thread), gmp::spawn(async { os_thread() })];
            gmp::gosched();
            assert!(others.into_iter().all(|other| other.wait().unwrap() != own));
            assert_eq!(os_thread(), own);
        }
    };
    locked().go_on(body, runtime.handle()).unwrap().wait().unwrap();
}

#[test]
fn the_thread_ends_with_it() {
    thread_local!(static ALIVE: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    let runtime = builder(2).thread_keep_alive(std::time::Duration::MAX).build().unwrap();
    let (alive, ended) = mpsc::channel();
    locked().go_on(|| ALIVE.set(Some(alive)), runtime.handle()).unwrap();
    assert_eq!(
        ended.recv_timeout(std::time::Duration::from_secs(60)),
        Err(mpsc::RecvTimeoutError::Disconnected)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn calls_that_give_the_kernel_its_thread_id_work() {
    // SAFETY: each object is filled in before it is read.
    let body = || unsafe {
        let (mut attributes, mut mask) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut mask);
        libc::sigaddset(&mut mask, libc::SIGUSR2);
        libc::pthread_sigmask(libc::SIG_BLOCK, &mask, std::ptr::null_mut());
        gmp::spawn(async {}).wait().unwrap();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut mask);
        assert_eq!(libc::sigismember(&mask, libc::SIGUSR2), 1);
        assert_eq!(libc::pthread_getattr_np(libc::pthread_self(), &mut attributes), 0);
        libc::pthread_attr_destroy(&mut attributes);
    };
    locked().go_on(body, runtime(2).handle()).unwrap().wait().unwrap();
}

#[test]
fn the_thread_cap_is_an_error_and_other_tasks_run_on() {
    let runtime = builder(2).max_threads(8).build().unwrap();
    let (open, gate) = chan::bounded::<()>(0);
    let mut parked = Vec::new();
    let error = loop {
        let gate = gate.clone();
        match locked().go_on(move || gate.recv().wait().unwrap_err(), runtime.handle()) {
            Ok(handle) => parked.push(handle),
            Err(error) => break error,
        }
        assert!(parked.len() <= 8);
    };
    assert!(error.to_string().contains("max_threads"), "{error}");
    assert!(!parked.is_empty());
    runtime.spawn(async move { drop(open) }).wait().unwrap();
    parked.into_iter().for_each(|handle| _ = handle.wait().unwrap());
}
