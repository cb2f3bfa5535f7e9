//! The paused clock, for tests.

use super::{Duration, Instant};
use crate::runtime::context::with_clock;
use gmp_reactor::{Clock, to_instant};

/// The current runtime's time, if that may differ from the real time.
#[inline]
pub(super) fn now() -> Option<Instant> {
    Clock::any_was_paused()
        .then(|| with_clock(Clock::altered_now))?
        .flatten()
        .map(to_instant)
        .map(Instant::from)
}

/// Stops the current runtime's clock.
///
/// From then on, whenever the runtime has nothing to do and no blocking job is under way, the clock
/// jumps to the next timer. A sleep that is first polled or reset while it is paused ends on a whole millisecond
/// from the pause, as tests written for tokio expect.
///
/// # Panics
/// Outside a current-thread runtime, and if the clock is already paused.
#[track_caller]
pub fn pause() {
    let refusal = with_clock(|clock| match (clock.is_pausable(), clock.is_paused()) {
        (false, _) => Err("`time::pause()` requires the `current_thread` runtime"),
        (true, true) => Err("time is already frozen"),
        (true, false) => Ok(()).inspect(|()| clock.set_paused(true)),
    });
    check(refusal);
}

/// Lets a paused clock run on from its present reading.
///
/// # Panics
/// Outside a runtime, and if the clock is not paused.
#[track_caller]
pub fn resume() {
    check(with_clock(|clock| paused(clock).map(|clock| clock.set_paused(false))));
}

/// Moves a paused clock forward at a stroke, then yields once.
///
/// The timers that it passes all become due together, and their tasks may not have run when it returns.
/// To have each run at its own time, [`sleep`](super::sleep) instead.
///
/// # Panics
/// Outside a runtime, and if the clock is not paused.
pub async fn advance(duration: Duration) {
    check(with_clock(|clock| paused(clock).map(|clock| clock.advance_by(duration))));
    crate::task::yield_now().await;
}

fn paused(clock: &Clock) -> Result<&Clock, &'static str> {
    if clock.is_paused() { Ok(clock) } else { Err("time is not frozen") }
}

#[track_caller]
fn check(outcome: Option<Result<(), &'static str>>) {
    if let Err(refusal) = outcome.unwrap_or(Err("time cannot be frozen from outside a runtime")) {
        panic!("{refusal}");
    }
}
