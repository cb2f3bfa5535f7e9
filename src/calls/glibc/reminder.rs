//! Wakes a goroutine whose wait has relied for long on what is remembered of its descriptor.
//!
//! Nearly every wait ends sooner, and to arm and cancel a timer for each would touch memory that others share. So a wait
//! leaves its waker with the descriptor, and the relay thread goes round the descriptors that have lately had one.

use super::sleep::after;
use gmp_executor::call::{Caller, wake_at};
use gmp_lock::Lock;
use gmp_reactor::nanotime;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

/// How late a reminder may be.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(500);

/// None unless a round is to come or under way.
static LISTED: Lock<Option<Vec<&'static Reminder>>> = Lock::new(None);

/// A descriptor's place for one waker.
#[derive(Default)]
pub(super) struct Reminder(Lock<State>);

#[derive(Default)]
struct State {
    /// When it is due, and whom to wake.
    wait: Option<(u64, Waker)>,
    is_listed: bool,
}

impl Reminder {
    /// Wakes the caller some time after `due`, unless the result is dropped first. None if another has the place.
    pub(super) fn set(&'static self, caller: &Caller, due: u64) -> Option<Set> {
        let (waker, mut state) = (caller.waker(), self.0.lock());
        if state.wait.is_some() {
            return None;
        }
        let set = Set { reminder: self, owner: waker.data().addr() };
        state.wait = Some((due, waker));
        let was_listed = std::mem::replace(&mut state.is_listed, true);
        drop(state);
        if !was_listed {
            caller.aside(|| list(self));
        }
        Some(set)
    }

    /// Returns whether it stays listed.
    fn visit(&self, now: u64) -> bool {
        self.0.with(|state, wakeups| {
            if let Some((_, waker)) = state.wait.take_if(|&mut (due, _)| due <= now) {
                wakeups.wake(waker);
            }
            state.is_listed = state.wait.is_some();
            state.is_listed
        })
    }
}

/// A reminder that has been set.
pub(super) struct Set {
    reminder: &'static Reminder,
    /// Once it has come, the place may be another goroutine's.
    owner: usize,
}

impl Drop for Set {
    fn drop(&mut self) {
        let _dropped_outside_the_lock =
            self.reminder.0.lock().wait.take_if(|(_, waker)| waker.data().addr() == self.owner);
    }
}

fn list(reminder: &'static Reminder) {
    let mut listed = LISTED.lock();
    let is_first = listed.is_none();
    listed.get_or_insert_default().push(reminder);
    drop(listed);
    if is_first {
        Arc::new(Round).plan();
    }
}

struct Round;

impl Round {
    fn plan(self: Arc<Self>) {
        wake_at(after(BETWEEN_ROUNDS), self.into());
    }
}

impl Wake for Round {
    fn wake(self: Arc<Self>) {
        let (mut kept, now) = (LISTED.lock().replace(Vec::new()).unwrap_or_default(), nanotime());
        kept.retain(|reminder| reminder.visit(now));
        let mut listed = LISTED.lock();
        kept.extend(listed.take().into_iter().flatten());
        if !kept.is_empty() {
            *listed = Some(kept);
            drop(listed);
            self.plan();
        }
    }
}
