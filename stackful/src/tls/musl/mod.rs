//! Thread-local blocks that a static musl takes for threads.
//!
//! musl lays out a thread's storage with `__copy_tls`, which a static program can link to. Above that come the
//! values of its keys. If anything is missing, or the self-test fails, there are no blocks.

mod descriptor;
#[cfg(target_feature = "crt-static")]
mod signals;

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, ptr};

use gmp_sys::stack::memory;

use self::descriptor::{Descriptor, Ring, UNKNOWN, symbol};
use super::common::{FAILED_SELF_TEST, NO_MEMORY, Tids, check_processor, is_block_tid, run_on};
pub(crate) use crate::arch::thread_pointer;
use crate::fork;

/// The start of musl's `__libc`.
#[repr(C)]
struct Globals {
    _flags: [c_int; 2],
    _tables: [usize; 2],
    tls_size: usize,
    tls_align: usize,
    tls_modules: usize,
    page_size: usize,
}

/// The maker of blocks.
pub(crate) struct Blocks {
    copy_tls: unsafe extern "C" fn(*mut u8) -> *mut Descriptor,
    run_destructors: unsafe extern "C" fn(),
    template: Descriptor,
    /// The bytes that `copy_tls` is given, and those of the keys' values.
    storage: usize,
    values: usize,
    align: usize,
    /// Where the descriptor and the thread pointer lie in the storage.
    descriptor: usize,
    pointer: usize,
    tids: Tids,
}

// SAFETY: the template is only copied from.
unsafe impl Send for Blocks {}
// SAFETY: as for `Send`.
unsafe impl Sync for Blocks {}

impl Blocks {
    pub(super) fn new() -> Result<Blocks, &'static str> {
        if !cfg!(target_feature = "crt-static") {
            return Err("thread-local blocks need musl to be linked statically");
        }
        check_processor()?;
        fork::watch();
        let template = Descriptor::of_new_thread()?;
        // SAFETY: each symbol is given the type that it has in the musl that has this descriptor. The fields that are
        // read do not change in a static program. The scratch mapping is as large as `copy_tls` needs.
        let blocks = unsafe {
            let globals: *const Globals = symbol(c"__libc")?;
            let (storage, align) = ((*globals).tls_size.next_multiple_of(8), (*globals).tls_align.max(16));
            if (*globals).page_size != memory::page_size() || (*globals).tls_modules != 1 {
                return Err(UNKNOWN);
            }
            if align > memory::page_size() {
                return Err("a thread-local is aligned to more than a page");
            }
            let copy_tls: unsafe extern "C" fn(*mut u8) -> *mut Descriptor = symbol(c"__copy_tls")?;
            let scratch = memory::map(storage).map_err(|_| NO_MEMORY)?;
            let descriptor = copy_tls(scratch.as_ptr()).addr() - scratch.addr().get();
            memory::unmap(scratch, storage);
            let pointer = descriptor + (thread_pointer::get().addr() - Descriptor::current().addr());
            // The descriptor ends at the thread pointer on aarch64, and with the storage on x86-64.
            let end = if pointer > descriptor { pointer } else { storage };
            if !(0..(*globals).tls_align).contains(&(end - descriptor).wrapping_sub(size_of::<Descriptor>()))
            {
                return Err(UNKNOWN);
            }
            Blocks {
                copy_tls,
                run_destructors: symbol(c"__pthread_tsd_run_dtors")?,
                template,
                storage,
                values: *symbol::<*const usize>(c"__pthread_tsd_size")?,
                align,
                descriptor,
                pointer,
                tids: Tids::of_module(1)?,
            }
        };
        blocks.self_test().map(|()| blocks)
    }

    /// Places a block under `reserved` bytes at the top of a page. Returns the distances from that top to
    /// its thread pointer and to its lower end, which is aligned for a stack.
    pub(crate) fn place_below(&self, reserved: usize) -> (usize, usize) {
        let start = (reserved + self.values + self.storage).next_multiple_of(self.align);
        (start - self.pointer, start)
    }

    fn descriptor_of(&self, block: *mut u8) -> *mut Descriptor {
        block.wrapping_sub(self.pointer).wrapping_add(self.descriptor).cast()
    }

    /// Writes a descriptor for a thread with the given stack, and shows it to musl.
    ///
    /// # Safety
    /// `block` was placed by [`Self::place_below`] in zeroed memory that is the caller's and is never unmapped.
    pub(crate) unsafe fn build(&self, block: *mut u8, stack: *mut u8, _len: usize) {
        let (descriptor, tid) = (self.descriptor_of(block), self.tids.next());
        // SAFETY: the caller's; the offsets lie within the block.
        unsafe {
            let start = block.sub(self.pointer);
            descriptor.write(self.template);
            let new = &mut *descriptor;
            (new.itself, new.tid, new.mapping, new.guard_size) = (descriptor, tid, [0; 2], 0);
            (new.stack_top, new.stack_size) = (start, start.addr() - stack.addr());
            new.values = start.add(self.storage).cast();
            new.robust = (&raw mut (*descriptor).robust).cast();
            let mut built = freeze();
            built.0.push(Built { descriptor, tid });
            Ring::lock().expect("it has been locked before").link(descriptor);
        }
    }

    /// Gives every thread-local of the block its initial value.
    ///
    /// # Safety
    /// The block is built, is not started, and is the caller's.
    pub(crate) unsafe fn start(&self, block: *mut u8) -> io::Result<()> {
        let (descriptor, end) = (self.descriptor_of(block), self.descriptor + size_of::<Descriptor>());
        // SAFETY: the caller's; the offsets lie within the block. `copy_tls` writes only what is not zero.
        unsafe {
            Tids::check((*descriptor).tid)?;
            let start = block.sub(self.pointer);
            start.write_bytes(0, self.descriptor);
            start.add(end).write_bytes(0, self.storage - end);
            (self.copy_tls)(start);
            (*descriptor).locale = self.template.locale;
        }
        Ok(())
    }

    /// Runs the block's destructors. Returns the lowest address that must be kept.
    ///
    /// # Safety
    /// The block is started and is the caller's, and no frame that ran on it is live.
    pub(crate) unsafe fn retire(&self, block: *mut u8) -> *mut u8 {
        let descriptor = self.descriptor_of(block);
        // SAFETY: the caller's. On musl, Rust's destructors hang on a key like any others. A value that is still
        // there after all of musl's rounds must not reach the next life; `pthread_key_delete` clears under this lock.
        unsafe {
            run_on(block, &mut || (self.run_destructors)());
            let _ring = Ring::lock();
            (*descriptor).values.cast::<u8>().write_bytes(0, self.values);
        }
        descriptor.cast()
    }

    /// Takes one block through its whole life twice.
    fn self_test(&self) -> Result<(), &'static str> {
        thread_local!(static MARKS: [Cell<u8>; 2] = const { [Cell::new(1), Cell::new(0)] });
        let mark = |value| MARKS.with(|marks| marks.each_ref().map(|mark| mark.replace(value)));

        let (pointer, len) = self.place_below(0);
        let len = len.next_multiple_of(memory::page_size());
        let start = memory::map(len).map_err(|_| NO_MEMORY)?.as_ptr();
        // SAFETY: the mapping is ours and stays. Each step finds the block as the one before left it.
        unsafe {
            let block = start.add(len - pointer);
            self.build(block, start, len);
            for _ in 0..2 {
                self.start(block).map_err(|_| NO_MEMORY)?;
                let mut passed = false;
                run_on(block, &mut || {
                    passed = ptr::eq(Descriptor::current(), self.descriptor_of(block))
                        && Ring::lock().is_ok()
                        && is_block_tid(libc::gettid())
                        && mark(2) == [1, 0];
                });
                if !passed || MARKS.with(|marks| marks[0].get()) != 1 {
                    return Err(FAILED_SELF_TEST);
                }
                self.retire(block);
            }
        }
        Ok(())
    }
}

/// Whether the caller runs on a block, rather than on a thread's own thread-locals.
pub(crate) fn is_on_block() -> bool {
    // SAFETY: no preconditions. musl answers from the descriptor.
    is_block_tid(unsafe { libc::gettid() })
}

/// A thread needs nothing here to run blocks.
pub(crate) struct Host;

impl Host {
    pub(crate) fn register() -> Host {
        Host
    }
}

struct Built {
    descriptor: *mut Descriptor,
    tid: c_int,
}

// SAFETY: the descriptor is never freed, and is followed only in a process of one thread.
unsafe impl Send for Built {}

/// Holds the list of blocks still.
pub(crate) struct Frozen(MutexGuard<'static, Vec<Built>>);

pub(crate) fn freeze() -> Frozen {
    static BUILT: Mutex<Vec<Built>> = Mutex::new(Vec::new());
    Frozen(BUILT.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Frozen {
    /// `fork` has emptied musl's ring of all but the caller, and struck out their tids. The blocks live on, so put
    /// them back.
    ///
    /// # Safety
    /// The caller is the only thread of a new child, and took `self` before the fork.
    pub(crate) unsafe fn thaw_in_child(self) {
        let Ok(ring) = Ring::lock() else { return };
        for built in self.0.iter().filter(|built| built.descriptor != Descriptor::current()) {
            // SAFETY: the caller's.
            unsafe {
                (*built.descriptor).tid = built.tid;
                ring.link(built.descriptor);
            }
        }
    }
}
