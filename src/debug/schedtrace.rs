//! `schedtrace` and `scheddetail`, in Go's format and with Go's status numbers.

use super::observer::Watcher;
use super::{Stats, report};
use gmp_executor::Sched;
use gmp_executor::inspect::{SchedView, Status};
use std::collections::HashMap;
use std::fmt::{self, Display};
use std::time::{Duration, Instant};

pub(super) struct SchedTrace {
    pub(super) every: Duration,
    pub(super) detail: bool,
    pub(super) started: Instant,
}

impl Watcher for SchedTrace {
    fn period(&self) -> Duration {
        self.every
    }

    fn look(&mut self, sched: &Sched) {
        report(Lines { trace: self, sched, view: sched.view() });
    }
}

struct Lines<'a> {
    trace: &'a SchedTrace,
    sched: &'a Sched,
    view: SchedView,
}

impl Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats {
            max_procs,
            idle_procs,
            threads,
            spinning_threads,
            idle_threads,
            global_queue,
            local_queues,
            schedticks,
            held_back,
            ..
        } = Stats::of(self.sched, &self.view);
        let queued = global_queue + local_queues.iter().sum::<usize>();
        write!(
            f,
            "SCHED {}ms: gomaxprocs={max_procs} idleprocs={idle_procs} threads={threads} \
             spinningthreads={spinning_threads} needspinning={} idlethreads={idle_threads} runqueue={global_queue}",
            self.trace.started.elapsed().as_millis(),
            u8::from(queued > 0 && idle_procs + spinning_threads == 0),
        )?;
        if self.trace.detail {
            let idle_locked = self.view.ms.iter().filter(|m| m.idle_locked).count();
            write!(f, " nmidlelocked={idle_locked} sysmonwait={}", idle_procs == max_procs)?;
            self.detail(f)?;
        } else {
            write!(f, " [ {}] schedticks=[ {}]", spaced(&local_queues), spaced(&schedticks))?;
        }
        held_back.iter().try_for_each(|held| write!(f, "\n  HELD: {held}"))
    }
}

impl Lines<'_> {
    fn detail(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (view, gs) = (&self.view, self.sched.gs());
        for (id, p) in view.ps.iter().enumerate().filter(|(_, p)| !(p.removed && p.idle)) {
            write!(
                f,
                "\n  P{id}: status={} schedtick={} syscalltick={} m={} runqsize={} gfreecnt={} timerslen={}",
                u8::from(!p.idle),
                p.runs,
                p.syscalls,
                or_nil(p.m),
                p.ring_len,
                p.free_gs,
                p.timers,
            )?;
        }
        let locked: HashMap<u64, _> = gs.iter().filter_map(|g| Some((g.locked_m?, g.id))).collect();
        for m in &view.ms {
            write!(
                f,
                "\n  M{}: p={} curg={} spinning={} blocked={} lockedg={}",
                m.id,
                or_nil(view.ps.iter().position(|p| p.m == Some(m.id))),
                or_nil(m.curg),
                m.spinning,
                m.idle || m.idle_locked,
                or_nil(locked.get(&m.id)),
            )?;
        }
        gs.iter().try_for_each(|g| {
            let (status, reason, m) = match g.status {
                Status::Runnable => (1, "", None),
                Status::Running(m) => (2, "", Some(m)),
                Status::Syscall(m) => (3, "", Some(m)),
                Status::Waiting(reason) => (4, reason.name(), None),
            };
            write!(
                f,
                "\n  G{}: status={status}({reason}) m={} lockedm={}",
                g.id,
                or_nil(m),
                or_nil(g.locked_m)
            )
        })
    }
}

fn or_nil(value: Option<impl Display>) -> String {
    value.map_or("nil".into(), |value| value.to_string())
}

fn spaced(values: &[impl Display]) -> String {
    values.iter().map(|value| format!("{value} ")).collect()
}
