//! Keeps a call behind the write just before it, in a program that has forgotten to flush.
//!
//! Such a program mostly works on tokio, whose jobs start in order. gmp's do not: the job spawned last runs first, and
//! a quick one runs on its spawner's P while a slow one still waits for a thread.

use std::cell::Cell;
use std::fs::File;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::task::{Id, try_id};

/// A write that takes longer may be waiting for the very call that waits for it, as one to a full pipe can.
const PATIENCE: Duration = Duration::from_millis(50);

thread_local!(static LATEST: Cell<Option<Unflushed>> = const { Cell::new(None) });

/// A write that has been accepted. Its job holds this until it ends.
pub(super) struct Write {
    _under_way: Arc<()>,
}

impl Write {
    /// Not inlined, here and in [`Unflushed::take`], since a goroutine's thread-locals may change at each wait.
    #[inline(never)]
    pub(super) fn begin(file: &Arc<File>) -> Write {
        let job = Arc::new(());
        let latest = Unflushed { job: Arc::downgrade(&job), file: Arc::downgrade(file), writer: try_id() };
        _ = LATEST.try_with(|slot| slot.set(Some(latest)));
        Write { _under_way: job }
    }
}

/// A view of a [`Write`].
pub(super) struct Unflushed {
    job: Weak<()>,
    file: Weak<File>,
    writer: Option<Id>,
}

impl Unflushed {
    /// This thread's latest write, if it is under way, and is either the running task's or to a file that has been
    /// dropped. Another task that keeps its file can still flush it.
    #[inline(never)]
    pub(super) fn take() -> Option<Unflushed> {
        let latest = LATEST.try_with(Cell::take).ok()?.filter(Unflushed::is_under_way)?;
        if latest.writer == try_id() || latest.file.strong_count() <= 1 {
            return Some(latest);
        }
        LATEST.set(Some(latest));
        None
    }

    fn is_under_way(&self) -> bool {
        self.job.strong_count() > 0
    }

    /// Blocks until the write has ended, or for [`PATIENCE`]. It polls, so that no write pays for a wake-up.
    pub(super) fn wait(self) {
        let deadline = Instant::now() + PATIENCE;
        while self.is_under_way() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(20));
        }
    }
}
