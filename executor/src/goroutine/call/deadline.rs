//! A deadline in real time, as the kernel would keep it, whatever a test has done to the runtime's clock.

use crate::context::Locals;
use crate::goroutine::sleepers::relay;
use gmp_reactor::{Clock, Timer, nanotime};
use std::task::{Poll, Waker};

/// Make, poll and drop it in a future that a [`Caller`](super::Caller) waits for.
pub struct Deadline {
    at: u64,
    keeper: Keeper,
}

enum Keeper {
    Runtime(Timer),
    /// With its key there, once it has been polled.
    Relay(Option<relay::Key>),
}

impl Deadline {
    /// `at` is on [`nanotime`].
    pub fn new(at: u64) -> Deadline {
        let timer = Locals::get().base().and_then(|base| {
            let core = base.core();
            let is_real = !(Clock::any_was_paused() && core.clock().is_pausable());
            let p = core.ps().get(base.p().unwrap_or(0)).filter(|_| is_real)?;
            Some(Timer::new(p.timers().clone(), at))
        });
        Deadline { at, keeper: timer.map_or(Keeper::Relay(None), Keeper::Runtime) }
    }

    /// Ready once the deadline has passed. The waker must be the same each time.
    pub fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if let Keeper::Runtime(timer) = &mut self.keeper {
            std::task::ready!(timer.poll(waker)).ok();
            // Should this be early, the clock has been paused since, or the runtime has shut down.
            self.keeper = Keeper::Relay(None);
        }
        if self.at <= nanotime() {
            return Poll::Ready(());
        }
        if let Keeper::Relay(key @ None) = &mut self.keeper {
            *key = Some(relay::wake_at(self.at, waker.clone()));
        }
        Poll::Pending
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        if let Keeper::Relay(Some(key)) = self.keeper {
            relay::cancel(key);
        }
    }
}
