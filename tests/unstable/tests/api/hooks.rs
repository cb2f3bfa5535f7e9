//! Task hooks and names.

use crate::builders;
use gmp::Wait;
use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::runtime::{Builder, TaskMeta};
use tokio::task::{self, Id, JoinSet, LocalSet, yield_now};

/// What the hooks have said of each task: `+` for its spawn, `(` and `)` around a poll, and `.` for its end.
#[derive(Clone, Default)]
struct Lives(Arc<Mutex<HashMap<Id, String>>>);

impl Lives {
    fn of(builder: &mut Builder) -> Lives {
        let lives = Lives::default();
        let note = |mark: char| {
            let lives = lives.clone();
            move |meta: &TaskMeta<'_>| {
                assert_eq!(meta.spawned_at().file(), file!());
                lives.0.lock().unwrap().entry(meta.id()).or_default().push(mark);
            }
        };
        builder.on_task_spawn(note('+')).on_before_task_poll(note('('));
        builder.on_after_task_poll(note(')')).on_task_terminate(note('.'));
        lives
    }

    fn get(&self, id: Id) -> Option<String> {
        self.0.lock().unwrap().get(&id).cloned()
    }
}

#[test]
fn hooks_follow_futures_and_goroutines_from_spawn_to_end() {
    for mut builder in builders() {
        let lives = Lives::of(&mut builder);
        let runtime = builder.build().unwrap();
        let cases = [
            (runtime.spawn(yield_now()), Some("+()().")),
            (runtime.go(|| (0..2).for_each(|_| gmp::gosched())), Some("+()()().")),
            (runtime.spawn(async { panic!("on purpose") }), Some("+().")),
            (runtime.spawn_blocking(|| ()), None),
        ];
        for (task, life) in cases {
            let id = task.id();
            let _ = runtime.block_on(task);
            assert_eq!(lives.get(id).as_deref(), life);
        }
    }
}

#[test]
fn a_task_that_never_finishes_is_still_seen_to_end() {
    let mut builder = Builder::new_current_thread();
    let lives = Lives::of(&mut builder);
    let runtime = builder.build().unwrap();
    let (aborted, parked) = (runtime.spawn(pending::<()>()), runtime.spawn(pending::<()>()));
    let abandoned = runtime.go(|| pending::<()>().wait());
    aborted.abort();
    runtime.block_on(yield_now());
    drop(runtime);
    assert_eq!(
        [aborted, parked, abandoned].map(|task| lives.get(task.id()).unwrap()),
        ["+.", "+().", "+()."]
    );
}

#[test]
fn a_hook_that_panics_or_waits_harms_no_task() {
    let unruly = |_: &TaskMeta<'_>| {
        yield_now().wait();
        gmp::gosched();
        panic!("on purpose");
    };
    let mut builder = Builder::new_multi_thread();
    builder
        .on_task_spawn(unruly)
        .on_before_task_poll(unruly)
        .on_after_task_poll(unruly)
        .on_task_terminate(unruly);
    let runtime = builder.build().unwrap();
    let goroutine = runtime.go(|| gmp::spawn(async { (yield_now().await, 42).1 }).wait().unwrap());
    assert_eq!(runtime.block_on(goroutine).unwrap(), 42);
}

#[test]
fn latency_counts_the_time_in_the_queue_if_it_is_tracked() {
    const DELAY: Duration = Duration::from_millis(5);
    for tracked in [false, true] {
        let (mut builder, seen) = (Builder::new_current_thread(), Arc::new(Mutex::new(Vec::new())));
        let note = seen.clone();
        builder.on_before_task_poll(move |meta| note.lock().unwrap().push(meta.schedule_latency()));
        if tracked {
            builder.track_task_schedule_latency();
        }
        builder.build().unwrap().block_on(async {
            let task = tokio::spawn(async {});
            std::thread::sleep(DELAY);
            task.await.unwrap();
        });
        let seen = seen.lock().unwrap();
        assert_eq!(
            Vec::from_iter(seen.iter().map(|seen| seen.map(|time| time >= DELAY))),
            [tracked.then_some(true)]
        );
    }
}

#[tokio::test]
async fn every_builder_names_its_task_in_a_dump() {
    let (handle, local, mut set) = (tokio::runtime::Handle::current(), LocalSet::new(), JoinSet::new());
    let named = |name| task::Builder::new().name(name);
    let (release, released) = std::sync::mpsc::channel::<()>();
    named("plain").spawn(pending::<()>()).unwrap();
    named("on a handle").spawn_on(pending::<()>(), &handle).unwrap();
    named("on a set").spawn_local_on(pending::<()>(), &local).unwrap();
    named("job").spawn_blocking(move || released.recv()).unwrap();
    set.build_task().name("member").spawn(pending::<()>()).unwrap();
    let entered = local.enter();
    set.build_task().name("local member").spawn_local(pending()).unwrap();
    drop(entered);
    let dump = gmp::debug::dump().to_string();
    for name in ["plain", "on a handle", "on a set", "job", "member", "local member"] {
        assert!(dump.contains(&format!("{name:?}")), "no {name} in {dump}");
    }
    drop(release);
    assert_eq!(set.len(), 2);
}

#[test]
fn the_spawn_hook_may_end_the_runtime() {
    for mut builder in builders() {
        let owner = Arc::new(Mutex::new(None::<tokio::runtime::Runtime>));
        let taken = owner.clone();
        let runtime = builder.on_task_spawn(move |_| drop(taken.lock().unwrap().take())).build().unwrap();
        let handle = owner.lock().unwrap().insert(runtime).handle().clone();
        assert!(handle.spawn(async {}).wait().unwrap_err().is_cancelled());
    }
}
