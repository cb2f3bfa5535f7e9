//! A channel's buffer, which gives back the memory that a burst took.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};

/// An emptied buffer is kept if it is within either of these, so that steady traffic allocates nothing.
const KEEP_BYTES: usize = 1 << 10;
const KEEP_SLOTS: usize = 32;
/// Above this, a buffer grows only by doubling, and shrinks even before it is empty.
const LARGE_BYTES: usize = 64 << 10;

/// A queue of values. Add to it with [`push`](Self::push), and call [`trim`](Self::trim) after taking any.
pub(crate) struct Buffer<T> {
    values: VecDeque<T>,
    /// The capacity that the last burst needed. The next gets it in one step.
    burst: usize,
}

impl<T> Buffer<T> {
    const KEEP: usize = Self::slots_in(KEEP_BYTES);
    const LARGE: usize = Self::slots_in(LARGE_BYTES);

    const fn slots_in(bytes: usize) -> usize {
        match bytes.checked_div(size_of::<T>()) {
            Some(slots) if slots < KEEP_SLOTS => KEEP_SLOTS,
            Some(slots) => slots,
            None => usize::MAX,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, value: T) {
        if self.values.len() == self.values.capacity() {
            self.grow();
        }
        self.values.push_back(value);
    }

    #[cold]
    fn grow(&mut self) {
        let len = self.values.len();
        let wanted = if len < Self::KEEP { self.burst.min(Self::KEEP) } else { self.burst };
        self.values.reserve(wanted.saturating_sub(len).max(1));
    }

    /// Gives memory back, if a burst has left the buffer large and is over.
    #[inline]
    pub(crate) fn trim(&mut self) {
        let (len, capacity) = (self.values.len(), self.values.capacity());
        if capacity > Self::KEEP && (len == 0 || (capacity > Self::LARGE && len < capacity / 32)) {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.burst = self.values.capacity().min(Self::LARGE);
        let len = self.values.len();
        self.values.shrink_to(if len == 0 { 0 } else { Self::LARGE.max(2 * len) });
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Buffer { values: VecDeque::new(), burst: 0 }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = VecDeque<T>;

    #[inline]
    fn deref(&self) -> &VecDeque<T> {
        &self.values
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut VecDeque<T> {
        &mut self.values
    }
}
