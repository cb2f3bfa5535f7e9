//! A goroutine on its thread's own stack, where stacks cannot be switched. To park, it puts the thread to sleep.

use super::routine::Routine;
use super::switch::{Carrier, Left, carrier, run_to_end, suspend};
use crate::context::{Locals, Mode};
use crate::task::{Begin, Failure, Runnable, Running};

/// Runs `g` from its start to its end.
pub(crate) fn run_in_place<C: Carrier<P = ()>>(m: &C, g: Runnable) {
    m.start_run((), &g, C::GOROUTINE);
    if g.begin() == Begin::Cancel {
        g.fail(Failure::Cancelled);
    } else {
        Routine::of(&g).expect("a goroutine").start_in_place();
        Locals::get().renew_budget();
        run_to_end(g, |_| ());
    }
    m.end_run(false);
}

/// Suspends the running goroutine until `sleep` gives it back.
///
/// # Safety
/// That of `gopark`, and the goroutine was started by `run_in_place`.
pub(crate) unsafe fn gopark_in_place<C: Carrier<P = ()>>(running: &Running, sleep: fn(&C, Left) -> Runnable) {
    let locals = Locals::get();
    // SAFETY: the caller's.
    let (m, (left, ())) = unsafe { (carrier::<C>(locals), suspend::<C>(locals, running)) };
    let g = {
        let _mode = locals.set_mode(Mode::Thread, false);
        sleep(m, left)
    };
    // This uses up the wake. A goroutine that has started is not cancelled.
    let (Begin::Run | Begin::Cancel) = g.begin();
    m.start_run((), &g, C::GOROUTINE);
    locals.renew_budget();
}
