//! The handle to a stack, and the layout of its slot.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::{fmt, io};

use gmp_sys::stack::memory;

use crate::arch::{self, Frame};
use crate::tls::{self, Blocks};
use crate::{Context, Label, StackSpec, backtrace, pool};

/// The last bytes of a slot. They are written anew whenever the slot leaves the pool.
pub(crate) struct Header {
    pub(crate) spec: StackSpec,
    pub(crate) label: Option<Label>,
    /// The address of whatever runs on it, for a debugger.
    pub(crate) owner: usize,
    /// The index of its class in the pool.
    pub(crate) class: usize,
    base: NonNull<u8>,
    /// Null without a block.
    thread_pointer: *mut u8,
}

/// A slot, by its lowest address. Whoever holds the value owns the memory.
pub(crate) struct Slot(pub(crate) NonNull<u8>);

// SAFETY: memory that no code is running on belongs to no thread.
unsafe impl Send for Slot {}

/// Where things lie in the slots of one class, in bytes from the bottom.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) stride: usize,
    pub(crate) guard: usize,
    base: usize,
    block: Option<(&'static Blocks, usize)>,
}

impl Layout {
    pub(crate) fn new(class: StackSpec) -> io::Result<Layout> {
        let unsupported = |why: &str| io::Error::new(io::ErrorKind::Unsupported, why);
        if !crate::can_switch() {
            return Err(unsupported("stacks cannot be switched while the processor's shadow stack is on"));
        }
        let blocks = class.own_thread_locals.then(tls::blocks).transpose().map_err(unsupported)?;
        let header = size_of::<Header>().next_multiple_of(16);
        let (thread_pointer, base) = blocks.map_or((0, header), |blocks| blocks.place_below(header));
        let guard = memory::guard_size();
        let stride = guard + (class.size + base).next_multiple_of(memory::page_size());
        let block = blocks.map(|blocks| (blocks, stride - thread_pointer));
        Ok(Layout { stride, guard, base: stride - base, block })
    }

    /// The pages at the top that every use of a slot touches, in bytes.
    pub(crate) fn hot(&self) -> usize {
        (self.stride - self.base + 1).next_multiple_of(memory::page_size())
    }

    /// Gives a slot that has never been used its block.
    pub(crate) fn build(&self, slot: &Slot) {
        if let Some((blocks, offset)) = self.block {
            let start = slot.0.as_ptr();
            // SAFETY: `place_below` made room for the block, the slot is ours, and it is never unmapped.
            unsafe { blocks.build(start.add(offset), start.add(self.guard), self.stride - self.guard) };
        }
    }

    /// Does for a new or retired slot what starting does for a thread.
    pub(crate) fn start(&self, slot: &Slot) -> io::Result<()> {
        // SAFETY: the block is built, is not started, and is ours.
        self.block.map_or(Ok(()), |(blocks, offset)| unsafe { blocks.start(slot.0.as_ptr().add(offset)) })
    }

    /// Does for a pooled slot what exit does for a thread, and gives its pages back.
    pub(crate) fn retire(&self, slot: &Slot) {
        let mut end = self.stride;
        // SAFETY: the block is started and is ours. No frame is live, and the header is written anew.
        unsafe {
            if let Some((blocks, offset)) = self.block {
                let kept = blocks.retire(slot.0.as_ptr().add(offset)).addr() - slot.0.addr().get();
                end = kept - kept % memory::page_size();
            }
            memory::discard(slot.0.add(self.guard), end - self.guard);
        }
    }

    /// Turns a started slot into a stack.
    pub(crate) fn open(&self, slot: Slot, spec: StackSpec, class: usize) -> Stack {
        // SAFETY: all offsets lie within the slot, which is ours.
        unsafe {
            let header = slot.0.add(self.stride).cast::<Header>().sub(1);
            let thread_pointer =
                self.block.map_or(ptr::null_mut(), |(_, offset)| slot.0.as_ptr().add(offset));
            header.write(Header {
                spec,
                label: None,
                owner: 0,
                class,
                base: slot.0.add(self.base),
                thread_pointer,
            });
            Stack(header)
        }
    }

    /// The slot of a stack of this class.
    pub(crate) fn close(&self, stack: &mut Stack) -> Slot {
        // SAFETY: undoes `open`.
        Slot(unsafe { stack.0.add(1).cast::<u8>().sub(self.stride) })
    }
}

/// A guarded stack, with or without thread-locals of its own.
///
/// Dropping it returns it to a process-wide pool, without unwinding. A stack that has live frames must be
/// [abandoned](Stack::abandon) instead.
pub struct Stack(NonNull<Header>);

// SAFETY: the handle owns the slot. A block's thread-local values, `Send` or not, move only as a whole,
// together with the thread identity that they belong to.
unsafe impl Send for Stack {}

impl Stack {
    /// Takes a stack from the pool, or makes one. An error names the limit that was reached.
    pub fn new(spec: StackSpec) -> io::Result<Stack> {
        pool::take(spec)
    }

    pub(crate) fn class(&self) -> usize {
        // SAFETY: the header lives as long as the handle.
        unsafe { (*self.0.as_ptr()).class }
    }

    /// What was asked of [`Stack::new`].
    #[inline]
    pub fn spec(&self) -> StackSpec {
        // SAFETY: the header lives as long as the handle.
        unsafe { (*self.0.as_ptr()).spec }
    }

    /// Says whom to name if the stack overflows.
    ///
    /// # Safety
    /// The name stays valid whenever code runs on the stack, until the label is replaced.
    #[inline]
    pub unsafe fn set_label(&self, label: Label) {
        // SAFETY: the handle is not `Sync`, and no reference to the header is ever held.
        unsafe { (*self.0.as_ptr()).label = Some(label) };
    }

    /// Tells a debugger the address of whatever runs on it.
    #[inline]
    pub fn set_owner(&self, owner: usize) {
        // SAFETY: as in `set_label`.
        unsafe { (*self.0.as_ptr()).owner = owner };
    }

    /// Returns a context at the stack's base. The first [`switch`](crate::switch) to it calls
    /// `entry(message)`, which leaves by a last switch that is never resumed.
    #[inline]
    pub fn prepare(&mut self, entry: unsafe extern "C" fn(message: *mut ()) -> !) -> Context {
        let first = Frame { resume: arch::STACK_BASE as usize, reserved: entry as usize, frame_pointer: 0 };
        // SAFETY: the frame lies just below the base, in memory that the handle owns.
        unsafe {
            let header = self.0.as_ptr();
            let frame = (*header).base.as_ptr().sub(arch::FRAME_SIZE).cast::<Frame>();
            frame.write(first);
            Context { frame, thread_pointer: (*header).thread_pointer }
        }
    }

    /// Gives up a stack that has live frames. It is counted, and never reused or unmapped, so whatever
    /// borrows from those frames stays valid.
    pub fn abandon(self) {
        let _ = ManuallyDrop::new(self);
        pool::count_abandoned();
    }

    /// The return addresses of a suspended stack, innermost first, and at most 1,024. One that has not
    /// started has none.
    ///
    /// This reads unwind tables: it needs no frame pointers, and neither writes to the stack nor runs its code.
    ///
    /// # Safety
    /// `parked` is this stack's latest context, and nobody resumes it during the call.
    pub unsafe fn backtrace(&self, parked: &Context) -> Vec<usize> {
        // SAFETY: the caller's.
        unsafe { backtrace::return_addresses(parked.frame) }
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        // SAFETY: the header lives as long as the handle.
        unsafe { (*self.0.as_ptr()).label = None };
        pool::give_back(self);
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stack").field(&self.spec()).finish()
    }
}
