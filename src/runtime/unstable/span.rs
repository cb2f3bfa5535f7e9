//! A span for each task, and an event for each use of its wakers. The names are those that tokio-console reads.

use gmp_executor::inspect::Kind;
use gmp_executor::{Birth, Label, Step, fresh_id};
use std::num::NonZeroU64;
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
        })
    }

    pub(super) fn see(&self, step: Step) {
        let op = match step {
            Step::Resumed => return self.subscriber.enter(&self.id),
            Step::Suspended => return self.subscriber.exit(&self.id),
            Step::Ended => {
                self.subscriber.try_close(self.id.clone());
                return;
            }
            Step::Wake => "waker.wake",
            Step::WakeByRef => "waker.wake_by_ref",
            Step::CloneWaker => "waker.clone",
            Step::DropWaker => "waker.drop",
        };
        tracing::trace!(target: "tokio::task::waker", op, task.id = self.id.into_u64());
    }
}
