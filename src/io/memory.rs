//! Pipes in memory.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use gmp_executor::{WaitReason, poll_op};

use super::{AsyncRead, AsyncWrite, ReadBuf, ReadHalf, WriteHalf, split};

/// Two connected streams, like a pair of sockets. Each direction holds up to `max_buf_size` unread bytes.
///
/// ```
/// use gmp::Wait;
/// use gmp::io::{AsyncReadExt, AsyncWriteExt};
///
/// let (mut client, mut server) = gmp::io::duplex(64);
/// client.write_u32(7).wait()?;
/// assert_eq!(server.read_u32().wait()?, 7);
/// # std::io::Result::Ok(())
/// ```
///
/// # Panics
///
/// If `max_buf_size` is zero.
#[track_caller]
pub fn duplex(max_buf_size: usize) -> (DuplexStream, DuplexStream) {
    let pipes = Arc::new([Pipe::new(max_buf_size), Pipe::new(max_buf_size)]);
    (DuplexStream { pipes: pipes.clone(), side: 0 }, DuplexStream { pipes, side: 1 })
}

/// A [`SimplexStream`], [`split`](split()) into its two ends.
///
/// # Panics
///
/// If `max_buf_size` is zero.
#[deprecated(
    note = "dropping one end does not wake the other: use `duplex` or `tokio_util::io::simplex::new`"
)]
#[track_caller]
pub fn simplex(max_buf_size: usize) -> (ReadHalf<SimplexStream>, WriteHalf<SimplexStream>) {
    split(SimplexStream::new_unsplit(max_buf_size))
}

/// One of the streams from [`duplex`].
///
/// Once it is dropped, its peer reads what is left and then the end of the stream, and the peer's writes fail
/// with [`ErrorKind::BrokenPipe`].
#[derive(Debug)]
pub struct DuplexStream {
    pipes: Arc<[Pipe; 2]>,
    side: usize,
}

impl DuplexStream {
    fn incoming(&self) -> &Pipe {
        &self.pipes[self.side]
    }

    fn outgoing(&self) -> &Pipe {
        &self.pipes[1 - self.side]
    }
}

impl Drop for DuplexStream {
    fn drop(&mut self) {
        self.pipes.iter().for_each(Pipe::close);
    }
}

/// A pipe in memory that reads back what was written to it. Only a shutdown ends the stream.
#[derive(Debug)]
pub struct SimplexStream(Pipe);

impl SimplexStream {
    /// A pipe that holds up to `max_buf_size` unread bytes.
    ///
    /// # Panics
    ///
    /// If `max_buf_size` is zero.
    #[track_caller]
    pub fn new_unsplit(max_buf_size: usize) -> SimplexStream {
        SimplexStream(Pipe::new(max_buf_size))
    }

    fn pipe(&self) -> &Pipe {
        &self.0
    }
}

macro_rules! over_pipes {
    ($Type:ident, $incoming:ident, $outgoing:ident) => {
        impl AsyncRead for $Type {
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                self.$incoming().poll(cx, READER, |state| state.read(buf))
            }
        }

        impl AsyncWrite for $Type {
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.$outgoing().poll(cx, WRITER, |state| state.write(bufs))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.$outgoing().close();
                Poll::Ready(Ok(()))
            }
        }
    };
}

over_pipes!(DuplexStream, incoming, outgoing);
over_pipes!(SimplexStream, pipe, pipe);

/// Wakers are cloned, called and dropped only outside the lock, since they may use the pipe.
#[derive(Debug)]
struct Pipe(Mutex<State>);

#[derive(Debug)]
struct State {
    bytes: VecDeque<u8>,
    limit: usize,
    closed: bool,
    waiting: [Option<Waker>; 2],
}

const READER: usize = 0;
const WRITER: usize = 1;

impl Pipe {
    #[track_caller]
    fn new(limit: usize) -> Pipe {
        assert!(limit > 0, "`max_buf_size` must be greater than 0");
        Pipe(Mutex::new(State { bytes: VecDeque::new(), limit, closed: false, waiting: [None, None] }))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tries `transfer` for one end, and wakes the other if any bytes moved.
    fn poll<T>(
        &self,
        cx: &mut Context<'_>,
        end: usize,
        mut transfer: impl FnMut(&mut State) -> Poll<T>,
    ) -> Poll<T> {
        poll_op(cx, WaitReason::IoWait, |cx| {
            let mut waker = None;
            loop {
                let mut state = self.lock();
                let before = state.bytes.len();
                if let Poll::Ready(output) = transfer(&mut state) {
                    let peer = if state.bytes.len() == before { None } else { state.waiting[1 - end].take() };
                    drop(state);
                    peer.into_iter().for_each(Waker::wake);
                    return Poll::Ready(output);
                }
                if waker.is_some() {
                    mem::swap(&mut state.waiting[end], &mut waker);
                    return Poll::Pending;
                }
                if state.waiting[end].as_ref().is_some_and(|known| known.will_wake(cx.waker())) {
                    return Poll::Pending;
                }
                drop(state);
                waker = Some(cx.waker().clone());
            }
        })
    }

    fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        let waiting = mem::take(&mut state.waiting);
        drop(state);
        waiting.into_iter().flatten().for_each(Waker::wake);
    }
}

impl State {
    fn read(&mut self, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.bytes.is_empty() && !self.closed && buf.remaining() > 0 {
            return Poll::Pending;
        }
        let (front, back) = self.bytes.as_slices();
        let n = buf.put_prefix(front) + buf.put_prefix(back);
        self.bytes.drain(..n);
        Poll::Ready(Ok(()))
    }

    fn write(&mut self, bufs: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        if self.closed {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let before = self.bytes.len();
        if before == self.limit && bufs.iter().any(|buf| !buf.is_empty()) {
            return Poll::Pending;
        }
        for buf in bufs {
            self.bytes.extend(&buf[..buf.len().min(self.limit - self.bytes.len())]);
        }
        Poll::Ready(Ok(self.bytes.len() - before))
    }
}
