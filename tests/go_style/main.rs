//! Channels, select, groups, scopes, contexts and the macros, used as a Go programmer would.

mod attributes;
mod chan;
mod context;
mod groups;
mod interruption;
mod macros;
mod model;
mod select;
#[path = "../support/mod.rs"]
mod support;
mod toolbox;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

const HOUR: Duration = Duration::from_secs(3600);

/// A future that is polled by hand, and counts its wake-ups.
struct Manual<F> {
    future: Pin<Box<F>>,
    wakes: Arc<Wakes>,
}

struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl<F: Future> Manual<F> {
    fn new(future: F) -> Self {
        Self { future: Box::pin(future), wakes: Arc::new(Wakes(AtomicUsize::new(0))) }
    }

    /// Polls once, which must leave the future waiting.
    #[track_caller]
    fn waiting(future: F) -> Self {
        let mut manual = Self::new(future);
        assert!(manual.poll().is_pending());
        manual
    }

    /// Uses a new waker each time, so that a wake-up through a stale one goes uncounted.
    fn poll(&mut self) -> Poll<F::Output> {
        self.wakes = Arc::new(Wakes(AtomicUsize::new(0)));
        self.future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.wakes.clone())))
    }

    fn is_woken(&self) -> bool {
        self.wakes.0.load(SeqCst) > 0
    }
}

#[track_caller]
fn panic_message<T>(f: impl FnOnce() -> T) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(f)) else { panic!("there was no panic") };
    payload
        .downcast::<String>()
        .map_or_else(|other| other.downcast::<&str>().unwrap().to_string(), |text| *text)
}

/// Runs a closure when dropped.
struct Defer<F: FnMut()>(F);

impl<F: FnMut()> Drop for Defer<F> {
    fn drop(&mut self) {
        self.0();
    }
}
