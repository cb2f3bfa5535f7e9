//! A span for each task, and an event for each use of its wakers. The names are those that tokio-console reads.

use gmp_executor::inspect::Kind;
use gmp_executor::{Birth, Label, Notice, fresh_id};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tracing::instrument::{Instrument, Instrumented};
use tracing::{Dispatch, Span, span};

/// A span's target is part of its call site, so each takes an expansion of its own.
macro_rules! task_span {
    ($target:literal, $kind:expr, $id:expr, $label:expr) => {{
        let (id, label): (NonZeroU64, Label<'_>) = ($id, $label);
        tracing::trace_span!(
            target: $target,
            parent: None,
            "runtime.spawn",
            kind = %$kind,
            task.name = %label.name.unwrap_or_default(),
            task.id = id.get(),
            size.bytes = label.size,
            loc.file = label.site.file(),
            loc.line = label.site.line(),
            loc.col = label.site.column(),
        )
    }};
}

#[track_caller]
pub(in crate::runtime) fn in_block_on_span<F: Future>(future: F) -> Instrumented<F> {
    future.instrument(task_span!("tokio::task", "block_on", fresh_id(), Label::of::<F>(None)))
}

/// A [`Span`] taken apart, since it closes when its task ends and not when the last waker is dropped.
pub(super) struct TaskSpan {
    id: span::Id,
    subscriber: Dispatch,
    /// Wakers are cloned under locks, which a subscriber may want. So those events wait for the next notice.
    untold_clones: AtomicUsize,
}

impl TaskSpan {
    /// None if no subscriber wants it.
    pub(super) fn open(birth: &Birth<'_>, local: bool) -> Option<TaskSpan> {
        let of_task = |kind: &str| task_span!("tokio::task", kind, birth.id, birth.label);
        let span: Span = match birth.kind {
            Kind::Job => task_span!("tokio::task::blocking", "blocking", birth.id, birth.label),
            Kind::Future => of_task(if local { "local" } else { "task" }),
            Kind::Goroutine | Kind::Locked => of_task("goroutine"),
        };
        span.with_subscriber(|(id, subscriber)| TaskSpan {
            id: subscriber.clone_span(id),
            subscriber: subscriber.clone(),
            untold_clones: 0.into(),
        })
    }

    pub(super) fn see(&self, notice: Notice) {
        if notice != Notice::CloneWaker {
            (0..self.untold_clones.swap(0, Relaxed)).for_each(|_| self.tell("waker.clone"));
        }
        match notice {
            Notice::Resumed => self.subscriber.enter(&self.id),
            Notice::Suspended => self.subscriber.exit(&self.id),
            Notice::Ended => _ = self.subscriber.try_close(self.id.clone()),
            Notice::Wake => self.tell("waker.wake"),
            Notice::WakeByRef => self.tell("waker.wake_by_ref"),
            Notice::CloneWaker => _ = self.untold_clones.fetch_add(1, Relaxed),
            Notice::DropWaker => self.tell("waker.drop"),
        }
    }

    fn tell(&self, op: &str) {
        tracing::trace!(target: "tokio::task::waker", op, task.id = self.id.into_u64());
    }
}
