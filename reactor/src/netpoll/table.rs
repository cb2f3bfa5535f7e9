//! Where [`PollDesc`]s live, and how an event finds its own.
//!
//! As in Go, they are reused but never freed or moved while the netpoller exists. So an event needs no lock
//! to find one, and an event for a descriptor that is long gone still points at a valid one.

use std::io;
use std::sync::OnceLock;
use std::task::Waker;

use gmp_sys::cache;
use mio::Token;

use super::desc::PollDesc;
use crate::ShutDown;
use crate::shim::Mutex;
use crate::shim::atomic::AtomicBool;
use crate::shim::atomic::Ordering::Relaxed;

/// A token is a generation above an index of this many bits.
const INDEX_BITS: u32 = if usize::BITS >= 64 { 32 } else { 22 };
/// The top bit stays clear: mio's named pipes shift it out.
const GENERATION_MASK: u32 = (usize::MAX >> INDEX_BITS >> 1) as u32;
/// Chunk `n` holds `FIRST_CHUNK << n` entries.
const FIRST_CHUNK: usize = 16;
const CHUNKS: usize = (INDEX_BITS - FIRST_CHUNK.ilog2()) as usize;
const CAPACITY: usize = (FIRST_CHUNK << CHUNKS) - FIRST_CHUNK;

/// The token of the netpoller's own descriptors. Its index is past the table's end.
pub(super) const OWN_TOKEN: Token = Token(usize::MAX);

#[derive(Default)]
pub(super) struct Table {
    chunks: [OnceLock<Box<[PollDesc]>>; CHUNKS],
    any_in_use: AtomicBool,
    free: Mutex<FreeList>,
}

#[derive(Default)]
struct FreeList {
    released: Vec<usize>,
    /// No index from here up has been used.
    fresh: usize,
    closed: bool,
}

fn split(token: Token) -> (u32, usize) {
    ((token.0 >> INDEX_BITS) as u32, token.0 & ((1 << INDEX_BITS) - 1))
}

/// The chunk that holds `index`, and its place there.
fn locate(index: usize) -> (usize, usize) {
    let chunk = (index / FIRST_CHUNK + 1).ilog2() as usize;
    (chunk, index - ((1 << chunk) - 1) * FIRST_CHUNK)
}

impl Table {
    pub(super) fn allocate(&self) -> io::Result<(Token, &PollDesc)> {
        let mut free = self.free.lock();
        if free.closed {
            return Err(ShutDown.into());
        }
        let index = match free.released.pop() {
            Some(index) => index,
            None if free.fresh == CAPACITY => {
                return Err(io::Error::other(format!("a shard can watch at most {CAPACITY} descriptors")));
            }
            None => {
                free.fresh += 1;
                free.fresh - 1
            }
        };
        if !self.any_in_use() {
            self.any_in_use.store(true, Relaxed);
        }
        let (chunk, offset) = locate(index);
        let new_chunk = || (0..FIRST_CHUNK << chunk).map(|_| PollDesc::default()).collect();
        let desc = &self.chunks[chunk].get_or_init(new_chunk)[offset];
        let generation = desc.readiness.load().generation() as usize;
        Ok((Token(generation << INDEX_BITS | index), desc))
    }

    /// Takes back what [`Self::allocate`] gave.
    pub(super) fn release(&self, token: Token, desc: &PollDesc) {
        let (generation, index) = split(token);
        let wakers = desc.reset(generation.wrapping_add(1) & GENERATION_MASK);
        let mut free = self.free.lock();
        free.released.push(index);
        // A named pipe that has been dropped stays open until a poll has collected its last operation.
        if free.released.len() == free.fresh && !cfg!(windows) {
            self.any_in_use.store(false, Relaxed);
        }
        drop(free);
        drop(wakers);
    }

    fn find(&self, token: Token) -> Option<&PollDesc> {
        let (chunk, offset) = locate(split(token).1);
        Some(&self.chunks.get(chunk)?.get()?[offset])
    }

    pub(super) fn prefetch(&self, token: Token) {
        self.find(token).into_iter().for_each(|desc| cache::prefetch(desc));
    }

    pub(super) fn deliver(&self, token: Token, flags: u8, ready: &mut Vec<Waker>) {
        self.find(token).into_iter().for_each(|desc| desc.deliver(split(token).0, flags, ready));
    }

    #[inline]
    pub(super) fn any_in_use(&self) -> bool {
        self.any_in_use.load(Relaxed)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &PollDesc> {
        self.chunks.iter().map_while(OnceLock::get).flatten()
    }

    /// Ends every wait, and refuses to allocate from now on.
    pub(super) fn shut_down(&self, ready: &mut Vec<Waker>) {
        self.free.lock().closed = true;
        self.iter().for_each(|desc| desc.shut_down(ready));
    }
}
