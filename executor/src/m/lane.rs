//! An M's work in a lane, where it runs slow Gs without a P.

use super::{M, Worker};
use crate::g::Runnable;
use crate::lanes::verdict::Measure;
use crate::lanes::{Lane, Runner};
use crate::local::{Local, Mode};
use crate::os::usage::Usage;
use crate::shim::lock;
use gmp_reactor::nanotime;
use std::sync::Arc;

/// An M's place in a lane.
#[derive(Clone)]
pub(crate) struct Post {
    pub(crate) lane: Arc<Lane>,
    /// When sysmon put it there, if it is still in the run that lost its P.
    pub(crate) caught_at: Option<u64>,
}

impl M {
    pub(super) fn post_in_lane(&self) -> Option<Post> {
        lock(&self.post).clone()
    }

    /// Runs `seize`, which may give the M a post. An M that finds its P gone then finds the post too.
    pub(crate) fn catch<R>(&self, seize: impl FnOnce(&mut Option<Post>) -> R) -> R {
        seize(&mut lock(&self.post))
    }

    pub(crate) fn runner(&self, now: u64) -> Runner {
        Runner { m: self.id, probe: self.probe(), since: now }
    }
}

impl Worker {
    /// For an M that has been summoned to `lane`.
    pub(super) fn join_lane(&self, local: &Local, lane: Arc<Lane>) {
        self.serve_lane(local, lane, None, None);
    }

    /// For an M that has ended a run without its P. It goes on in the lane that sysmon has put it in, if any.
    pub(super) fn go_on_without_p(&self, local: &Local) {
        if let Some((lane, run, again)) = self.end_run_in_lane() {
            self.serve_lane(local, lane, Some(run), again);
        }
    }

    fn serve_lane(
        &self,
        local: &Local,
        lane: Arc<Lane>,
        mut ended: Option<Measure>,
        mut again: Option<Runnable>,
    ) {
        let sched = &*self.sched;
        let _mode = local.set_mode(Mode::Async, true);
        // Tasks count on being some worker's.
        self.p_id.set(Some(self.m.id as usize % sched.procs()));
        loop {
            let now = nanotime();
            sched.set_coarse_now(now);
            let (g, calls) = lane.next(&sched.lanes, self.m.runner(now), ended, again);
            sched.answer(&lane, calls);
            sched.jitter();
            let Some(g) = g else { return };
            *lock(&self.m.post) = Some(Post { lane: lane.clone(), caught_at: None });
            self.m.requests().clear();
            if sched.idle.closed() && !lane.jobs {
                self.again.set(Some(g));
            } else {
                self.time(&g, Some(Usage::of_this_thread()));
                let (_, next) = self.execute(local, None, g);
                debug_assert!(next.is_none(), "only an M with a P picks ahead");
            }
            let Some((_, run, goes_on)) = self.end_run_in_lane() else { return };
            (ended, again) = (Some(run), goes_on);
        }
    }

    /// Returns the lane, the run, and its G if that is to go on there. None if the M is in no lane any more.
    fn end_run_in_lane(&self) -> Option<(Arc<Lane>, Measure, Option<Runnable>)> {
        let sched = &*self.sched;
        self.m.clear_curg();
        if lock(&self.m.post).as_ref().is_some_and(|post| post.lane.jobs) && !self.is_as_started() {
            self.m.post_in_lane().into_iter().for_each(|post| post.lane.distrust());
            self.spoiled.set(true);
            self.leave_lane();
        }
        let (post, mut again) = (lock(&self.m.post).take(), self.again.take());
        let stays = |g: &Runnable| post.is_some() && g.header().habit().is_slow() && !sched.idle.closed();
        again.take_if(|g| !stays(g)).into_iter().for_each(|g| sched.inject(g));
        Some((post?.lane, self.last_run.take(), again))
    }

    /// Makes room for another M in the lane, if this one is in any.
    pub(super) fn leave_lane(&self) {
        let Some(Post { lane, .. }) = lock(&self.m.post).take() else { return };
        self.sched.answer(&lane, lane.leave(&self.sched.lanes, self.m.id));
    }
}
