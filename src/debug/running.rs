//! The stacks of goroutines that have a thread.

use gmp_executor::current_id;
use gmp_executor::inspect::GView;
use gmp_sys::inspect::{Call, StackRequest, stack_of_sleeper};
use std::time::{Duration, Instant};

/// A thread that computes answers at its next tick of the kernel.
const PATIENCE: Duration = Duration::from_millis(100);

/// Gives each such goroutine its stack, if its run lasts long enough and the system lets it be seen.
pub(super) fn add_stacks(gs: &mut [GView]) {
    let mut asked = Vec::new();
    for g in gs.iter_mut().filter(|g| g.kind.is_goroutine()) {
        let Some(thread) = g.run.as_ref().and_then(|run| run.probe()) else { continue };
        if Some(g.id) == current_id() {
            g.stack = own_stack();
        } else if let Some(call) = Call::of(thread) {
            keep(g, stack_of_sleeper(thread, &call));
        } else {
            asked.extend(StackRequest::send(thread).map(|request| (g, request)));
        }
    }
    let end = Instant::now() + PATIENCE;
    for (g, request) in asked {
        while !request.is_answered() && is_under_way(g) && Instant::now() < end {
            crate::blocking(|| std::thread::sleep(Duration::from_micros(500)));
        }
        keep(g, request.answer());
    }
}

fn is_under_way(g: &GView) -> bool {
    g.run.as_ref().is_some_and(|run| run.is_under_way())
}

/// A sample from after the end of the run would be another task's.
fn keep(g: &mut GView, stack: Vec<usize>) {
    if is_under_way(g) {
        g.stack = stack;
    }
}

#[cfg(feature = "backtrace")]
fn own_stack() -> Vec<usize> {
    let mut stack = Vec::new();
    backtrace::trace(|frame| {
        stack.extend(Some(frame.ip().addr()).filter(|&address| address != 0));
        true
    });
    stack
}

#[cfg(not(feature = "backtrace"))]
fn own_stack() -> Vec<usize> {
    Vec::new()
}
