//! Calls on sockets that std does not offer in the form needed, above all reads into uninitialised memory.

use std::ffi::c_int;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;

use gmp_sys::socket::{AsSocket, NO_SIGNAL, PEEK, is_in_progress};
use socket2::{SockAddr, SockRef, Socket};

use crate::io::ReadBuf;

/// The most buffers that Linux and the BSDs take in one call.
const IOV_MAX: usize = 1024;

/// Memory for the kernel to fill.
pub(super) trait Dest {
    /// # Safety
    ///
    /// The caller must write only initialised bytes to the result.
    unsafe fn spare(&mut self) -> &mut [MaybeUninit<u8>];

    /// # Safety
    ///
    /// The first `n` bytes of the last [`spare`](Self::spare) must have been written.
    unsafe fn filled(&mut self, n: usize);
}

impl Dest for [u8] {
    unsafe fn spare(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the layouts are the same, and the caller keeps the bytes initialised.
        unsafe { &mut *(self as *mut [u8] as *mut [MaybeUninit<u8>]) }
    }

    unsafe fn filled(&mut self, _: usize) {}
}

impl Dest for ReadBuf<'_> {
    unsafe fn spare(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the caller keeps the bytes initialised.
        unsafe { self.unfilled_mut() }
    }

    unsafe fn filled(&mut self, n: usize) {
        // SAFETY: the caller has written them.
        unsafe { self.assume_init(n) };
        self.advance(n);
    }
}

/// The end of a [`bytes::BufMut`].
#[cfg(feature = "io-util")]
pub(super) struct Append<'a, B>(pub(super) &'a mut B);

#[cfg(feature = "io-util")]
impl<B: bytes::BufMut> Dest for Append<'_, B> {
    unsafe fn spare(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the caller writes only initialised bytes.
        unsafe { self.0.chunk_mut().as_uninit_slice_mut() }
    }

    unsafe fn filled(&mut self, n: usize) {
        // SAFETY: the caller has written them.
        unsafe { self.0.advance_mut(n) }
    }
}

/// Whether a receive takes what it returns.
#[derive(Clone, Copy)]
pub(super) enum Recv {
    Take = 0,
    Peek = PEEK as isize,
}

pub(super) fn recv(socket: &impl AsSocket, dest: &mut (impl Dest + ?Sized), mode: Recv) -> io::Result<usize> {
    // SAFETY: without MSG_TRUNC, the kernel initialises as many bytes as it reports.
    unsafe {
        let n = SockRef::from(socket).recv_with_flags(dest.spare(), mode as c_int)?;
        dest.filled(n);
        Ok(n)
    }
}

pub(super) fn recv_from(
    socket: &impl AsSocket,
    dest: &mut (impl Dest + ?Sized),
    mode: Recv,
) -> io::Result<(usize, SockAddr)> {
    // SAFETY: without MSG_TRUNC, the kernel initialises as many bytes as it reports.
    unsafe {
        let (n, sender) = SockRef::from(socket).recv_from_with_flags(dest.spare(), mode as c_int)?;
        dest.filled(n);
        Ok((n, sender))
    }
}

#[cfg(unix)]
pub(super) fn read(fd: &std::fs::File, dest: &mut (impl Dest + ?Sized)) -> io::Result<usize> {
    // SAFETY: the kernel initialises as many bytes as it reports.
    unsafe {
        let n = gmp_sys::file::read(fd, dest.spare())?;
        dest.filled(n);
        Ok(n)
    }
}

/// Writes to a stream socket. A peer that has gone is an error, never a SIGPIPE.
pub(super) fn send(socket: &impl AsSocket, buf: &[u8]) -> io::Result<usize> {
    SockRef::from(socket).send_with_flags(buf, NO_SIGNAL)
}

pub(super) fn send_vectored(socket: &impl AsSocket, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    match sendable(bufs) {
        [] => Ok(0),
        [buf] => send(socket, buf),
        bufs => SockRef::from(socket).send_vectored_with_flags(bufs, NO_SIGNAL),
    }
}

/// As many of `bufs` as [`send_vectored`] offers to the kernel.
pub(super) fn sendable<'a, 'b>(bufs: &'a [IoSlice<'b>]) -> &'a [IoSlice<'b>] {
    &bufs[..bufs.len().min(IOV_MAX)]
}

/// Starts to connect. The socket turns writable when that has succeeded or failed.
pub(super) fn start_connect(socket: &Socket, addr: &SockAddr) -> io::Result<()> {
    match socket.connect(addr) {
        Err(error) if is_in_progress(&error) => Ok(()),
        result => result,
    }
}

/// Listens. The kernel lowers a `backlog` that is above its limit.
pub(super) fn listen(socket: &Socket, backlog: u32) -> io::Result<()> {
    socket.listen(backlog.try_into().unwrap_or(c_int::MAX))
}
