//! The descriptor that blocks are copied from: a new thread's, as glibc itself filled it in.

use std::ffi::c_void;
use std::{mem, ptr};

use gmp_sys::stack::memory;

use super::{Symbols, list, thread_pointer};

const NO_THREAD: &str = "a thread to copy thread-local blocks from could not be started";

pub(super) struct Template {
    words: Box<[usize]>,
    /// The words that point into the descriptor or its thread-locals, and where, from the thread pointer.
    pointers: Vec<(usize, isize)>,
    /// The word that holds the stack's lowest address. The next holds its size, by which glibc decides
    /// how much it may `alloca`.
    stack: usize,
    /// Where the resolver's state lies, from the thread pointer.
    pub(super) resolver_state: isize,
}

impl Template {
    /// Copies a descriptor, and anchors the list of blocks between two threads that started back to back.
    pub(super) fn capture(glibc: &Symbols) -> Result<Template, &'static str> {
        let mut older = Donor::run(glibc)?;
        // Only another thread with a stack of the user's can come between ours.
        for _ in 0..8 {
            let newer = Donor::run(glibc)?;
            let node = |donor: &Donor| donor.pointer.wrapping_offset(glibc.list).cast();
            // SAFETY: neither thread is ever joined or detached, so both stay in glibc's list.
            if unsafe { list::anchor(node(&newer), node(&older), glibc.user_threads) } {
                return newer.into_template();
            }
            older = newer;
        }
        Err("glibc's list of threads is not in the expected order")
    }

    /// Writes the descriptor of a thread with the given thread pointer and stack.
    ///
    /// # Safety
    /// `descriptor` is aligned, and valid for writing one.
    pub(super) unsafe fn copy_to(&self, descriptor: *mut u8, block: *mut u8, stack: *mut u8, len: usize) {
        // SAFETY: the caller's.
        let words = unsafe { std::slice::from_raw_parts_mut(descriptor.cast::<usize>(), self.words.len()) };
        words.copy_from_slice(&self.words);
        for &(index, offset) in &self.pointers {
            words[index] = block.wrapping_offset(offset).expose_provenance();
        }
        words[self.stack] = stack.expose_provenance();
        words[self.stack + 1] = len;
    }
}

/// A thread that reports its own descriptor and exits. It is never joined, which keeps that descriptor in
/// glibc's list for good, at the price of no kernel thread.
struct Donor<'a> {
    glibc: &'a Symbols,
    stack: *mut u8,
    len: usize,
    words: Box<[usize]>,
    pointer: *mut u8,
    resolver_state: usize,
    done: *mut libc::sem_t,
}

impl<'a> Donor<'a> {
    fn run(glibc: &'a Symbols) -> Result<Self, &'static str> {
        let len = (glibc.static_tls_size + (256 << 10)).next_multiple_of(memory::page_size());
        let stack = memory::map(len + memory::page_size()).map_err(|_| NO_THREAD)?.as_ptr();
        let words = vec![0; glibc.descriptor_size / size_of::<usize>()].into();
        // Above the stack, where it stays for good: the thread may still be inside `sem_post` when we go on.
        let done = stack.wrapping_add(len).cast();
        let mut donor = Donor { glibc, stack, len, words, pointer: ptr::null_mut(), resolver_state: 0, done };

        // SAFETY: each object is initialised before use. The mapping is never undone, and `donor` is the
        // thread's alone until it posts.
        unsafe {
            let (mut attributes, mut thread) = (mem::zeroed(), 0);
            let (mut all, mut mask) = (mem::zeroed(), mem::zeroed());
            libc::sem_init(done, 0, 0);
            libc::pthread_attr_init(&mut attributes);
            // The thread inherits a full mask, so that none of the program's handlers leaves marks on it.
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut mask);
            let started = libc::pthread_attr_setstack(&mut attributes, stack.cast(), len) == 0
                && libc::pthread_create(&mut thread, &attributes, Self::report, (&raw mut donor).cast()) == 0;
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            libc::pthread_attr_destroy(&mut attributes);
            if !started {
                return Err(NO_THREAD);
            }
            while libc::sem_wait(done) != 0 {}
        }
        Ok(donor)
    }

    extern "C" fn report(donor: *mut c_void) -> *mut c_void {
        let pointer = thread_pointer::get();
        // SAFETY: `run` lends us the donor until we post, and the offsets lie within our own block.
        unsafe {
            let donor = &mut *donor.cast::<Donor>();
            let descriptor = pointer.offset(donor.glibc.descriptor).cast::<usize>();
            for (index, word) in donor.words.iter_mut().enumerate() {
                *word = descriptor.add(index).read_volatile();
            }
            donor.resolver_state = pointer.offset(donor.glibc.resolver).cast::<usize>().read();
            donor.pointer = pointer;
            libc::sem_post(donor.done);
        }
        ptr::null_mut()
    }

    fn into_template(self) -> Result<Template, &'static str> {
        const CHANGED: &str = "glibc's thread descriptor is not as expected";
        let start = self.stack.addr();
        let relative = |word: usize| {
            (start + 1..start + self.len)
                .contains(&word)
                .then(|| word.wrapping_sub(self.pointer.addr()) as isize)
        };
        Ok(Template {
            pointers: self
                .words
                .iter()
                .enumerate()
                .filter_map(|(index, &word)| Some((index, relative(word)?)))
                .collect(),
            stack: self.words.windows(2).position(|pair| pair == [start, self.len]).ok_or(CHANGED)?,
            resolver_state: relative(self.resolver_state).ok_or(CHANGED)?,
            words: self.words,
        })
    }
}
