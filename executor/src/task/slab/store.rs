//! A slab's chunks, and the slots in them that are not lent.
//!
//! Slots come back in *loose* lists, and are lent again as they came, without being looked at. Only when a
//! class runs out, or memory is to go back, are loose slots *sorted* into their own chunks. A chunk that has
//! all its slots then is *spare*, and belongs to no class.

use super::list::List;
use super::memory::Memory;
use super::{CHUNK_BYTES, CLASSES, slot_size, slots_per_chunk};
use crate::task::Header;
use crate::task::state::State;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

/// The most lists to sort at one go, which bounds how long the slab is locked.
pub(super) const BATCH: usize = 128;

struct Chunk {
    memory: Memory,
    class: usize,
    sorted: List,
}

impl Chunk {
    fn slots(&self) -> impl DoubleEndedIterator<Item = NonNull<Header>> + use<> {
        let (base, size) = (self.memory.base(), slot_size(self.class));
        // SAFETY: every slot lies inside the chunk.
        (0..slots_per_chunk(self.class)).map(move |index| unsafe { base.add(index * size) }.cast())
    }
}

#[derive(Default)]
pub(super) struct Store {
    /// By address.
    chunks: BTreeMap<usize, Chunk>,
    loose: [Vec<List>; CLASSES],
    /// The addresses of the chunks that have sorted slots.
    partial: [BTreeSet<usize>; CLASSES],
    spare: Vec<Memory>,
    /// In slots that are not lent, and in spare chunks.
    vacant_bytes: usize,
}

// SAFETY: the store owns the memory that it points to.
unsafe impl Send for Store {}

impl Store {
    pub(super) fn vacant_bytes(&self) -> usize {
        self.vacant_bytes
    }

    /// Every slot, lent or not. Each starts with a valid state.
    pub(super) fn slots(&self) -> impl Iterator<Item = NonNull<Header>> {
        self.chunks.values().flat_map(Chunk::slots)
    }

    /// Takes up to a chunk's worth of vacant slots, if the class has any.
    pub(super) fn take(&mut self, class: usize) -> Option<List> {
        let list = self.loose[class].pop().or_else(|| self.take_sorted(class))?;
        self.vacant_bytes -= list.len * slot_size(class);
        Some(list)
    }

    /// The lowest chunks are filled first, so that the others can empty.
    fn take_sorted(&mut self, class: usize) -> Option<List> {
        let mut list = List::default();
        while let Some(chunk) = self.partial[class].first().and_then(|base| self.chunks.get_mut(base)) {
            if list.len + chunk.sorted.len > slots_per_chunk(class) {
                break;
            }
            (0..chunk.sorted.len).for_each(|_| chunk.sorted.move_one(&mut list));
            self.partial[class].pop_first();
        }
        (list.len > 0).then_some(list)
    }

    pub(super) fn put(&mut self, class: usize, mut list: List) {
        self.vacant_bytes += list.len * slot_size(class);
        match (self.loose[class].last_mut(), list.len) {
            (_, 0) => {}
            (Some(last), 1) if last.len < slots_per_chunk(class) => list.move_one(last),
            _ => self.loose[class].push(list),
        }
    }

    /// Makes a chunk of `class` from `memory`, and takes all its slots.
    pub(super) fn cut(&mut self, class: usize, memory: Memory) -> List {
        let (chunk, mut list) = (Chunk { memory, class, sorted: List::default() }, List::default());
        for slot in chunk.slots().rev() {
            // SAFETY: nothing else points into the memory, and a header starts with its state.
            unsafe {
                slot.cast::<State>().write(State::vacant());
                list.push(slot);
            }
        }
        self.chunks.insert(chunk.memory.base().addr().get(), chunk);
        list
    }

    /// Takes up to `count` spare chunks, sorting no more than a [`BATCH`] to find them.
    pub(super) fn take_spare(&mut self, count: usize) -> Vec<Memory> {
        for _ in 0..BATCH {
            if self.spare.len() >= count || !self.sort_a_list() {
                break;
            }
        }
        let taken = self.spare.split_off(self.spare.len().saturating_sub(count));
        self.vacant_bytes -= taken.len() * CHUNK_BYTES;
        taken
    }

    /// How many calls of `take_spare(BATCH)` would find every chunk that is wholly vacant now.
    pub(super) fn batches(&self) -> usize {
        self.loose.iter().map(Vec::len).sum::<usize>().div_ceil(BATCH)
            + self.chunks.len().div_ceil(BATCH)
            + self.spare.len().div_ceil(BATCH)
    }

    /// Sorts a list of the class that has most. Returns whether there was one.
    fn sort_a_list(&mut self) -> bool {
        let longest = self.loose.iter_mut().max_by_key(|lists| lists.len());
        let Some(mut list) = longest.and_then(Vec::pop) else { return false };
        while let Some(slot) = list.first() {
            let (&base, chunk) =
                self.chunks.range_mut(..=slot.addr().get()).next_back().expect("a slot has a chunk");
            let (class, had) = (chunk.class, chunk.sorted.len);
            while list.first().is_some_and(|slot| (base..base + CHUNK_BYTES).contains(&slot.addr().get())) {
                list.move_one(&mut chunk.sorted);
            }
            if chunk.sorted.len == slots_per_chunk(class) {
                self.vacant_bytes += CHUNK_BYTES % slot_size(class);
                self.partial[class].remove(&base);
                self.spare.extend(self.chunks.remove(&base).map(|chunk| chunk.memory));
            } else if had == 0 {
                self.partial[class].insert(base);
            }
        }
        true
    }
}
