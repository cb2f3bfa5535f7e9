//! Following a task for its runtime's instruments, and for its span. One that needs neither has no watcher.

use super::instruments::{Fitted, Instruments, TaskHook, TaskMeta};
#[cfg(feature = "tracing")]
use super::span::TaskSpan;
use crate::task::Id;
use gmp_executor::inspect::Kind;
use gmp_executor::{Birth, Notice, Site, Watcher, Watchers, current_p};
use gmp_reactor::nanotime;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// For the tasks of a `LocalSet`, which belong to no runtime.
pub(crate) struct LocalWatchers;

impl Watchers for LocalWatchers {
    fn as_any(&self) -> &dyn std::any::Any {
        self
    }

    fn watch(&self, birth: &Birth<'_>) -> Option<Box<dyn Watcher>> {
        TaskWatcher::start(birth, true, None)
    }
}

impl Watchers for Fitted {
    fn as_any(&self) -> &dyn std::any::Any {
        self
    }

    fn watch(&self, birth: &Birth<'_>) -> Option<Box<dyn Watcher>> {
        TaskWatcher::start(birth, false, self.0.as_ref().filter(|_| birth.kind != Kind::Job))
    }
}

struct TaskWatcher {
    name: Option<Box<str>>,
    meter: Option<Meter>,
    span: Option<TaskSpan>,
}

impl TaskWatcher {
    fn start(
        birth: &Birth<'_>,
        local: bool,
        instruments: Option<&Arc<Instruments>>,
    ) -> Option<Box<dyn Watcher>> {
        let (name, span) = (birth.label.name.map(Box::from), TaskSpan::open(birth, local));
        let meter = instruments.map(|instruments| Meter::start(birth, instruments.clone()));
        (name.is_some() || meter.is_some() || span.is_some())
            .then(|| Box::new(TaskWatcher { name, meter, span }) as _)
    }
}

impl Watcher for TaskWatcher {
    fn see(&self, notice: Notice) {
        // A span is entered for the poll alone, and not for the hooks around it.
        let (meter, span) = (
            || self.meter.iter().for_each(|m| m.see(notice)),
            || self.span.iter().for_each(|s| s.see(notice)),
        );
        if notice == Notice::Resumed {
            (meter(), span())
        } else {
            (span(), meter())
        };
    }

    fn reports_wakes(&self) -> bool {
        self.span.is_some()
    }

    fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }
}

/// Stands in for a span where there is no `tracing`.
#[cfg(not(feature = "tracing"))]
enum TaskSpan {}

#[cfg(not(feature = "tracing"))]
impl TaskSpan {
    fn open(_: &Birth<'_>, _local: bool) -> Option<TaskSpan> {
        None
    }

    fn see(&self, _: Notice) {}
}

/// Feeds a runtime's instruments from one task. Its times are [`nanotime`]s, and are read only if they are needed.
struct Meter {
    instruments: Arc<Instruments>,
    id: Id,
    site: Site,
    /// The first wake since its last run began, or zero.
    woken: AtomicU64,
    /// The start of this run, or else the end of the last, or its birth.
    switched: AtomicU64,
    /// How long it was ready before this run.
    latency: AtomicU64,
}

impl Meter {
    fn start(birth: &Birth<'_>, instruments: Arc<Instruments>) -> Meter {
        let (id, site) = (Id(birth.id), birth.label.site);
        let meter = Meter { instruments, id, site, woken: 0.into(), switched: 0.into(), latency: 0.into() };
        meter.call(&meter.instruments.hooks.spawn, false);
        meter.lap();
        meter
    }

    /// Returns the time of the last call, and of this one.
    fn lap(&self) -> (u64, u64) {
        let timed = self.instruments.tracks_latency || self.instruments.poll_times.is_some();
        let now = if timed { nanotime() } else { 0 };
        (self.switched.swap(now, Relaxed), now)
    }

    fn see(&self, notice: Notice) {
        let Instruments { hooks, poll_times, latencies, tracks_latency } = &*self.instruments;
        match notice {
            Notice::Wake | Notice::WakeByRef if *tracks_latency && self.woken.load(Relaxed) == 0 => {
                let _first = self.woken.compare_exchange(0, nanotime(), Relaxed, Relaxed);
            }
            Notice::Resumed => {
                let (stopped, now) = self.lap();
                // A task that is woken while it runs is ready when that run ends.
                let latency = now.saturating_sub(stopped.max(self.woken.swap(0, Relaxed)));
                self.latency.store(latency, Relaxed);
                latencies.iter().zip(current_p()).for_each(|(histogram, p)| histogram.record(p, latency));
                if self.call(&hooks.before_poll, *tracks_latency) {
                    self.lap();
                }
            }
            Notice::Suspended => {
                let (began, now) = self.lap();
                poll_times
                    .iter()
                    .zip(current_p())
                    .for_each(|(histogram, p)| histogram.record(p, now - began));
                self.call(&hooks.after_poll, *tracks_latency);
            }
            Notice::Ended => _ = self.call(&hooks.terminate, false),
            _ => {}
        }
    }

    /// Returns whether there was a hook. Its panic harms nothing else.
    fn call(&self, hook: &TaskHook, with_latency: bool) -> bool {
        let Some(hook) = hook else { return false };
        let latency = with_latency.then(|| Duration::from_nanos(self.latency.load(Relaxed)));
        let meta = TaskMeta { id: self.id, site: self.site, latency, call: PhantomData };
        gmp_executor::contain(|| hook(&meta));
        true
    }
}
