//! The reads, writes and seeks of one file, one job at a time.

use std::fs::File;
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use gmp_executor::unconstrained;

use super::{job_lost, slurp};
use crate::io::ReadBuf;
use crate::task::{JoinHandle, spawn_blocking};

/// How a job ended.
enum Outcome {
    Read(io::Result<usize>),
    Wrote(io::Result<()>),
    Sought(io::Result<u64>),
    Resized(io::Result<()>),
}

/// Counts a write that has been accepted, until its job starts.
pub(super) struct QueuedWrite(());

static QUEUED_WRITES: AtomicUsize = AtomicUsize::new(0);

impl QueuedWrite {
    fn new() -> QueuedWrite {
        QUEUED_WRITES.fetch_add(1, Relaxed);
        QueuedWrite(())
    }

    pub(super) fn any() -> bool {
        QUEUED_WRITES.load(Relaxed) > 0
    }
}

impl Drop for QueuedWrite {
    fn drop(&mut self) {
        QUEUED_WRITES.fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Cursor {
    /// The job under way. It has the buffer, and gives it back holding what it read.
    job: Option<JoinHandle<(Outcome, Vec<u8>)>>,
    /// From `taken` on: bytes that were read for a caller who has gone, or who came back with less room.
    /// The kernel's position is ahead of the user's by that many.
    buffer: Vec<u8>,
    taken: usize,
    /// The failure of a write that has already been reported as accepted.
    write_error: Option<io::Error>,
    /// The result of the last seek.
    position: u64,
}

impl Cursor {
    /// Forgets the bytes that were read ahead, and returns the step that takes `file` back over them.
    fn unread(&mut self) -> impl FnOnce(&File) -> io::Result<()> + Send + use<> {
        let ahead = self.buffer.len() - mem::take(&mut self.taken);
        self.buffer.clear();
        move |mut file| if ahead == 0 { Ok(()) } else { file.seek_relative(-(ahead as i64)) }
    }

    fn start(&mut self, file: &Arc<File>, job: impl FnOnce(&File, &mut Vec<u8>) -> Outcome + Send + 'static) {
        let (file, mut buffer) = (file.clone(), mem::take(&mut self.buffer));
        self.job = Some(spawn_blocking(move || (job(&file, &mut buffer), buffer)));
    }

    /// Waits for the job under way, if any. The outcome of a write is kept for [`Self::poll_flush`].
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Outcome>>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let ended = ready!(Pin::new(job).poll(cx));
        self.job = None;
        let (outcome, buffer) = ended.map_err(job_lost)?;
        self.buffer = buffer;
        match outcome {
            Outcome::Wrote(result) => {
                self.write_error = result.err();
                return Poll::Ready(Ok(None));
            }
            Outcome::Sought(Ok(position)) => self.position = position,
            _ => {}
        }
        Poll::Ready(Ok(Some(outcome)))
    }

    /// Waits until no job is under way.
    pub(super) fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_job(cx).map_ok(drop)
    }

    /// Waits until no job is under way, and reports a write that has failed.
    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_idle(cx))?;
        Poll::Ready(self.write_error.take().map_or(Ok(()), Err))
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        file: &Arc<File>,
        dest: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        loop {
            let has_read = match ready!(self.poll_job(cx))? {
                Some(Outcome::Read(result)) => result.map(|_| true)?,
                _ => false,
            };
            if has_read || self.taken < self.buffer.len() || dest.remaining() == 0 {
                self.taken += dest.put_prefix(&self.buffer[self.taken..]);
                return Poll::Ready(Ok(()));
            }
            self.buffer.clear();
            self.taken = 0;
            let limit = limit.min(dest.remaining());
            self.start(file, move |file, buffer| Outcome::Read(slurp::read_once(file, buffer, limit)));
        }
    }

    /// Accepts up to `limit` bytes, and starts writing them.
    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        file: &Arc<File>,
        sources: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_flush(cx))?;
        let unread = self.unread();
        for source in sources {
            self.buffer.extend_from_slice(&source[..source.len().min(limit - self.buffer.len())]);
        }
        let (accepted, queued) = (self.buffer.len(), QueuedWrite::new());
        self.start(file, move |mut file, buffer| {
            drop(queued);
            let result = unread(file).and_then(|()| file.write_all(buffer));
            buffer.clear();
            Outcome::Wrote(result)
        });
        if self.job.as_ref().is_some_and(JoinHandle::may_be_refused) {
            ready!(unconstrained(|| self.poll_flush(cx)))?;
        }
        Poll::Ready(Ok(accepted))
    }

    pub(super) fn start_seek(&mut self, file: &Arc<File>, to: SeekFrom) -> io::Result<()> {
        if self.job.is_some() {
            let message = "other file operation is pending, call poll_complete before start_seek";
            return Err(io::Error::other(message));
        }
        let unread = self.unread();
        self.start(file, move |mut file, _| Outcome::Sought(unread(file).and_then(|()| file.seek(to))));
        Ok(())
    }

    pub(super) fn poll_seek(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(match ready!(self.poll_job(cx))? {
            Some(Outcome::Sought(result)) => result,
            _ => Ok(self.position),
        })
    }

    /// No job may be under way. What was read ahead is forgotten, as it may be about to be cut off.
    pub(super) fn start_set_len(&mut self, file: &Arc<File>, size: u64) {
        let unread = self.unread();
        self.start(file, move |file, _| Outcome::Resized(unread(file).and_then(|()| file.set_len(size))));
    }

    pub(super) fn poll_set_len(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(self.poll_job(cx))? {
            Some(Outcome::Resized(result)) => result,
            _ => Ok(()),
        })
    }
}
