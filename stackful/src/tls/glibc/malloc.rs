//! Frees a retiring block's malloc cache, which can hold over 200 KB.
//!
//! glibc does that at a thread's exit, in a function that it does not export. So we find the cache by
//! watching where freed chunks turn up, and empty it through `malloc` itself, looking inside only to see
//! which sizes are left.

use super::{Symbols, run_on};

const BINS: usize = 64;
/// How far into the cache its bins may begin, in words.
const SEARCH: usize = 40;
/// The most chunks that the `tcache_count` tunable allows in a bin.
const MAX_CHUNKS: usize = u16::MAX as usize;
/// Freeing a chunk this large makes an arena merge its small free chunks and shrink. `malloc_trim` merges
/// them too, but shrinks only the main arena.
const TRIMMING_REQUEST: usize = 64 << 10;

/// From glibc 2.43, a thread without a cache points into a static dummy: at its start until the first
/// allocation, and a word further on if making the cache failed. The dummy is longer than this.
const DUMMY_BYTES: usize = 64;

/// The largest request that a bin serves.
fn request(bin: usize) -> usize {
    24 + 16 * bin
}

pub(super) struct MallocCache {
    malloc: unsafe extern "C" fn(usize) -> *mut u8,
    free: unsafe extern "C" fn(*mut u8),
    /// Where the pointer to the cache lies, from the thread pointer.
    variable: isize,
    /// What it holds in a thread that has no cache yet.
    unset: usize,
    /// The word of the cache at which the heads of the bins begin.
    bins: usize,
}

impl MallocCache {
    /// Finds the cache. Without one that we recognise, a block keeps its own while it is retired.
    ///
    /// # Safety
    /// The block is started, is the caller's, and has not run since.
    pub(super) unsafe fn find(glibc: &Symbols, block: *mut u8) -> Option<MallocCache> {
        let Symbols { malloc, free, .. } = *glibc;
        let variables = (0..glibc.libc_tls_size / 8).map(|word| glibc.libc_tls + 8 * word as isize);
        // SAFETY: the variables are the block's. Those that a first allocation turns into addresses point
        // at the cache and the arena, both of which are longer than what is read of them.
        unsafe {
            let read = |variable| block.offset(variable).cast::<*const *mut u8>().read();
            let before: Vec<_> = variables.map(|variable| (variable, read(variable))).collect();
            let mut chunks = [std::ptr::null_mut(); 4];
            run_on(block, &mut || {
                let errno = *libc::__errno_location();
                chunks = [0, 1, BINS - 1, BINS].map(|bin| malloc(request(bin)));
                chunks.into_iter().for_each(|chunk| free(chunk));
                *libc::__errno_location() = errno;
            });
            before.into_iter().find_map(|(variable, unset)| {
                let cache = read(variable);
                if cache == unset || cache.addr() < 1 << 16 || !cache.is_aligned() || chunks[0].is_null() {
                    return None;
                }
                let holds = |word: usize, chunk: usize| cache.add(word).read_volatile() == chunks[chunk];
                let bins =
                    (0..SEARCH).find(|&at| holds(at, 0) && holds(at + 1, 1) && holds(at + BINS - 1, 2))?;
                // From glibc 2.42, the `tcache_max` tunable can add bins that we could not empty.
                let has_more_bins = holds(bins + BINS, 3);
                (!has_more_bins).then_some(MallocCache { malloc, free, variable, unset: unset.addr(), bins })
            })
        }
    }

    /// Frees the cached chunks and the cache itself, on behalf of the calling thread.
    ///
    /// # Safety
    /// The block is started, is the caller's, and is not the one that the caller runs on.
    pub(super) unsafe fn release(&self, block: *mut u8) {
        // SAFETY: the caller's. Each chunk is ours once `malloc` has returned it, and is large enough for a
        // link. A cache that is not the dummy is an ordinary chunk, and unreachable once the variable is reset.
        unsafe {
            let variable = block.offset(self.variable).cast::<*mut usize>();
            let cache = variable.read();
            if cache.is_null() || cache.addr().abs_diff(self.unset) < DUMMY_BYTES {
                return variable.cast::<usize>().write(self.unset);
            }
            let mut taken: *mut u8 = std::ptr::null_mut();
            run_on(block, &mut || {
                let mut take = |size| {
                    let chunk = (self.malloc)(size);
                    if !chunk.is_null() {
                        chunk.cast::<*mut u8>().write(taken);
                        taken = chunk;
                    }
                };
                // First taken, so last freed.
                take(TRIMMING_REQUEST);
                for bin in 0..BINS {
                    for _ in (0..MAX_CHUNKS).take_while(|_| cache.add(self.bins + bin).read_volatile() != 0) {
                        take(request(bin));
                    }
                }
            });
            variable.cast::<usize>().write(self.unset);
            (self.free)(cache.cast());
            while !taken.is_null() {
                let next = taken.cast::<*mut u8>().read();
                (self.free)(taken);
                taken = next;
            }
        }
    }
}
