//! Blocking `Read` and `Write` behind the poll methods, one `spawn_blocking` job at a time.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use gmp_executor::unconstrained;

use super::ReadBuf;
use crate::runtime::context::SHUTTING_DOWN;
use crate::task::{JoinError, JoinHandle, spawn_blocking};

/// What a job owns while it runs.
#[derive(Debug)]
struct Parts<T> {
    io: T,
    /// The bytes to write, or the bytes read.
    buf: Vec<u8>,
}

/// A blocking stream that is either read or written. A job outlives the call that started it, so cancelling
/// a read loses nothing, and a write is reported at once: its error goes to the next call.
#[derive(Debug)]
pub(super) struct Blocking<T> {
    /// `None` while a job runs, and for good after one has panicked or been cancelled.
    idle: Option<Parts<T>>,
    job: Option<JoinHandle<(Parts<T>, io::Result<()>)>>,
    /// How much of the last read has been delivered, or `None` if all of it has.
    delivered: Option<usize>,
    unflushed: bool,
}

/// The most that one job moves.
const MAX_CHUNK: usize = 2 << 20;

/// Only shutdown cancels a job that nobody else has a handle to.
fn job_lost(cause: JoinError) -> io::Error {
    if cause.is_cancelled() { io::Error::other(SHUTTING_DOWN) } else { cause.into() }
}

impl<T: Send + 'static> Blocking<T> {
    pub(super) fn new(io: T) -> Self {
        Blocking { idle: Some(Parts { io, buf: Vec::new() }), job: None, delivered: None, unflushed: false }
    }

    /// Waits for the job in flight, if any, and reports its error.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<&mut Parts<T>>> {
        if let Some(job) = &mut self.job {
            let outcome = ready!(Pin::new(job).poll(cx));
            self.job = None;
            let (parts, result) = outcome.map_err(job_lost)?;
            self.idle = Some(parts);
            result.inspect_err(|_| self.delivered = None)?;
        }
        Poll::Ready(
            self.idle.as_mut().ok_or_else(|| io::Error::other("an earlier blocking job did not finish")),
        )
    }

    fn start(&mut self, job: impl FnOnce(&mut T, &mut Vec<u8>) -> io::Result<()> + Send + 'static) {
        let mut parts = self.idle.take().expect("a job starts only after `poll_idle`");
        self.job = Some(spawn_blocking(move || {
            let result = job(&mut parts.io, &mut parts.buf);
            (parts, result)
        }));
    }
}

impl<T: Read + Send + 'static> Blocking<T> {
    pub(super) fn poll_read(&mut self, cx: &mut Context<'_>, dst: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if dst.remaining() == 0 {
            return Poll::Ready(Ok(()));
        }
        if self.delivered.is_none() {
            ready!(self.poll_idle(cx))?;
            let len = dst.remaining().min(MAX_CHUNK);
            self.start(move |io, buf| read_once(io, buf, len));
        }
        let from = *self.delivered.get_or_insert(0);
        let buf = &ready!(self.poll_idle(cx))?.buf;
        let to = from + dst.put_prefix(&buf[from..]);
        self.delivered = (to < buf.len()).then_some(to);
        Poll::Ready(Ok(()))
    }
}

/// Replaces `buf` with up to `len` bytes from one read.
fn read_once(io: &mut impl Read, buf: &mut Vec<u8>, len: usize) -> io::Result<()> {
    buf.resize(len, 0);
    loop {
        match io.read(buf) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result.map(|n| buf.truncate(n)),
        }
    }
}

impl<T: Write + Send + 'static> Blocking<T> {
    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        src: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let buf = &mut ready!(self.poll_idle(cx))?.buf;
        buf.clear();
        for slice in src {
            buf.extend_from_slice(&slice[..slice.len().min(MAX_CHUNK - buf.len())]);
        }
        let taken = buf.len();
        if taken > 0 {
            self.start(|io, buf| io.write_all(buf));
            self.unflushed = true;
        }
        if self.job.as_ref().is_some_and(JoinHandle::may_be_refused) {
            ready!(unconstrained(|| self.poll_idle(cx).map_ok(drop)))?;
        }
        Poll::Ready(Ok(taken))
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_idle(cx))?;
        if std::mem::take(&mut self.unflushed) {
            self.start(|io, _| io.flush());
        }
        self.poll_idle(cx).map_ok(drop)
    }
}
