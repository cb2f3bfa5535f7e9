//! Ending all the Gs of a slab.

use super::Slab;
use crate::shim::pause;
use crate::task::{GRef, Kind, Runnable};
use crossbeam_utils::Backoff;
use std::sync::Arc;

impl Slab {
    /// Ends every G but the jobs, and closes the slab. `dispose` ends one G, and `drain` those in the home's
    /// queue. This waits for Gs that a waker is just carrying there, unless they are `exempt`.
    pub(crate) fn cancel_all(
        self: &Arc<Self>,
        dispose: impl Fn(Runnable),
        drain: impl Fn(),
        exempt: impl Fn(&GRef) -> bool,
    ) {
        let mut gs = self.live();
        gs.retain(|g| g.header().kind != Kind::Job);
        // All are claimed before any is dropped, so the wakes that destructors make find nothing to queue.
        let claimed: Vec<_> = gs.iter().filter_map(GRef::cancel).collect();
        claimed.into_iter().for_each(dispose);
        let backoff = Backoff::new();
        loop {
            drain();
            gs.retain(|g| !g.is_finished() && !exempt(g));
            if gs.is_empty() {
                return self.close();
            }
            pause(&backoff);
        }
    }
}
