//! Blocking reads and writes behind the poll methods, one `spawn_blocking` job at a time.
//!
//! A job outlives the call that started it. So cancelling a read loses nothing, and a write is reported at
//! once. If it then fails, the next write or flush gets the error, and the one after that tries the bytes
//! again: no flush succeeds while bytes that were accepted are unwritten.
#![cfg_attr(not(all(feature = "fs", feature = "io-std")), allow(dead_code, reason = "each uses a part"))]

use std::io::{self, ErrorKind, IoSlice};
use std::mem;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use gmp_executor::unconstrained;

use super::ReadBuf;
use crate::task::{JoinError, JoinHandle, spawn_blocking};

/// The most that one job moves, by default.
pub(crate) const MAX_CHUNK: usize = 2 << 20;

/// What a [`Blocking`] works on.
pub(crate) trait Device {
    /// The error for a job that panicked, or that shutdown cancelled.
    fn job_lost(cause: JoinError) -> io::Error;
}

/// A device to read from.
pub(crate) trait Input: Device {
    /// A job that appends up to `limit` bytes, from one read, to an empty buffer.
    fn read_job(&self, limit: usize) -> impl FnOnce(&mut Vec<u8>) -> io::Result<()> + Send + 'static;
}

/// A device to write to.
pub(crate) trait Output: Device {
    /// The job that empties a buffer of the device's own, if it has one.
    const FLUSH: Option<fn() -> io::Result<()>>;

    /// A job that steps back over `ahead` bytes that were read, then writes a batch. If it fails, the batch
    /// holds what is left.
    fn write_job(&self, ahead: usize) -> impl FnOnce(&mut Batch) -> io::Result<()> + Send + 'static;
}

/// Bytes that have been accepted.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    /// Where in a file they belong, once a write has failed. Its position may move before the next try.
    pub(crate) offset: Option<u64>,
}

impl Batch {
    /// Gives the bytes to `write` until it has taken them all or fails, and removes those that it took.
    pub(crate) fn drain(&mut self, mut write: impl FnMut(&[u8]) -> io::Result<usize>) -> io::Result<()> {
        let (mut written, mut result) = (0, Ok(()));
        while written < self.bytes.len() && result.is_ok() {
            match write(&self.bytes[written..]) {
                Ok(0) => result = Err(ErrorKind::WriteZero.into()),
                Ok(n) => written += n,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => result = Err(error),
            }
        }
        self.bytes.drain(..written);
        result
    }
}

/// How a job ended.
#[derive(Debug)]
pub(crate) enum Outcome {
    Read(io::Result<()>),
    Wrote(io::Result<()>, Batch),
    Flushed(io::Result<()>),
    /// With the new position.
    Sought(io::Result<u64>),
    /// With the new length.
    Resized(io::Result<u64>),
}

/// Where the bytes are that have been accepted.
#[derive(Debug, Default)]
enum Accepted {
    #[default]
    Flushed,
    /// The job under way has them.
    InJob,
    /// The device has them, perhaps in a buffer of its own.
    Written,
    /// The device refused these.
    Refused(Batch),
    /// They went with a job that never ended.
    Lost,
}

/// The state of the reads, writes and seeks of one device.
#[derive(Debug, Default)]
pub(crate) struct Blocking {
    /// The job under way. It has the buffer, and gives it back holding what it read.
    job: Option<JoinHandle<(Outcome, Vec<u8>)>>,
    /// From `taken` on: bytes that were read for a caller who has gone, or who came back with less room.
    /// The kernel's position is ahead of the user's by that many.
    buffer: Vec<u8>,
    taken: usize,
    accepted: Accepted,
    /// The failure of a write or a flush, until it has been reported.
    failure: Option<io::Error>,
    /// The result of the last seek.
    position: u64,
}

// Only the `io::Error` in it stands in the way of the automatic impls.
impl UnwindSafe for Blocking {}
impl RefUnwindSafe for Blocking {}

impl Blocking {
    pub(crate) fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Forgets the bytes that were read ahead, and returns their number. No job may be under way.
    pub(crate) fn unread(&mut self) -> usize {
        let ahead = self.buffer.len() - mem::take(&mut self.taken);
        self.buffer.clear();
        ahead
    }

    /// No job may be under way, and nothing read ahead.
    pub(crate) fn start(&mut self, job: impl FnOnce(&mut Vec<u8>) -> Outcome + Send + 'static) {
        let mut buffer = mem::take(&mut self.buffer);
        self.job = Some(spawn_blocking(move || (job(&mut buffer), buffer)));
    }

    /// Waits for the job under way, if any. The outcome of a write or a flush is kept for the next of those.
    pub(crate) fn poll_job<D: Device>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Outcome>>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let ended = ready!(Pin::new(job).poll(cx));
        self.job = None;
        if ended.is_err() && matches!(self.accepted, Accepted::InJob) {
            self.accepted = Accepted::Lost;
        }
        let (outcome, buffer) = ended.map_err(D::job_lost)?;
        self.buffer = buffer;
        Poll::Ready(Ok(self.record(outcome)))
    }

    /// Returns the outcome, if it is for the caller that started the job.
    fn record(&mut self, outcome: Outcome) -> Option<Outcome> {
        match outcome {
            Outcome::Wrote(Ok(()), batch) => (self.accepted, self.buffer) = (Accepted::Written, batch.bytes),
            Outcome::Wrote(Err(error), batch) => {
                (self.accepted, self.failure) = (Accepted::Refused(batch), Some(error));
            }
            Outcome::Flushed(Ok(())) => self.accepted = Accepted::Flushed,
            Outcome::Flushed(Err(error)) => self.failure = Some(error),
            Outcome::Sought(Ok(position)) => {
                self.position = position;
                return Some(outcome);
            }
            Outcome::Resized(Ok(len)) => {
                // What would have been cut off is no longer owed.
                if let Accepted::Refused(Batch { bytes, offset: Some(offset) }) = &mut self.accepted {
                    bytes.truncate(len.saturating_sub(*offset).try_into().unwrap_or(usize::MAX));
                }
                return Some(outcome);
            }
            _ => return Some(outcome),
        }
        None
    }

    pub(crate) fn poll_read<D: Input>(
        &mut self,
        cx: &mut Context<'_>,
        device: &D,
        dest: &mut ReadBuf<'_>,
        limit: usize,
    ) -> Poll<io::Result<()>> {
        loop {
            let has_read = match ready!(self.poll_job::<D>(cx))? {
                Some(Outcome::Read(result)) => result.map(|()| true)?,
                _ => false,
            };
            if has_read || self.taken < self.buffer.len() || dest.remaining() == 0 {
                self.taken += dest.put_prefix(&self.buffer[self.taken..]);
                return Poll::Ready(Ok(()));
            }
            self.unread();
            let read = device.read_job(limit.min(dest.remaining()));
            self.start(move |buffer| Outcome::Read(read(buffer)));
        }
    }

    /// Accepts up to `limit` bytes, and starts writing them.
    pub(crate) fn poll_write<D: Output>(
        &mut self,
        cx: &mut Context<'_>,
        device: &D,
        sources: &[IoSlice<'_>],
        limit: usize,
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_written(cx, device))?;
        if sources.iter().all(|source| source.is_empty()) {
            return Poll::Ready(Ok(0));
        }
        let (ahead, mut bytes) = (self.unread(), mem::take(&mut self.buffer));
        for source in sources {
            bytes.extend_from_slice(&source[..source.len().min(limit - bytes.len())]);
        }
        let len = bytes.len();
        let before = self.start_write(device, ahead, Batch { bytes, offset: None });
        if self.job.as_ref().is_some_and(JoinHandle::may_be_refused) {
            // The caller learns of this failure at once, so the bytes do not count as accepted.
            let ended = ready!(unconstrained(|| self.poll_job::<D>(cx)));
            ended.inspect_err(|_| self.accepted = before)?;
        }
        Poll::Ready(Ok(len))
    }

    /// Returns what `accepted` was.
    fn start_write(&mut self, device: &impl Output, ahead: usize, mut batch: Batch) -> Accepted {
        let write = device.write_job(ahead);
        self.start(move |_| Outcome::Wrote(write(&mut batch), batch));
        mem::replace(&mut self.accepted, Accepted::InJob)
    }

    /// Waits until no job is under way, and the device has every byte that was accepted.
    fn poll_written<D: Output>(&mut self, cx: &mut Context<'_>, device: &D) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_job::<D>(cx))?;
            if let Some(error) = self.failure.take() {
                return Poll::Ready(Err(error));
            }
            match &mut self.accepted {
                Accepted::Refused(Batch { bytes, offset }) => {
                    let (batch, ahead) = (Batch { bytes: mem::take(bytes), offset: *offset }, self.unread());
                    self.start_write(device, ahead, batch);
                }
                Accepted::Lost => {
                    return Poll::Ready(Err(io::Error::other("an earlier write did not finish")));
                }
                _ => return Poll::Ready(Ok(())),
            }
        }
    }

    pub(crate) fn poll_flush<D: Output>(&mut self, cx: &mut Context<'_>, device: &D) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_written(cx, device))?;
            match (D::FLUSH, &self.accepted) {
                (Some(flush), Accepted::Written) => self.start(move |_| Outcome::Flushed(flush())),
                _ => return Poll::Ready(Ok(())),
            }
        }
    }
}
