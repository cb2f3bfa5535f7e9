//! The switch that makes Linux run the code of other systems.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static FORCED: AtomicBool = AtomicBool::new(false);

/// Uses only what every supported system has: `mprotect` guards, and no thread-local blocks.
///
/// Each choice is made once, so call this before anything else in the crate.
pub fn force_portable() {
    FORCED.store(true, Relaxed);
}

#[cfg(switches)]
pub(crate) fn is_forced() -> bool {
    FORCED.load(Relaxed)
}
