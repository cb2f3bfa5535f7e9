//! `unhandled_panic`, `rng_seed` and `disable_lifo_slot`.

use gmp::Wait;
use std::future::{pending, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use tokio::runtime::{Builder, RngSeed, UnhandledPanic};
use tokio::task::{LocalSet, yield_now};

#[test]
fn a_panic_stops_a_runtime_that_asked_for_that() {
    let runtime =
        Builder::new_current_thread().unhandled_panic(UnhandledPanic::ShutdownRuntime).build().unwrap();
    assert!(runtime.block_on(runtime.spawn_blocking(|| panic!("jobs do not count"))).is_err());
    let parked = runtime.spawn(pending::<()>());
    runtime.go(|| panic!("on purpose"));
    let queued = runtime.spawn(async {});
    for _ in 0..2 {
        let payload = catch_unwind(AssertUnwindSafe(|| runtime.block_on(pending::<()>()))).unwrap_err();
        assert!(payload.downcast_ref::<&str>().unwrap().contains("shut down on unhandled panic"));
    }
    for task in [parked, queued, runtime.spawn(async {})] {
        assert!(task.wait().unwrap_err().is_cancelled());
    }
}

#[tokio::test(unhandled_panic = "shutdown_runtime")]
#[should_panic = "configured to shut down on unhandled panic"]
async fn the_macro_passes_it_on() {
    tokio::spawn(async { panic!("on purpose") });
    pending::<()>().await;
}

#[tokio::test]
#[should_panic = "the LocalSet is configured to shutdown on unhandled panic"]
async fn a_panic_stops_a_set_that_asked_for_that() {
    let mut set = LocalSet::new();
    set.spawn_local(async { panic!("on purpose") });
    set.spawn_local(async { std::process::abort() });
    set.unhandled_panic(UnhandledPanic::ShutdownRuntime).run_until(pending::<()>()).await;
}

#[test]
#[should_panic = "only supported in current thread runtime"]
fn a_multi_thread_runtime_cannot_ask() {
    Builder::new_multi_thread().unhandled_panic(UnhandledPanic::ShutdownRuntime);
}

#[test]
fn choices_follow_from_the_seed() {
    let choices = |seed: &[u8]| {
        let runtime = Builder::new_current_thread().rng_seed(RngSeed::from_bytes(seed)).build().unwrap();
        let choose = || async {
            tokio::select! { () = ready(()) => 'a', () = ready(()) => 'b' }
        };
        let from_goroutines = Vec::from_iter((0..32).map(|_| runtime.go(move || choose().wait())));
        let tasks = Vec::from_iter((0..32).map(|_| runtime.spawn(choose())).chain(from_goroutines));
        String::from_iter(tasks.into_iter().map(|task| runtime.block_on(task).unwrap()))
    };
    assert_eq!(choices(b"one"), choices(b"one"));
    assert_ne!(choices(b"one"), choices(b"two"));
}

#[test]
fn without_runnext_tasks_start_in_order() {
    let runtime = Builder::new_multi_thread().worker_threads(1).disable_lifo_slot().build().unwrap();
    let _entered = runtime.enter();
    // A hand-off would put some in the global queue, or run two side by side.
    let undisturbed = std::iter::repeat_with(|| {
        let (order, handoffs) = (Arc::new(Mutex::new(Vec::new())), gmp::debug::stats().handoffs);
        let noted = order.clone();
        let tasks = runtime.spawn(async move {
            yield_now().await;
            [0, 1, 2]
                .map(|n| (n, noted.clone()))
                .map(|(n, order)| tokio::spawn(async move { order.lock().unwrap().push(n) }))
        });
        tasks.wait().unwrap().into_iter().for_each(|task| task.wait().unwrap());
        (gmp::debug::stats().handoffs == handoffs).then_some(order)
    });
    assert_eq!(*undisturbed.flatten().next().unwrap().lock().unwrap(), [0, 1, 2]);
}

#[tokio::test]
async fn a_process_can_be_started_by_the_caller() {
    let mut command = tokio::process::Command::new("sh");
    let mut child = command.spawn_with(|std| std.args(["-c", "exit 3"]).spawn()).unwrap();
    assert_eq!(child.wait().await.unwrap().code(), Some(3));
}
