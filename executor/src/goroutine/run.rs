//! One run of any kind of G, on any kind of M.

use super::routine::Routine;
use super::switch::{Carrier, resume};
use crate::context::{Locals, MBase, Mode};
use crate::task::{Kind, Runnable};

/// Runs `g`, and any goroutines that it switches to. Returns what is left of `p`, and a G that the last of those
/// took from the queue but could not switch to.
#[inline(always)]
pub(crate) fn execute<C: Carrier>(m: &C, locals: &Locals, p: C::P, g: Runnable) -> (C::P, Option<Runnable>) {
    let again = match g.header().kind() {
        Kind::Future => {
            m.start_run(p, &g, Kind::Future);
            locals.renew_budget();
            g.run(|g| {
                m.before_park(g);
                g.note_park(locals.take_reason(), m.base().core().coarse_now());
                m.base().status().clear_curg();
            })
        }
        Kind::Job => {
            m.start_run(p, &g, Kind::Job);
            let _mode = locals.set_mode(Mode::Thread, false);
            let again = g.run(|_| {});
            debug_assert!(again.is_none(), "a job ends in one run");
            m.job_ended();
            None
        }
        Kind::Goroutine | Kind::Locked => return resume(m, p, g),
    };
    let mut p = m.end_run(again.is_some());
    if let Some(g) = again {
        m.requeue(&mut p, g);
    }
    (p, None)
}

/// For `Carrier::start_run`.
#[inline]
pub(crate) fn start_trace(base: &MBase, g: &Runnable) {
    if base.core().config().trace {
        base.start_trace(g, Routine::of(g).and_then(Routine::name));
    }
}
