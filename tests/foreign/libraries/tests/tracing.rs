//! What docs/goroutines.md says of tracing. The steps share a subscriber and a pool of stacks, so they are
//! one test.

#[allow(dead_code)]
#[path = "../../../goroutines/moving.rs"]
mod moving;

use gmp::Wait;
use gmp::runtime::Runtime;
use gmp::sync::Barrier;
use moving::change_thread;
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, mem, panic, thread};
use tracing::{Instrument, info, info_span};

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Log;

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Checks that the log has exactly one such line for each index, and empties it.
#[track_caller]
fn assert_logged(count: usize, line: impl Fn(usize) -> String) {
    let text = String::from_utf8(mem::take(&mut *LOG.lock().unwrap())).unwrap();
    let lines: HashSet<_> = text.lines().map(str::trim).collect();
    assert_eq!(text.lines().count(), count);
    for line in (0..count).map(line) {
        assert!(lines.contains(&*line), "no {line:?} among lines like {:?}", text.lines().next());
    }
}

/// Starts `count` goroutines, whose `meet` parks until all are alive. Returns how many panicked.
fn burst(runtime: &Runtime, count: usize, body: fn(usize, &dyn Fn())) -> usize {
    let barrier = Arc::new(Barrier::new(count));
    let start = |index| {
        let barrier = barrier.clone();
        runtime.go(move || body(index, &|| _ = barrier.wait().wait()))
    };
    let handles: Vec<_> = (0..count).map(start).collect();
    handles.into_iter().filter_map(|handle| handle.wait().err()).count()
}

fn spans_follow_their_goroutines(runtime: &Runtime) {
    let body = |index: usize, meet: &dyn Fn()| {
        let _entered = info_span!("job", index).entered();
        meet();
        change_thread();
        info!(index, "done");
    };
    assert_eq!(burst(runtime, 1000, body), 0);
    assert_logged(1000, |index| format!("INFO job{{index={index}}}: done index={index}"));
}

fn ten_thousand_log_events_with_fields(runtime: &Runtime) {
    let body = |index: usize, meet: &dyn Fn()| {
        meet();
        info!(job = index, "done");
    };
    assert_eq!(burst(runtime, 10_000, body), 0);
    assert_logged(10_000, |index| format!("INFO done job={index}"));
}

fn ten_thousand_leave_their_spans_to_futures(runtime: &Runtime) {
    let body = |index: usize, meet: &dyn Fn()| {
        meet();
        let work = async { info!("done") };
        gmp::spawn(async move { work.instrument(info_span!("job", index)).await }).wait().unwrap();
    };
    assert_eq!(burst(runtime, 10_000, body), 0);
    assert_logged(10_000, |index| format!("INFO job{{index={index}}}: done"));
}

/// Returns once the blocks that were used have retired, which takes the default of ten seconds.
fn ten_thousand_spans_are_too_many(runtime: &Runtime) {
    static RETIRED: AtomicUsize = AtomicUsize::new(0);
    struct Witness;
    impl Drop for Witness {
        fn drop(&mut self) {
            RETIRED.fetch_add(1, SeqCst);
        }
    }
    thread_local!(static WITNESS: Witness = const { Witness });

    let body = |_, meet: &dyn Fn()| {
        WITNESS.with(|_| ());
        meet();
        drop(info_span!("job"));
    };
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let panicked = burst(runtime, 10_000, body);
    panic::set_hook(hook);
    assert!((1..7000).contains(&panicked), "{panicked} panicked, so the documented limit is wrong");

    let start = Instant::now();
    while RETIRED.load(SeqCst) < 10_000 {
        assert!(start.elapsed() < Duration::from_secs(120), "only {RETIRED:?} blocks retired");
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn before_during_and_after_a_burst() {
    tracing_subscriber::fmt().without_time().with_target(false).with_writer(|| Log).init();
    let runtime = moving::runtime(4);
    spans_follow_their_goroutines(&runtime);
    ten_thousand_log_events_with_fields(&runtime);
    ten_thousand_leave_their_spans_to_futures(&runtime);
    ten_thousand_spans_are_too_many(&runtime);
    spans_follow_their_goroutines(&runtime);
}
