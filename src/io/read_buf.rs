//! The buffer that a read fills.

use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, io, ptr};

use super::AsyncRead;

/// Borrowed memory for [`AsyncRead`] to fill, which need not be initialized.
///
/// It tracks two prefixes: the *filled* bytes hold data, and the *initialized* bytes, which include them,
/// are safe to look at.
pub struct ReadBuf<'a> {
    // `filled <= initialized <= memory.len()`, and no byte below `initialized` is ever made uninitialized.
    memory: &'a mut [MaybeUninit<u8>],
    filled: usize,
    initialized: usize,
}

impl<'a> ReadBuf<'a> {
    /// An empty buffer over initialized memory.
    #[inline]
    pub fn new(buf: &'a mut [u8]) -> ReadBuf<'a> {
        let initialized = buf.len();
        // SAFETY: the layouts are the same, and by the invariant the owner gets initialized bytes back.
        let memory = unsafe { &mut *(ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) };
        ReadBuf { memory, filled: 0, initialized }
    }

    /// An empty buffer over memory that may be uninitialized.
    #[inline]
    pub fn uninit(buf: &'a mut [MaybeUninit<u8>]) -> ReadBuf<'a> {
        ReadBuf { memory: buf, filled: 0, initialized: 0 }
    }

    /// The size of the whole buffer.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.memory.len()
    }

    /// How many more bytes fit.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.capacity() - self.filled
    }

    /// The data read so far.
    #[inline]
    pub fn filled(&self) -> &[u8] {
        &self.initialized()[..self.filled]
    }

    /// The data read so far, to change in place.
    #[inline]
    pub fn filled_mut(&mut self) -> &mut [u8] {
        let filled = self.filled;
        &mut self.initialized_mut()[..filled]
    }

    /// The initialized prefix, filled or not.
    #[inline]
    pub fn initialized(&self) -> &[u8] {
        // SAFETY: by the invariant this prefix is in bounds and initialized.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.initialized) }
    }

    /// The initialized prefix, to change in place.
    #[inline]
    pub fn initialized_mut(&mut self) -> &mut [u8] {
        // SAFETY: by the invariant this prefix is in bounds and initialized.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_mut_ptr().cast(), self.initialized) }
    }

    /// An empty buffer over the next `n` unfilled bytes, or as many as there are. Filling it does not
    /// advance `self`.
    #[inline]
    pub fn take(&mut self, n: usize) -> ReadBuf<'_> {
        let n = n.min(self.remaining());
        let initialized = n.min(self.initialized - self.filled);
        ReadBuf { memory: &mut self.memory[self.filled..][..n], filled: 0, initialized }
    }

    /// All of the memory.
    ///
    /// # Safety
    ///
    /// The caller must not make an initialized byte uninitialized.
    #[inline]
    pub unsafe fn inner_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        self.memory
    }

    /// The memory after the filled bytes.
    ///
    /// # Safety
    ///
    /// The caller must not make an initialized byte uninitialized.
    #[inline]
    pub unsafe fn unfilled_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        &mut self.memory[self.filled..]
    }

    /// The memory after the filled bytes, zeroed wherever it was uninitialized.
    #[inline]
    pub fn initialize_unfilled(&mut self) -> &mut [u8] {
        self.initialize_unfilled_to(self.remaining())
    }

    /// The `n` bytes after the filled ones, zeroed wherever they were uninitialized.
    ///
    /// # Panics
    ///
    /// If `n` is more than [`remaining`](Self::remaining).
    #[inline]
    #[track_caller]
    pub fn initialize_unfilled_to(&mut self, n: usize) -> &mut [u8] {
        assert!(n <= self.remaining(), "n overflows remaining");
        let (start, end) = (self.filled, self.filled + n);
        if self.initialized < end {
            self.memory[self.initialized..end].fill(MaybeUninit::new(0));
            self.initialized = end;
        }
        &mut self.initialized_mut()[start..end]
    }

    /// Forgets the data. The memory stays initialized.
    #[inline]
    pub fn clear(&mut self) {
        self.filled = 0;
    }

    /// Counts `n` more bytes as filled.
    ///
    /// # Panics
    ///
    /// If they are not all initialized.
    #[inline]
    #[track_caller]
    pub fn advance(&mut self, n: usize) {
        self.set_filled(self.filled.checked_add(n).expect("filled overflow"));
    }

    /// Counts exactly the first `n` bytes as filled.
    ///
    /// # Panics
    ///
    /// If they are not all initialized.
    #[inline]
    #[track_caller]
    pub fn set_filled(&mut self, n: usize) {
        assert!(n <= self.initialized, "more bytes are said to be filled than are initialized");
        self.filled = n;
    }

    /// Records that the `n` bytes after the filled ones are initialized.
    ///
    /// # Safety
    ///
    /// Those bytes must exist and be initialized.
    #[inline]
    pub unsafe fn assume_init(&mut self, n: usize) {
        self.initialized = self.initialized.max(self.filled + n);
    }

    /// Appends `buf` to the data.
    ///
    /// # Panics
    ///
    /// If it does not fit.
    #[inline]
    #[track_caller]
    pub fn put_slice(&mut self, buf: &[u8]) {
        let (len, remaining) = (buf.len(), self.remaining());
        assert!(
            len <= remaining,
            "buf.len() must fit in remaining(); buf.len() = {len}, remaining() = {remaining}"
        );
        self.put_prefix(buf);
    }

    /// Appends as much of `bytes` as fits, and returns how much that was.
    #[inline]
    pub(crate) fn put_prefix(&mut self, bytes: &[u8]) -> usize {
        let unfilled = &mut self.memory[self.filled..];
        let n = bytes.len().min(unfilled.len());
        // SAFETY: both slices hold `n` bytes, and an exclusive borrow overlaps no other.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), unfilled.as_mut_ptr().cast(), n) };
        self.filled += n;
        self.initialized = self.initialized.max(self.filled);
        n
    }

    /// Reads once into this buffer, which must be empty. A count of `n` means that the first `n` bytes of
    /// the memory that it was made with are initialized: unsafe code may rely on that.
    ///
    /// # Panics
    ///
    /// If the reader replaces the buffer with another.
    #[inline]
    pub(crate) fn poll_from<R: AsyncRead + ?Sized>(
        &mut self,
        reader: Pin<&mut R>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        let memory = ptr::from_ref(self.memory);
        let poll = reader.poll_read(cx, self);
        assert!(ptr::eq(memory, self.memory), "`poll_read` replaced the `ReadBuf` that it was given");
        poll.map_ok(|()| self.filled)
    }
}

// SAFETY: `chunk_mut` is exactly the `remaining_mut` unfilled bytes, and `advance_mut` moves past them.
#[cfg(feature = "io-util")]
unsafe impl bytes::BufMut for ReadBuf<'_> {
    fn remaining_mut(&self) -> usize {
        self.remaining()
    }

    unsafe fn advance_mut(&mut self, cnt: usize) {
        assert!(cnt <= self.remaining(), "advanced past the end of a ReadBuf");
        // SAFETY: the bytes exist, and the caller has initialized them.
        unsafe { self.assume_init(cnt) };
        self.advance(cnt);
    }

    fn chunk_mut(&mut self) -> &mut bytes::buf::UninitSlice {
        let unfilled = &mut self.memory[self.filled..];
        // SAFETY: the memory stays borrowed from `self`, and an `UninitSlice` uninitializes nothing.
        unsafe { bytes::buf::UninitSlice::from_raw_parts_mut(unfilled.as_mut_ptr().cast(), unfilled.len()) }
    }
}

impl fmt::Debug for ReadBuf<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadBuf")
            .field("filled", &self.filled)
            .field("initialized", &self.initialized)
            .field("capacity", &self.capacity())
            .finish()
    }
}
