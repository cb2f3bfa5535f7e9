//! `WaitGroup`, `scope` and `ErrGroup`.

use crate::{Defer, HOUR, Manual, panic_message};
use gmp::context::{Context, Error};
use gmp::runtime::Builder;
use gmp::sync::{ErrGroup, WaitGroup};
use gmp::time::{Duration, sleep};
use gmp::{Wait, chan, scope};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

fn nap() {
    sleep(Duration::from_millis(5)).wait();
}

#[test]
fn every_waiter_sees_zero_even_if_the_count_rises_again() {
    let group = WaitGroup::new();
    group.wait();
    group.add(2);
    let mut waiters = [Manual::waiting(group.finished()), Manual::waiting(group.finished())];
    group.done();
    assert!(waiters[0].poll().is_pending());
    group.done();
    group.add(1);
    assert!(waiters.iter_mut().all(|waiter| waiter.is_woken() && waiter.poll().is_ready()));
    Manual::waiting(group.finished());
}

#[test]
fn a_count_out_of_range_panics_and_changes_nothing() {
    let group = WaitGroup::new();
    assert!(panic_message(|| group.done()).contains("more often"));
    group.add(1);
    assert!(panic_message(|| group.add(usize::MAX)).contains("overflowed"));
    group.done();
    group.wait();
}

#[gmp::test]
fn a_wait_group_passes_a_panic_on_after_the_rest_have_ended() {
    static ENDED: AtomicBool = AtomicBool::new(false);
    let group = WaitGroup::new();
    group.go(|| panic!("stage died"));
    group.go(|| {
        nap();
        ENDED.store(true, SeqCst);
    });
    assert_eq!(panic_message(|| group.wait()), "stage died");
    assert!(ENDED.load(SeqCst));
    assert!(panic_message(|| group.finished().wait()).contains("panicked"));
}

#[gmp::test]
fn a_scope_waits_for_nested_goroutines_forgotten_handles_and_unclaimed_outputs() {
    let steps = AtomicUsize::new(0);
    let step = || {
        nap();
        steps.fetch_add(1, SeqCst);
    };
    scope(|s| {
        s.go(|| drop(s.go(step)));
        std::mem::forget(s.go(step));
        s.go(|| Defer(step));
    });
    assert_eq!(steps.into_inner(), 3);
}

#[gmp::test]
fn a_panic_in_the_body_waits_for_the_goroutines() {
    let mut written = false;
    let message = panic_message(|| {
        scope(|s| {
            s.go(|| {
                nap();
                written = true;
            });
            panic!("in the body")
        })
    });
    assert_eq!((&*message, written), ("in the body", true));
}

#[gmp::test]
fn a_dead_stage_does_not_pass_for_the_end_of_a_pipeline() {
    let (tx, rx) = chan::bounded::<u8>(0);
    let pipeline = || {
        scope(|s| {
            s.go(move || {
                tx.send(1).wait().unwrap();
                panic!("stage died")
            });
            rx.iter().count()
        })
    };
    assert_eq!(panic_message(pipeline), "stage died");
    assert_eq!(panic_message(|| scope(|s| s.go(|| panic!("joined")).wait())), "joined");
    assert_eq!(
        panic_message(|| scope(|s| {
            let dead = s.go(|| panic!("outer"));
            scope(|_| dead.wait())
        })),
        "outer"
    );
}

#[gmp::test(worker_threads = 1)]
async fn a_scope_works_inside_a_future() {
    let task = gmp::spawn(async {
        let mut n = 0;
        scope(|s| drop(s.go(|| n += 1)));
        n
    });
    assert_eq!(task.await.unwrap(), 1);
}

#[test]
fn a_scope_outside_a_runtime_panics_and_drops_its_closure() {
    let dropped = AtomicBool::new(false);
    let guard = Defer(|| dropped.store(true, SeqCst));
    assert!(panic_message(|| scope(|s| drop(s.go(move || drop(guard))))).contains("runtime"));
    assert!(dropped.into_inner());
}

#[test]
fn a_goroutine_that_shutdown_cancels_is_dropped_inside_its_scope_and_reported() {
    let handle = Builder::new_multi_thread().worker_threads(1).build().unwrap().handle().clone();
    let _entered = handle.enter();
    let dropped = AtomicBool::new(false);
    let guard = Defer(|| dropped.store(true, SeqCst));
    let never = move || -> () { unreachable!("{}", size_of_val(&guard)) };
    assert!(panic_message(|| scope(|s| s.go(never).wait())).contains("never ran"));
    assert!(dropped.into_inner());
}

#[test]
fn shutdown_does_not_unwind_a_scope_whose_goroutine_is_parked() {
    let runtime = Builder::new_multi_thread().worker_threads(2).build().unwrap();
    let (started, has_started) = chan::bounded(1);
    let borrowed = Arc::new(());
    let watch = Arc::downgrade(&borrowed);
    runtime.go(move || {
        scope(|s| {
            s.go(|| {
                started.try_send(Arc::strong_count(&borrowed)).unwrap();
                std::future::pending::<()>().wait();
            });
        })
    });
    has_started.recv().wait().unwrap();
    drop(runtime);
    assert_eq!(watch.strong_count(), 1);
}

#[gmp::test]
fn an_err_group_keeps_to_its_limit_and_fills_it() {
    let group = ErrGroup::<()>::with_limit(&Context::new(), 3);
    let (running, together) = (Arc::new(AtomicUsize::new(0)), Arc::new(gmp::sync::Barrier::new(3)));
    for _ in 0..30 {
        let (running, together) = (running.clone(), together.clone());
        group.go(move |_| {
            assert!(running.fetch_add(1, SeqCst) < 3);
            together.wait().wait();
            running.fetch_sub(1, SeqCst);
            Ok(())
        });
    }
    assert_eq!(group.wait(), Ok(()));
    assert!(panic_message(|| ErrGroup::<()>::with_limit(&Context::new(), 0)).contains("1 or more"));
}

#[gmp::test]
fn the_first_error_cancels_the_running_and_skips_the_rest() {
    let parent = Context::new();
    let group = ErrGroup::with_limit(&parent, 2);
    let (fail, told_to_fail) = chan::bounded(0);
    group.go(|ctx| ctx.run(sleep(HOUR)).wait().map_err(|_| "cancelled"));
    group.go(move |_| Err(told_to_fail.recv().wait().unwrap()));
    assert!(group.try_go(|_| unreachable!()).is_err());
    fail.send("first").wait().unwrap();
    group.go(|_| unreachable!());
    assert_eq!((group.wait(), parent.check()), (Err("first"), Ok(())));
}

#[gmp::test]
fn a_panic_cancels_an_err_group_and_outranks_its_errors() {
    let group = ErrGroup::new(&Context::new());
    group.go(|ctx| ctx.run(sleep(HOUR)).wait());
    group.go(|_| panic!("worker died"));
    assert_eq!(panic_message(|| group.wait()), "worker died");
}

#[gmp::test]
async fn an_ended_parent_is_not_mistaken_for_success_and_dropping_cancels() {
    let parent = Context::new();
    let dropped = ErrGroup::<()>::new(&parent).context().clone();
    assert_eq!(dropped.check(), Err(Error::Cancelled));

    parent.cancel();
    let group = ErrGroup::new(&parent);
    group.go(Context::check);
    assert_eq!(group.finished().await, Err(Error::Cancelled));
}
