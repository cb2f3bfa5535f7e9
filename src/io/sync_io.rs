//! `std::io` for goroutines.

use std::future::poll_fn;
use std::io::{self, BufRead, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::traits::{poll_lend_buf, poll_seek};
use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use crate::Wait;
use crate::context::{self, ambient::Ambient, ambient::or_fail};
use crate::time::{Duration, Instant, timeout_at};
use gmp_executor::WaitReason;

/// Gives an async stream the traits of [`std::io`]. Each call [waits](Wait::wait), so it parks a goroutine.
///
/// ```
/// use gmp::Wait;
/// use gmp::io::SyncIo;
/// use gmp::net::{TcpListener, TcpStream};
/// use std::io::{ErrorKind, Read, Write};
/// use std::time::Duration;
///
/// #[gmp::main]
/// fn main() -> std::io::Result<()> {
///     let listener = TcpListener::bind("127.0.0.1:0").wait()?;
///     let mut client = SyncIo::new(TcpStream::connect(listener.local_addr()?).wait()?);
///     let mut server = SyncIo::new(listener.accept().wait()?.0);
///     let mut word = [0; 4];
///
///     server.set_read_timeout(Duration::from_millis(1));
///     assert_eq!(server.read(&mut word).unwrap_err().kind(), ErrorKind::TimedOut);
///
///     server.set_read_timeout(None);
///     client.write_all(b"ping")?;
///     server.read_exact(&mut word)
/// }
/// ```
///
/// # Deadlines and timeouts
///
/// A *deadline* is a time, as on Go's `net.Conn`: once it has passed, every call fails, even one that would
/// not have to wait. A *timeout* bounds each single `read`, `write` or `flush`, as on a `std` socket, so a
/// peer that trickles bytes can stretch a `read_exact` or a `write_all` beyond it. If both are set, the earlier
/// applies, and `None` removes either. Neither applies to a seek.
///
/// The error is [`ErrorKind::TimedOut`]. The single call that failed has moved no bytes, and the stream remains
/// usable. With a limit set, calls need a timer, and so panic outside a runtime.
///
/// # Interruption
///
/// Every call fails once a context has ended that it is made [within](crate::context::Context::within), or that was
/// given to [`set_context`](Self::set_context). So it does once another goroutine has used its [`closer`](Self::closer).
#[derive(Debug)]
pub struct SyncIo<T> {
    inner: T,
    read: Limit,
    write: Limit,
}

impl<T> SyncIo<T> {
    /// Wraps `inner`, with no deadline or timeout. Pin a stream that is `!Unpin` first.
    pub fn new(inner: T) -> Self {
        SyncIo { inner, read: Limit::default(), write: Limit::default() }
    }

    /// Makes reads and writes fail from the end of `context` on, with its [`Error`](crate::context::Error).
    pub fn set_context(&mut self, context: impl Into<Option<context::Context>>) {
        self.read.context = context.into();
        self.write.context = self.read.context.clone();
    }

    /// A handle by which another goroutine can close this, even during a read or a write.
    pub fn closer(&mut self) -> Closer {
        let closer = self.read.closer.get_or_insert_with(|| Closer(context::Context::new()));
        self.write.closer.insert(closer.clone()).clone()
    }

    /// Sets both the read and the write deadline.
    pub fn set_deadline(&mut self, deadline: impl Into<Option<Instant>>) {
        self.read.deadline = deadline.into();
        self.write.deadline = self.read.deadline;
    }

    /// Sets the time from which reads fail.
    pub fn set_read_deadline(&mut self, deadline: impl Into<Option<Instant>>) {
        self.read.deadline = deadline.into();
    }

    /// Sets the time from which writes, flushes and shutdowns fail.
    pub fn set_write_deadline(&mut self, deadline: impl Into<Option<Instant>>) {
        self.write.deadline = deadline.into();
    }

    /// Sets how long one read may wait.
    pub fn set_read_timeout(&mut self, timeout: impl Into<Option<Duration>>) {
        self.read.timeout = timeout.into();
    }

    /// Sets how long one write, flush or shutdown may wait.
    pub fn set_write_timeout(&mut self, timeout: impl Into<Option<Duration>>) {
        self.write.timeout = timeout.into();
    }

    /// The wrapped stream.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The wrapped stream. No deadline or timeout applies to what is done to it directly.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Gives the wrapped stream back.
    pub fn into_inner(self) -> T {
        self.inner
    }
}

impl<T: AsyncWrite + Unpin> SyncIo<T> {
    /// Flushes, then tells the other end that no more will be written: Go's `CloseWrite`.
    pub fn shutdown(&mut self) -> io::Result<()> {
        self.write.wait(|cx| Pin::new(&mut self.inner).poll_shutdown(cx))
    }
}

impl<T: AsyncRead + Unpin> Read for SyncIo<T> {
    #[inline]
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        if buf.is_empty() {
            return Ok(0);
        }
        self.read.wait(|cx| ReadBuf::new(buf).poll_from(Pin::new(&mut self.inner), cx))
    }
}

impl<T: AsyncBufRead + Unpin> BufRead for SyncIo<T> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let mut reader = Some(&mut self.inner);
        self.read.wait(|cx| poll_lend_buf(&mut reader, cx))
    }

    fn consume(&mut self, amt: usize) {
        Pin::new(&mut self.inner).consume(amt);
    }
}

impl<T: AsyncWrite + Unpin> Write for SyncIo<T> {
    #[inline]
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.write.wait(|cx| Pin::new(&mut self.inner).poll_write(cx, buf))
    }

    fn write_vectored(&mut self, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        self.write.wait(|cx| Pin::new(&mut self.inner).poll_write_vectored(cx, bufs))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write.wait(|cx| Pin::new(&mut self.inner).poll_flush(cx))
    }
}

impl<T: AsyncSeek + Unpin> Seek for SyncIo<T> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let mut target = Some(position);
        poll_fn(|cx| poll_seek(Pin::new(&mut self.inner), cx, &mut target)).wait()
    }
}

/// Closes a [`SyncIo`] or a listener that another goroutine has.
#[derive(Clone, Debug)]
pub struct Closer(pub(crate) context::Context);

impl Closer {
    /// Makes its present call and all later ones fail with [`ErrorKind::NotConnected`]. The descriptor is closed when its
    /// owner drops it.
    pub fn close(&self) {
        self.0.cancel();
    }

    pub(crate) async fn run<R>(&self, call: impl Future<Output = io::Result<R>>) -> io::Result<R> {
        self.0.run(call).await.unwrap_or_else(|why| match self.0.has_ended() {
            true => Err(io::Error::new(ErrorKind::NotConnected, "use of a closed connection")),
            false => Err(why.into()),
        })
    }
}

/// What ends calls in one direction.
#[derive(Debug, Default)]
struct Limit {
    deadline: Option<Instant>,
    timeout: Option<Duration>,
    context: Option<context::Context>,
    closer: Option<Closer>,
}

impl Limit {
    #[inline]
    fn wait<R>(&self, mut poll: impl FnMut(&mut Context<'_>) -> Poll<io::Result<R>>) -> io::Result<R> {
        if let Some(why) = Ambient::with(|ambient| ambient.is_present().then(|| ambient.refusal())?) {
            return Err(why.into());
        }
        let call = poll_fn(|cx| or_fail(poll(cx), cx, WaitReason::IoWait, |why| Err(why.into())));
        match self {
            Limit { deadline: None, timeout: None, context: None, closer: None } => call.wait(),
            _ => self.wait_limited(call),
        }
    }

    #[inline(never)]
    fn wait_limited<R>(&self, call: impl Future<Output = io::Result<R>>) -> io::Result<R> {
        let call = async {
            match &self.context {
                Some(context) => context.run(call).await?,
                None => call.await,
            }
        };
        let call = async {
            match &self.closer {
                Some(closer) => closer.run(call).await,
                None => call.await,
            }
        };
        let now = Instant::now();
        let timeout = self.timeout.and_then(|timeout| now.checked_add(timeout));
        match self.deadline.into_iter().chain(timeout).min() {
            None => call.wait(),
            Some(_) if self.deadline.is_some_and(|deadline| deadline <= now) => {
                Err(ErrorKind::TimedOut.into())
            }
            Some(end) => timeout_at(end, call).wait()?,
        }
    }
}
