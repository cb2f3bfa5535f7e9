//! The hooks and histograms of one runtime.

use super::buckets::HistogramConfiguration;
use super::histogram::Histogram;
use crate::task::Id;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

/// What a task hook is told.
pub struct TaskMeta<'a> {
    pub(super) id: Id,
    pub(super) site: &'static Location<'static>,
    pub(super) latency: Option<Duration>,
    pub(super) call: PhantomData<&'a ()>,
}

impl<'a> TaskMeta<'a> {
    /// The task's id.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Where it was spawned.
    pub fn spawned_at(&self) -> &'static Location<'static> {
        self.site
    }

    /// In the hooks around a poll: how long the task was ready before that began. None unless
    /// [that is tracked](crate::runtime::Builder::track_task_schedule_latency).
    pub fn schedule_latency(&self) -> Option<Duration> {
        self.latency
    }
}

pub(super) type TaskHook = Option<Arc<dyn Fn(&TaskMeta<'_>) + Send + Sync>>;

#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub(super) spawn: TaskHook,
    pub(super) before_poll: TaskHook,
    pub(super) after_poll: TaskHook,
    pub(super) terminate: TaskHook,
}

/// What a builder has been asked for.
#[derive(Default)]
pub(in crate::runtime) struct Wishes {
    pub(super) hooks: Hooks,
    pub(super) poll_times: HistogramWish,
    pub(super) latencies: HistogramWish,
    pub(super) tracks_latency: bool,
}

pub(super) struct HistogramWish {
    pub(super) enabled: bool,
    pub(super) buckets: HistogramConfiguration,
}

impl Default for HistogramWish {
    fn default() -> HistogramWish {
        HistogramWish { enabled: false, buckets: HistogramConfiguration::standard() }
    }
}

pub(super) struct Instruments {
    pub(super) hooks: Hooks,
    pub(super) poll_times: Option<Histogram>,
    pub(super) latencies: Option<Histogram>,
    pub(super) tracks_latency: bool,
}

/// A runtime's instruments, as its scheduler holds them. None if it was asked for none.
pub(in crate::runtime) struct Fitted(pub(super) Option<Arc<Instruments>>);

impl Wishes {
    pub(in crate::runtime) fn grant(&self) -> Arc<Fitted> {
        let Hooks { spawn, before_poll, after_poll, terminate } = &self.hooks;
        let any = [spawn, before_poll, after_poll, terminate].into_iter().any(Option::is_some)
            || self.poll_times.enabled
            || self.latencies.enabled;
        let histogram = |wish: &HistogramWish| wish.enabled.then(|| Histogram::new(&wish.buckets));
        Arc::new(Fitted(any.then(|| {
            Arc::new(Instruments {
                hooks: self.hooks.clone(),
                poll_times: histogram(&self.poll_times),
                latencies: histogram(&self.latencies),
                tracks_latency: self.tracks_latency || self.latencies.enabled,
            })
        })))
    }
}
