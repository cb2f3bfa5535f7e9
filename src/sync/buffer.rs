//! When a channel's buffer gives its memory back.

use std::collections::VecDeque;

/// An emptied buffer is kept if it is within either of these, so that steady traffic allocates nothing.
const KEEP_BYTES: usize = 32 << 10;
const KEEP_SLOTS: usize = 32;

/// Frees `buffer` if it is empty, and a burst has left it large.
#[inline]
pub(super) fn trim<T>(buffer: &mut VecDeque<T>) {
    let keep = KEEP_BYTES.checked_div(size_of::<T>()).map_or(usize::MAX, |slots| slots.max(KEEP_SLOTS));
    if buffer.capacity() > keep && buffer.is_empty() {
        *buffer = VecDeque::new();
    }
}
