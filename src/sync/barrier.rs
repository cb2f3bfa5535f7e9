//! A meeting point for a fixed number of tasks.

use super::condition::until;
use super::wait_queue::WaitQueue;
use gmp_executor::WaitReason;
use gmp_lock::Lock;
use std::fmt;

/// Holds tasks back until a given number of them are waiting. It can be used round after round.
pub struct Barrier {
    parties: usize,
    state: Lock<State>,
}

struct State {
    arrived: usize,
    round: u64,
    waiters: WaitQueue<()>,
}

impl Barrier {
    /// Creates a barrier for `n` tasks. For 0, as for 1, nobody waits.
    pub fn new(n: usize) -> Barrier {
        Barrier { parties: n, state: Lock::new(State { arrived: 0, round: 0, waiters: WaitQueue::new() }) }
    }

    /// Waits for the rest of this round's tasks. Not safe to cancel: an arrival stays counted.
    pub async fn wait(&self) -> BarrierWaitResult {
        let unfinished = self.state.with(|state, wakeups| {
            state.arrived += 1;
            if state.arrived < self.parties {
                return Some(state.round);
            }
            state.arrived = 0;
            state.round += 1;
            state.waiters.serve_all(wakeups);
            None
        });
        if let Some(round) = unfinished {
            let check = move |state: &mut State| (state.round != round).then_some(());
            until(&self.state, WaitReason::Barrier, |state| &mut state.waiters, check).await;
        }
        BarrierWaitResult(unfinished.is_none())
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrived = self.state.lock().arrived;
        f.debug_struct("Barrier").field("parties", &self.parties).field("arrived", &arrived).finish()
    }
}

/// What [`Barrier::wait`] returns.
#[derive(Clone, Debug)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for one task in each round: the last to arrive.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
