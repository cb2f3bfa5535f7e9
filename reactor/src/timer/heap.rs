//! Deadlines in order, in entries that can be moved or removed by key.
//!
//! Most timers are timeouts of one length, which are armed in the order of their deadlines and cancelled
//! long before. Those join the end of a linked list, the *lane*, and leave it in constant time. The
//! rest go into a 4-ary min-heap: half as deep as a binary one, with its children side by side in memory.

use std::num::NonZeroU32;

const ARITY: usize = 4;
/// A heap that empties gives back its memory if it has room for more than this.
const KEEP: usize = 4096;
/// Beyond either end of the lane.
const END: u32 = u32::MAX;

/// Names an entry from `insert` until `remove`.
#[derive(Debug)]
pub(super) struct Key(NonZeroU32);

impl Key {
    #[inline]
    fn new(slot: u32) -> Key {
        Key(NonZeroU32::MIN.saturating_add(slot))
    }

    #[inline]
    fn slot(&self) -> u32 {
        self.0.get() - 1
    }
}

/// The second field breaks ties in the order of arming.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    deadline: u64,
    serial: u64,
}

#[derive(Clone, Copy)]
struct Node {
    rank: Rank,
    slot: u32,
}

struct Slot<T, N> {
    note: N,
    /// None once the entry has been popped, and then the other fields mean nothing until it is removed.
    value: Option<T>,
    rank: Rank,
    /// In the lane, its neighbours. In the heap, `prev` is the slot itself and `next` its position.
    prev: u32,
    next: u32,
}

/// Each entry has a value, and a note that stays in its slot and is never moved.
pub(super) struct Heap<T, N = ()> {
    nodes: Vec<Node>,
    head: u32,
    tail: u32,
    slots: Vec<Slot<T, N>>,
    /// The first slot that no key names. The rest follow by `next`.
    vacant: u32,
    keys: u32,
    serial: u64,
    len: usize,
}

impl<T, N: Default> Heap<T, N> {
    pub(super) fn new() -> Self {
        Heap {
            nodes: Vec::new(),
            head: END,
            tail: END,
            slots: Vec::new(),
            vacant: END,
            keys: 0,
            serial: 0,
            len: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn in_lane(&self, slot: u32) -> Option<Node> {
        self.slots.get(slot as usize).map(|entry| Node { rank: entry.rank, slot })
    }

    #[inline]
    fn first(&self) -> Option<Node> {
        match (self.in_lane(self.head), self.nodes.first().copied()) {
            (Some(lane), Some(heap)) => Some(if lane.rank < heap.rank { lane } else { heap }),
            (lane, heap) => lane.or(heap),
        }
    }

    #[inline]
    pub(super) fn earliest(&self) -> u64 {
        let deadline = |node: Option<Node>| node.map_or(u64::MAX, |node| node.rank.deadline);
        deadline(self.in_lane(self.head)).min(deadline(self.nodes.first().copied()))
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, deadline: u64, value: T) -> Key {
        let slot = if self.vacant == END { self.grow() } else { self.vacant };
        let entry = &mut self.slots[slot as usize];
        self.vacant = entry.next;
        // A vacant slot has no value to drop.
        std::mem::forget(entry.value.replace(value));
        self.keys += 1;
        self.len += 1;
        self.link(slot, deadline);
        Key::new(slot)
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.slots.push(Slot {
            note: N::default(),
            value: None,
            rank: Rank { deadline: 0, serial: 0 },
            prev: END,
            next: END,
        });
        u32::try_from(self.slots.len()).expect("fewer than 2^32 timers") - 1
    }

    /// None once the entry has been popped.
    #[inline]
    pub(super) fn value(&mut self, key: &Key) -> Option<&mut T> {
        self.slots[key.slot() as usize].value.as_mut()
    }

    /// It is as the slot's last entry left it.
    #[inline]
    pub(super) fn note(&mut self, key: &Key) -> &mut N {
        &mut self.slots[key.slot() as usize].note
    }

    /// Gives an entry that has not been popped a new deadline.
    #[inline]
    pub(super) fn reschedule(&mut self, key: &Key, deadline: u64) {
        let rank = &mut self.slots[key.slot() as usize].rank;
        if key.slot() == self.tail && rank.deadline <= deadline {
            self.serial += 1;
            *rank = Rank { deadline, serial: self.serial };
        } else {
            self.unlink(key.slot());
            self.link(key.slot(), deadline);
        }
    }

    /// The earliest entry and its deadline, if that is due. The key is a copy, and not for `remove`.
    #[inline]
    pub(super) fn due(&self, now: u64) -> Option<(Key, u64)> {
        self.first()
            .filter(|node| node.rank.deadline <= now)
            .map(|node| (Key::new(node.slot), node.rank.deadline))
    }

    /// Takes the value of the earliest entry, if that is due. Its key stays valid.
    pub(super) fn pop(&mut self, now: u64) -> Option<T> {
        self.take(self.due(now)?.0.slot())
    }

    /// Returns the value, unless it has been popped.
    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let value = self.take(key.slot());
        self.slots[key.slot() as usize].next = std::mem::replace(&mut self.vacant, key.slot());
        self.keys -= 1;
        if self.keys == 0 && self.slots.len() > KEEP {
            self.shrink();
        }
        value
    }

    #[cold]
    fn shrink(&mut self) {
        *self = Heap::new();
    }

    #[inline]
    fn take(&mut self, slot: u32) -> Option<T> {
        let value = self.slots[slot as usize].value.take()?;
        self.len -= 1;
        self.unlink(slot);
        Some(value)
    }

    #[inline(always)]
    fn link(&mut self, slot: u32, deadline: u64) {
        self.serial += 1;
        let rank = Rank { deadline, serial: self.serial };
        match self.later_tail(deadline) {
            None => self.append(Node { rank, slot }),
            Some(tail) => self.link_before(tail, Node { rank, slot }),
        }
    }

    #[inline]
    fn later_tail(&self, deadline: u64) -> Option<Node> {
        self.in_lane(self.tail).filter(|tail| deadline < tail.rank.deadline)
    }

    #[inline(never)]
    fn link_before(&mut self, tail: Node, node: Node) {
        // Or one distant deadline would close the lane to all others.
        self.unlink(tail.slot);
        self.push(tail);
        if self.later_tail(node.rank.deadline).is_some() { self.push(node) } else { self.append(node) }
    }

    #[inline]
    fn append(&mut self, Node { rank, slot }: Node) {
        let prev = std::mem::replace(&mut self.tail, slot);
        *self.slots.get_mut(prev as usize).map_or(&mut self.head, |prev| &mut prev.next) = slot;
        let entry = &mut self.slots[slot as usize];
        (entry.rank, entry.prev, entry.next) = (rank, prev, END);
    }

    #[inline]
    fn unlink(&mut self, slot: u32) {
        let Slot { prev, next, .. } = self.slots[slot as usize];
        if prev != slot {
            *self.slots.get_mut(prev as usize).map_or(&mut self.head, |prev| &mut prev.next) = next;
            *self.slots.get_mut(next as usize).map_or(&mut self.tail, |next| &mut next.prev) = prev;
        } else {
            self.pull(slot, next as usize);
        }
    }

    #[inline(never)]
    fn pull(&mut self, slot: u32, position: usize) {
        if let Some(last) = self.nodes.pop().filter(|last| last.slot != slot) {
            self.settle(position, last);
        }
    }

    fn push(&mut self, node: Node) {
        self.slots[node.slot as usize].prev = node.slot;
        self.nodes.push(node);
        self.settle(self.nodes.len() - 1, node);
    }

    /// Puts `node` where it belongs in the heap, starting from a hole at `hole`.
    fn settle(&mut self, mut hole: usize, node: Node) {
        while hole > 0 && node.rank < self.nodes[(hole - 1) / ARITY].rank {
            self.place(hole, self.nodes[(hole - 1) / ARITY]);
            hole = (hole - 1) / ARITY;
        }
        loop {
            let children = hole * ARITY + 1..(hole * ARITY + 1 + ARITY).min(self.nodes.len());
            let rank = |position: usize| self.nodes[position].rank;
            match children.reduce(|least, child| if rank(child) < rank(least) { child } else { least }) {
                Some(least) if rank(least) < node.rank => {
                    self.place(hole, self.nodes[least]);
                    hole = least;
                }
                _ => return self.place(hole, node),
            }
        }
    }

    #[inline]
    fn place(&mut self, position: usize, node: Node) {
        self.nodes[position] = node;
        self.slots[node.slot as usize].next = position as u32;
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn it_agrees_with_a_sorted_set() {
        for seed in 0..200_u64 {
            let mut state = seed;
            let mut below = |bound: u64| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (state >> 32) % bound
            };
            // An entry's value is the step that armed it, and its rank has the step that last moved it.
            let (mut heap, mut model, mut keys) = (Heap::<_>::new(), BTreeSet::new(), Vec::new());
            let spread = 1 << below(10);
            for step in 0..2000 {
                let (now, pick) = (step / 8, below(keys.len().max(1) as u64) as usize);
                let deadline = if below(50) == 0 { u64::MAX } else { now + 50 + below(spread) };
                match below(8) {
                    0..4 => {
                        keys.push((heap.insert(deadline, step), (deadline, step, step)));
                        model.insert((deadline, step, step));
                    }
                    4..6 if !keys.is_empty() => {
                        let (key, entry) = keys.swap_remove(pick);
                        assert_eq!(heap.remove(key), model.remove(&entry).then_some(entry.2), "seed {seed}");
                    }
                    6 if keys.get(pick).is_some_and(|(_, entry)| model.remove(entry)) => {
                        let (key, entry) = &mut keys[pick];
                        heap.reschedule(key, deadline);
                        *entry = (deadline, step, entry.2);
                        model.insert(*entry);
                    }
                    _ => {
                        let due =
                            model.first().copied().filter(|entry| entry.0 <= now && model.remove(entry));
                        assert_eq!(heap.pop(now), due.map(|entry| entry.2), "seed {seed}");
                    }
                }
                let earliest = model.first().map_or(u64::MAX, |entry| entry.0);
                assert_eq!((heap.len(), heap.earliest()), (model.len(), earliest), "seed {seed}");
            }
        }
    }
}
