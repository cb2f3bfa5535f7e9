//! An M's work in a lane, where it runs slow Gs without a P.

use super::MultiM;
use crate::context::{Locals, Mode, fastrand, jitter};
use crate::goroutine::execute;
use crate::lanes::{Lane, Measure, Runner};
use crate::multi::handle::Post;
use crate::task::{Home, Runnable};
use gmp_reactor::nanotime;
use std::sync::Arc;

/// In a convoy any long run is slow, whatever it did. So the kernel is asked about only one run in this many, for
/// the metrics.
const CONVOY_SAMPLE: u32 = 16;

impl MultiM {
    /// For an M that has ended a run without its P. It goes on in the lane that sysmon has put it in, if any.
    pub(super) fn go_on_without_p(&self, locals: &Locals) {
        if let Some((lane, run, again)) = self.end_run_in_lane() {
            self.serve_lane(locals, lane, Some(run), again);
        }
    }

    /// The last two are those of `Lane::next`.
    pub(super) fn serve_lane(
        &self,
        locals: &Locals,
        lane: Arc<Lane>,
        mut ended: Option<Measure>,
        mut again: Option<Runnable>,
    ) {
        let (sched, core, status) = (&*self.sched, self.base.core(), self.base.status());
        let _mode = locals.set_mode(Mode::Async, true);
        // Tasks count on being some worker's.
        let p = sched.ps().get(status.id() as usize % sched.idle().procs()).expect("it has been made");
        self.base.set_p(Some(p.id()));
        loop {
            let now = nanotime();
            core.set_coarse_now(now);
            let (g, calls) = lane.next(Runner::new(status, now), ended, again);
            sched.answer(&lane, calls);
            jitter(core);
            let Some(g) = g else { return };
            self.handle.with_post(|post| *post = Some(Post { lane: lane.clone(), caught_at: None }));
            status.clear_nudge();
            let one_in = if lane.is_convoy() { CONVOY_SAMPLE } else { 1 };
            if core.is_closed() {
                self.again.set(Some(g));
            } else {
                self.time_next_run(fastrand(one_in) == 0);
                self.hogs_cpu.set(lane.last_computed());
                let (_, next) = execute(self, locals, None, g);
                debug_assert!(next.is_none(), "only an M with a P picks ahead");
            }
            let Some((_, run, goes_on)) = self.end_run_in_lane() else { return };
            p.metrics().add_busy(run.cpu * u64::from(one_in));
            (ended, again) = (Some(run), goes_on);
        }
    }

    /// Returns the lane, the run, and its G if that is to go on there. None if the M is in no lane any more.
    fn end_run_in_lane(&self) -> Option<(Arc<Lane>, Measure, Option<Runnable>)> {
        self.base.status().clear_curg();
        let (post, mut again) = (self.handle.with_post(Option::take), self.again.take());
        let stays =
            |g: &Runnable| post.is_some() && g.header().habit().is_slow() && !self.base.core().is_closed();
        again.take_if(|g| !stays(g)).into_iter().for_each(|g| self.sched.inject(g));
        Some((post?.lane, self.last_run.take(), again))
    }

    /// Makes room for another M in the lane, if this one is in any.
    pub(super) fn leave_lane(&self) {
        if let Some(Post { lane, .. }) = self.handle.with_post(Option::take) {
            self.sched.answer(&lane, lane.leave(self.base.status().id()));
        }
    }
}
