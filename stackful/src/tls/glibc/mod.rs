//! Thread-local blocks that glibc takes for threads.
//!
//! The descriptor is a copy of a real thread's. This leans on glibc's private symbols. No size or offset of its structures is written down here: they
//! come from the tables that it keeps for debuggers ([`symbols`]), or from watching it at work
//! ([`template`], [`malloc`]). If anything is missing, or the self-test fails, there are no blocks.

mod list;
mod malloc;
mod setxid;
mod symbols;
mod template;

use std::cell::Cell;
use std::hint::black_box;
use std::{io, ptr};

use gmp_sys::stack::memory;

pub(crate) use list::{Frozen, freeze};
pub(crate) use setxid::Host;

use self::malloc::MallocCache;
use self::symbols::Symbols;
use self::template::Template;
use super::common::{FAILED_SELF_TEST, NO_MEMORY, Tids, check_processor, is_block_tid, run_on};
pub(crate) use crate::arch::thread_pointer;
use crate::fork;

/// Sends `sched_getcpu` and other users of restartable sequences to their system calls.
const RSEQ_CPU_ID_REGISTRATION_FAILED: i32 = -2;
const PTHREAD_DESTRUCTOR_ITERATIONS: usize = 4;

/// The maker of blocks.
pub(crate) struct Blocks {
    glibc: Symbols,
    template: Template,
    cache: Option<MallocCache>,
    /// The bytes that a block takes below and above its thread pointer. Above those comes a *locker*, which
    /// holds libc's own thread-locals while the block is not started, after a word that is 1 if it does.
    below: usize,
    above: usize,
    tids: Tids,
}

impl Blocks {
    pub(super) fn new() -> Result<Blocks, &'static str> {
        check_processor()?;
        let glibc = Symbols::find()?;
        let tids = Tids::of_module(glibc.our_module)?;
        let (below, above) = thread_pointer::extent(glibc.static_tls_size, glibc.descriptor_size);
        gmp_sys::stack::stay_loaded();
        fork::watch();
        let template = Template::capture(&glibc)?;
        let mut blocks =
            Blocks { glibc, template, cache: None, below, above: above.next_multiple_of(8), tids };
        blocks.self_test()?;
        setxid::install()?;
        Ok(blocks)
    }

    /// Places a block under `reserved` bytes at the top of a page. Returns the distances from that top to
    /// its thread pointer and to its lower end, which is aligned for a stack.
    pub(crate) fn place_below(&self, reserved: usize) -> (usize, usize) {
        let locker = size_of::<usize>() + self.glibc.libc_tls_size;
        let pointer = (reserved + locker + self.above).next_multiple_of(self.glibc.static_tls_align);
        (pointer, (pointer + self.below).next_multiple_of(16))
    }

    /// Writes a descriptor for a thread with the given stack, and shows it to glibc.
    ///
    /// # Safety
    /// `block` was placed by [`Self::place_below`] in zeroed memory that is the caller's and is never unmapped.
    pub(crate) unsafe fn build(&self, block: *mut u8, stack: *mut u8, len: usize) {
        // SAFETY: the caller's; the offsets lie within the block. It is linked before its thread-locals are
        // made, so a library that is being loaded is seen by one step or the other.
        unsafe {
            self.template.copy_to(block.offset(self.glibc.descriptor), block, stack, len);
            block.offset(thread_pointer::DTV_OFFSET).cast::<usize>().write(0);
            block.offset(self.glibc.tid).cast::<i32>().write(self.tids.next());
            list::link(block.offset(self.glibc.list).cast());
        }
    }

    /// Gives every thread-local of the block its initial value.
    ///
    /// # Safety
    /// The block is built, is not started, and is the caller's.
    pub(crate) unsafe fn start(&self, block: *mut u8) -> io::Result<()> {
        let glibc = &self.glibc;
        make_room_for_tables();
        // SAFETY: the caller's; the offsets lie within the block. These are the steps by which glibc starts
        // a thread, but for those that involve the kernel.
        unsafe {
            Tids::check(block.offset(glibc.tid).cast::<i32>().read())?;
            if (glibc.allocate_tls)(block).is_null() {
                return Err(io::Error::new(
                    io::ErrorKind::OutOfMemory,
                    "no memory for a goroutine's thread-locals",
                ));
            }
            let locker = block.add(self.above).cast::<usize>();
            if locker.read() == 1 {
                block
                    .offset(glibc.libc_tls)
                    .copy_from_nonoverlapping(locker.add(1).cast(), glibc.libc_tls_size);
            }
            block.offset(glibc.resolver).cast::<*mut u8>().write(block.offset(self.template.resolver_state));
            if let Some(rseq) = glibc.rseq {
                block.offset(rseq).cast::<i32>().add(1).write(RSEQ_CPU_ID_REGISTRATION_FAILED);
            }
            // This points the block at the tables behind `isalpha` and its kin.
            const LC_GLOBAL_LOCALE: libc::locale_t = -1isize as libc::locale_t;
            run_on(block, &mut || _ = libc::uselocale(LC_GLOBAL_LOCALE));
        }
        Ok(())
    }

    /// Runs the block's destructors and frees what it holds. Returns the lowest address that must be kept.
    ///
    /// # Safety
    /// The block is started and is the caller's, and no frame that ran on it is live.
    pub(crate) unsafe fn retire(&self, block: *mut u8) -> *mut u8 {
        let glibc = &self.glibc;
        // SAFETY: the caller's; the offsets lie within the block. No thread-local is used after its
        // destructor, because `start` makes them anew. Where libc's own have no destructor that we can
        // call, they wait in the locker rather than leak what they point to.
        unsafe {
            run_on(block, &mut || {
                self.run_destructors();
                glibc.free_thread_resources.into_iter().for_each(|free| free());
            });
            if let Some(cache) = &self.cache {
                cache.release(block);
            }
            let locker = block.add(self.above).cast::<usize>();
            locker.write(1);
            block.offset(glibc.libc_tls).copy_to_nonoverlapping(locker.add(1).cast(), glibc.libc_tls_size);
            (glibc.deallocate_tls)(block, false);
            block.offset(thread_pointer::DTV_OFFSET).cast::<usize>().write(0);
            block.offset(glibc.descriptor)
        }
    }

    /// Runs the current block's destructors in the order of a thread's exit. Unlike a thread, a block lives
    /// again, so none that is registered meanwhile may stay behind.
    unsafe fn run_destructors(&self) {
        let glibc = &self.glibc;
        for round in 0..=PTHREAD_DESTRUCTOR_ITERATIONS {
            let mut ran = false;
            // SAFETY: the block is retiring. glibc answers null for keys that do not exist.
            unsafe {
                glibc.call_tls_dtors.into_iter().for_each(|call| call());
                for key in 0..glibc.key_count {
                    let value = libc::pthread_getspecific(key);
                    if value.is_null() {
                        continue;
                    }
                    libc::pthread_setspecific(key, ptr::null());
                    if let Some(destructor) =
                        glibc.key_destructor(key).filter(|_| round < PTHREAD_DESTRUCTOR_ITERATIONS)
                    {
                        destructor(value);
                        ran = true;
                    }
                }
            }
            if !ran {
                break;
            }
        }
    }

    /// Takes one block through its whole life twice, and learns on the way where `malloc` keeps its cache.
    fn self_test(&mut self) -> Result<(), &'static str> {
        thread_local!(static MARK: Cell<u8> = const { Cell::new(1) });

        let (pointer, len) = self.place_below(0);
        let len = len.next_multiple_of(memory::page_size());
        let start = memory::map(len).map_err(|_| NO_MEMORY)?.as_ptr();
        let _host = Host::register();
        // SAFETY: the mapping is ours and stays. Each step finds the block as the one before left it.
        unsafe {
            let block = start.add(len - pointer);
            self.build(block, start, len);
            for _ in 0..2 {
                self.start(block).map_err(|_| NO_MEMORY)?;
                if self.cache.is_none() {
                    self.cache = MallocCache::find(&self.glibc, block);
                }
                let mut passed = false;
                run_on(block, &mut || {
                    // A key with a value means that something hooks `pthread_create`, as sanitizers do.
                    passed = (0..self.glibc.key_count).all(|key| libc::pthread_getspecific(key).is_null())
                        && libc::pthread_self() as usize == block.offset(self.glibc.descriptor).addr()
                        && (start..start.add(len)).contains(&libc::__errno_location().cast())
                        && libc::toupper(black_box(b'a').into()) == b'A'.into()
                        && MARK.replace(2) == 1;
                });
                if !passed || MARK.get() != 1 {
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
    let Some(Ok(blocks)) = super::BLOCKS.get() else { return false };
    // SAFETY: every descriptor has a tid, which only its own thread's birth and exit change.
    is_block_tid(unsafe { thread_pointer::get().offset(blocks.glibc.tid).cast::<i32>().read() })
}

/// Comes before glibc allocates a block's table of modules, which takes about 300 bytes.
///
/// An arena other than the first grows by just the page that it lacks. Each time is an `mprotect`, which waits for
/// the threads that are committing stacks and then holds them up. So in a burst, it is made to grow for many at once.
fn make_room_for_tables() {
    thread_local!(static CALLS: Cell<u8> = const { Cell::new(0) });
    /// For 256, and less than `malloc` would map apart or `free` give back.
    const ROOM: usize = 96 << 10;
    if CALLS.replace(CALLS.get().wrapping_add(1)) == u8::MAX {
        // SAFETY: it frees what it has just allocated, or null.
        unsafe { libc::free(black_box(libc::malloc(ROOM))) };
    }
}
