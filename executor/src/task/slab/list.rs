//! The free list.

use crate::task::Header;
use std::ptr::NonNull;

/// Vacant slots of one class, linked through their `joiner` fields.
#[derive(Clone, Copy, Default)]
pub(super) struct List {
    head: Option<NonNull<Header>>,
    pub(super) len: usize,
}

impl List {
    fn link(slot: NonNull<Header>) -> *mut Option<NonNull<Header>> {
        slot.as_ptr().wrapping_byte_add(std::mem::offset_of!(Header, joiner)).cast()
    }

    /// # Safety
    /// The slot is vacant and in no list.
    #[inline]
    pub(super) unsafe fn push(&mut self, slot: NonNull<Header>) {
        // SAFETY: the caller gives us the slot.
        unsafe { List::link(slot).write(self.head) };
        *self = List { head: Some(slot), len: self.len + 1 };
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<NonNull<Header>> {
        let slot = self.head?;
        // SAFETY: `push` wrote the link.
        *self = List { head: unsafe { List::link(slot).read() }, len: self.len - 1 };
        Some(slot)
    }

    /// Moves the first slot to `other`, if there is one.
    pub(super) fn move_one(&mut self, other: &mut List) {
        if let Some(slot) = self.pop() {
            // SAFETY: the slot has just left its list.
            unsafe { other.push(slot) };
        }
    }

    pub(super) fn first(&self) -> Option<NonNull<Header>> {
        self.head
    }
}
