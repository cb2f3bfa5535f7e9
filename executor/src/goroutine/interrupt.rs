//! What a wait that can fail looks at before it parks. The failing is up to `gmp`.

use crate::context::{Core, Locals};
use crate::task::Running;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static ANY_HAS_DRAINED: AtomicBool = AtomicBool::new(false);

/// A pointer that belongs to the running stack, and is null at its base. The executor never follows it.
#[inline(always)]
pub fn interrupter() -> *const () {
    Locals::get().interrupter.get()
}

/// Changes the result of [`interrupter`].
///
/// # Safety
/// Whoever follows that can follow `pointer`, until it is replaced.
#[inline]
pub unsafe fn set_interrupter(pointer: *const ()) {
    Locals::get().interrupter.set(pointer);
}

/// False unless there is an [`interrupter`], or [`is_draining`] may hold.
#[inline(always)]
pub fn is_possible() -> bool {
    !interrupter().is_null() || ANY_HAS_DRAINED.load(Relaxed)
}

/// Whether the caller is a goroutine whose runtime has asked it to end.
pub fn is_draining() -> bool {
    Running::get().own_goroutine().is_some()
        && Locals::get().base().is_some_and(|base| base.core().is_draining())
}

/// The caller then wakes every goroutine, which is what shows this to them.
pub(crate) fn drain(core: &Core) {
    ANY_HAS_DRAINED.store(true, Relaxed);
    core.start_draining();
}
