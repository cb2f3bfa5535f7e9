//! Anonymous pipes and FIFOs.
//!
//! ```
//! use gmp::io::{AsyncReadExt, AsyncWriteExt};
//!
//! # #[gmp::main] async fn main() -> std::io::Result<()> {
//! let (mut tx, mut rx) = gmp::net::unix::pipe::pipe()?;
//! tx.write_u8(7).await?;
//! assert_eq!(rx.read_u8().await?, 7);
//! # Ok(()) }
//! ```

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll};

use gmp_sys::file::{access_mode, set_nonblocking};

use crate::io::evented::{Caller, Evented};
use crate::io::raw::impl_raw;
use crate::io::unix::Fd;
use crate::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
use crate::net::socket::readiness;
use crate::net::transfer;

/// A new anonymous pipe. To give one end to a child process, use its `into_blocking_fd`.
#[track_caller]
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (tx, rx) = mio::unix::pipe::new()?;
    let tx = Sender::from_owned_fd_unchecked(tx.into())?;
    tx.evented()?.watch().assume(Ready::WRITABLE);
    Ok((tx, Receiver::from_owned_fd_unchecked(rx.into())?))
}

/// Opens one end of a FIFO, without waiting for the other.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read_write: bool,
    unchecked: bool,
}

impl OpenOptions {
    /// Options with everything off.
    pub fn new() -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens the FIFO in both directions. A sender can then be opened before any reader, and a receiver does
    /// not see the end of the input when the last writer leaves.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn read_write(&mut self, value: bool) -> &mut Self {
        self.read_write = value;
        self
    }

    /// Skips the check that the file is a FIFO.
    pub fn unchecked(&mut self, value: bool) -> &mut Self {
        self.unchecked = value;
        self
    }

    /// Opens the reading end.
    #[track_caller]
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        Receiver::from_file_unchecked(
            self.open(File::options().read(true).write(self.read_write), path.as_ref())?,
        )
    }

    /// Opens the writing end. Fails with `ENXIO` if there is no reader.
    #[track_caller]
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        Sender::from_file_unchecked(
            self.open(File::options().write(true).read(self.read_write), path.as_ref())?,
        )
    }

    fn open(&self, access: &mut std::fs::OpenOptions, path: &Path) -> io::Result<File> {
        let file = access.custom_flags(libc::O_NONBLOCK).open(path)?;
        if !self.unchecked {
            require_pipe(&file)?;
        }
        Ok(file)
    }
}

/// The conversions of one end of a pipe, which needs the access mode `$mode` or `O_RDWR`.
macro_rules! conversions {
    ($mode:ident) => {
        /// Takes over `file` and makes it non-blocking. Fails unless it is this end of a pipe.
        #[track_caller]
        pub fn from_file(file: File) -> io::Result<Self> {
            require_pipe(&file)?;
            if ![libc::$mode, libc::O_RDWR].contains(&access_mode(&file)?) {
                let message = concat!("not in ", stringify!($mode), " or O_RDWR access mode");
                return Err(io::Error::new(ErrorKind::InvalidInput, message));
            }
            set_nonblocking(&file, true)?;
            Self::from_file_unchecked(file)
        }

        /// [`from_file`](Self::from_file) for a bare descriptor.
        #[track_caller]
        pub fn from_owned_fd(owned_fd: OwnedFd) -> io::Result<Self> {
            Self::from_file(owned_fd.into())
        }

        /// [`from_file_unchecked`](Self::from_file_unchecked) for a bare descriptor.
        #[track_caller]
        pub fn from_owned_fd_unchecked(owned_fd: OwnedFd) -> io::Result<Self> {
            Self::from_file_unchecked(owned_fd.into())
        }

        /// Gives up the descriptor in blocking mode, which is what other programs expect.
        pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
            let fd = self.into_nonblocking_fd()?;
            set_nonblocking(&fd, false)?;
            Ok(fd)
        }
    };
}

/// The writing end of a pipe.
///
/// Shutting it down closes the descriptor, so that the reader sees the end of the input. After that its
/// methods fail with `BrokenPipe`, and asking for the descriptor panics.
#[derive(Debug)]
pub struct Sender {
    io: Option<Evented<Fd<File>>>,
}

impl Sender {
    conversions!(O_WRONLY);

    /// Takes over `file`, trusting that it is a non-blocking pipe that can be written.
    #[track_caller]
    pub fn from_file_unchecked(file: File) -> io::Result<Sender> {
        Ok(Sender { io: Some(Evented::new(Fd(file), Interest::WRITABLE)?) })
    }

    /// Gives up the descriptor, still non-blocking.
    pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
        Ok(self.io.ok_or_else(shut_down)?.into_inner()?.0.into())
    }

    fn evented(&self) -> io::Result<&Evented<Fd<File>>> {
        self.io.as_ref().ok_or_else(shut_down)
    }

    /// Waits until any part of `interest` may be possible, and says which. Safe to cancel.
    pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        let watch = self.evented()?.watch();
        Ok(watch.ready(interest).await?.ready)
    }

    /// [`ready`](Self::ready) for writing.
    pub async fn writable(&self) -> io::Result<()> {
        self.ready(Interest::WRITABLE).await.map(drop)
    }

    /// The polling form of [`writable`](Self::writable).
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.evented()?.watch().poll_ready(cx, Interest::WRITABLE).map_ok(drop)
    }

    /// Writes as much as there is room for, or fails with `WouldBlock`. Up to `PIPE_BUF` bytes are written
    /// whole or not at all.
    #[inline]
    pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
        self.evented()?.try_io(Interest::WRITABLE, |Fd(file)| (&*file).write(buf))
    }

    /// Like [`try_write`](Self::try_write), taking from `buf`'s slices in order.
    #[inline]
    pub fn try_write_vectored(&self, buf: &[IoSlice<'_>]) -> io::Result<usize> {
        self.evented()?.try_io(Interest::WRITABLE, |Fd(file)| (&*file).write_vectored(buf))
    }

    /// Calls `f`, a write of your own, if the pipe may have room. Its `WouldBlock` clears the readiness.
    pub fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.evented()?.watch().try_io(Interest::WRITABLE, Caller::User, f)
    }
}

impl AsyncWrite for Sender {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.evented()?.poll_io(cx, Interest::WRITABLE, |Fd(file)| (&*file).write(buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.evented()?.poll_io(cx, Interest::WRITABLE, |Fd(file)| (&*file).write_vectored(bufs))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io = None;
        Poll::Ready(Ok(()))
    }
}

impl_raw!(handle: borrow Sender, |this| &this.io.as_ref().expect(SHUT_DOWN).get_ref().0);

/// The reading end of a pipe. It reads the end of the input whenever no writer has the pipe open.
#[derive(Debug)]
pub struct Receiver {
    io: Evented<Fd<File>>,
}

impl Receiver {
    conversions!(O_RDONLY);

    /// Takes over `file`, trusting that it is a non-blocking pipe that can be read.
    #[track_caller]
    pub fn from_file_unchecked(file: File) -> io::Result<Receiver> {
        Ok(Receiver { io: Evented::new(Fd(file), Interest::READABLE)? })
    }

    /// Gives up the descriptor, still non-blocking.
    pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
        Ok(self.io.into_inner()?.0.into())
    }

    fn evented(&self) -> &Evented<Fd<File>> {
        &self.io
    }

    readiness!(ready, readable);

    /// The polling form of [`readable`](Self::readable).
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io.watch().poll_ready(cx, Interest::READABLE).map_ok(drop)
    }

    /// Reads what has arrived, or fails with `WouldBlock`. Zero means the end of the input, unless `buf` is
    /// empty.
    #[inline]
    pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.io.try_io(Interest::READABLE, |Fd(file)| transfer::read(file, buf))
    }

    /// Like [`try_read`](Self::try_read), filling `bufs` in order.
    #[inline]
    pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.io.try_io(Interest::READABLE, |Fd(file)| (&*file).read_vectored(bufs))
    }

    /// Like [`try_read`](Self::try_read), appending to `buf`.
    #[cfg(feature = "io-util")]
    pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        self.io.try_io(Interest::READABLE, |Fd(file)| transfer::read(file, &mut transfer::Append(buf)))
    }

    /// Calls `f`, a read of your own, if the pipe may have data. Its `WouldBlock` clears the readiness.
    pub fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
        self.io.watch().try_io(Interest::READABLE, Caller::User, f)
    }
}

impl AsyncRead for Receiver {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        // A short read proves nothing: a pipe in packet mode gives one packet at a time.
        self.io.poll_io(cx, Interest::READABLE, |Fd(file)| transfer::read(file, buf)).map_ok(drop)
    }
}

impl_raw!(handle: borrow Receiver, |this| &this.io.get_ref().0);

const SHUT_DOWN: &str = "pipe sender has been shut down";

fn shut_down() -> io::Error {
    io::Error::new(ErrorKind::BrokenPipe, SHUT_DOWN)
}

fn require_pipe(file: &File) -> io::Result<()> {
    let is_pipe = file.metadata()?.file_type().is_fifo();
    if is_pipe { Ok(()) } else { Err(io::Error::new(ErrorKind::InvalidInput, "not a pipe")) }
}
