//! What is asked of a stack, and what is said of it.

use std::io;
use std::panic::Location;
use std::ptr::NonNull;

/// Room enough for a signal handler, or for a panic's message.
const MIN_SIZE: usize = 32 << 10;
const MAX_SIZE: u64 = 64 << 30;

/// The kind of stack to make.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct StackSpec {
    /// The least room for frames, in bytes: at most 64 GiB, and rounded up to 32 KiB or more.
    pub size: usize,
    /// Whether it carries a thread-local block. That needs [`thread_local_blocks`](crate::thread_local_blocks).
    pub own_thread_locals: bool,
}

impl StackSpec {
    /// Rounds the size up to one of eight steps for each doubling, so that classes are few.
    pub fn class(self) -> io::Result<StackSpec> {
        let (size, limit) = (self.size.max(MIN_SIZE), MAX_SIZE.min(isize::MAX as u64 + 1));
        if size as u64 > limit {
            let message = format!("a stack_size of {size} bytes is over the limit of {} GiB", limit >> 30);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(StackSpec { size: size.next_multiple_of(1 << (size.ilog2() - 3)), ..self })
    }
}

/// Who runs on a stack, for the message that reports its overflow.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    /// The goroutine's id.
    pub id: u64,
    /// Its name, if it has one.
    pub name: Option<NonNull<str>>,
    /// Where it was spawned.
    pub site: &'static Location<'static>,
}
