//! What `#[gmp::test]` can check beside the test's own assertions.

use super::deadlock::Deadlock;
use super::dump::{Dump, TaskState};
use super::panics::Unjoined;
use crate::runtime::Handle;
use crate::sync::oneshot;
use gmp_executor::Sched;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

/// How long goroutines get to end after their test has.
const GRACE: Duration = Duration::from_secs(1);
/// A standstill is a deadlock after this many looks, since a thread outside the runtime might end it before.
const LOOKS: usize = 30;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// The options of a test.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    /// Fail if a goroutine panics and nobody joins it.
    pub panics: bool,
    /// Fail if a goroutine outlives the test.
    pub leaks: bool,
    /// Fail if every task is asleep for good.
    pub deadlock: bool,
}

/// A test's runtime under its checks.
pub struct Watch {
    checks: Checks,
    sched: Sched,
    unjoined: Option<Unjoined>,
}

impl Watch {
    /// Awaits `test`, and panics if a check fails.
    pub async fn run<F: Future>(self, test: F) -> F::Output {
        let Watch { checks, sched, unjoined } = self;
        let (mut test, mut deadlock) = (pin!(test), checks.deadlock.then(|| await_deadlock(sched.clone())));
        let output = poll_fn(|cx| {
            match deadlock.as_mut().map(|report| Pin::new(report).poll(cx)) {
                Some(Poll::Ready(Ok(report))) => panic!("{report}"),
                Some(Poll::Ready(Err(_))) => deadlock = None,
                _ => {}
            }
            test.as_mut().poll(cx)
        })
        .await;
        drop(deadlock);
        if checks.panics || checks.leaks {
            checks.let_goroutines_end(&sched).await;
        }
        let panics = unjoined.map(|unjoined| unjoined.reports()).unwrap_or_default();
        assert!(panics.is_empty(), "nobody has joined a goroutine that panicked:\n{}", panics.join("\n"));
        if checks.leaks {
            let left = Dump::of_goroutines(&sched);
            assert!(left.tasks().is_empty(), "the test has left goroutines behind: {left}");
        }
        output
    }
}

impl Checks {
    /// Comes before the test's first goroutine.
    pub fn begin(self, handle: &Handle) -> Watch {
        let sched = handle.sched.clone();
        Watch { checks: self, unjoined: self.panics.then(|| Unjoined::watch(&sched)), sched }
    }

    /// Waits for all of them, or just for those that may be in the middle of a panic.
    async fn let_goroutines_end(self, sched: &Sched) {
        let (sched, end) = (sched.clone(), Instant::now() + GRACE);
        let any_to_wait_for = move || {
            let mut goroutines = sched.gs().into_iter().filter(|g| g.kind.is_goroutine()).map(super::Task);
            goroutines.any(|goroutine| self.leaks || goroutine.state() != TaskState::Waiting)
        };
        if any_to_wait_for() {
            // As a job it also keeps a paused clock from jumping, which would end a goroutine that sleeps for hours.
            let job = crate::task::spawn_blocking(move || {
                while any_to_wait_for() && Instant::now() < end {
                    thread::sleep(Duration::from_millis(1));
                }
            });
            _ = job.await;
        }
    }
}

/// Gives the report. The watching ends with the receiver, and does not begin where there is no thread for it.
fn await_deadlock(sched: Sched) -> oneshot::Receiver<String> {
    let (report, receiver) = oneshot::channel();
    _ = thread::Builder::new().name("gmp-deadlock".into()).spawn(move || {
        let mut deadlock = Deadlock::after(LOOKS);
        while !report.is_closed() {
            if let Some(found) = deadlock.find(&sched) {
                return drop(report.send(found));
            }
            thread::sleep(BETWEEN_LOOKS);
        }
    });
    receiver
}
