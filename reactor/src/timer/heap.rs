//! A 4-ary min-heap of deadlines whose entries can be moved or removed by key.
//!
//! Four children make it half as deep as a binary heap, and they lie side by side in memory.

const ARITY: usize = 4;
/// The `position` of an entry that has been popped.
const POPPED: u32 = u32::MAX;
/// A heap that empties gives back its memory if it has room for more than this.
const KEEP: usize = 4096;

/// Names an entry from `insert` until `remove`.
#[derive(Debug)]
pub(super) struct Key(u32);

#[derive(Clone, Copy)]
struct Node {
    deadline: u64,
    /// Breaks ties in the order of arming.
    serial: u64,
    slot: u32,
}

impl Node {
    #[inline]
    fn is_before(&self, other: &Node) -> bool {
        (self.deadline, self.serial) < (other.deadline, other.serial)
    }
}

struct Slot<T> {
    position: u32,
    value: Option<T>,
}

pub(super) struct Heap<T> {
    nodes: Vec<Node>,
    slots: Vec<Slot<T>>,
    vacant: Vec<u32>,
    serial: u64,
}

impl<T> Heap<T> {
    pub(super) fn new() -> Heap<T> {
        Heap { nodes: Vec::new(), slots: Vec::new(), vacant: Vec::new(), serial: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(super) fn earliest(&self) -> u64 {
        self.nodes.first().map_or(u64::MAX, |node| node.deadline)
    }

    pub(super) fn insert(&mut self, deadline: u64, value: T) -> Key {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot { position: POPPED, value: None });
            u32::try_from(self.slots.len() - 1).expect("fewer than 2^32 timers")
        });
        self.slots[slot as usize].value = Some(value);
        let key = Key(slot);
        self.schedule(&key, deadline);
        key
    }

    /// None once the entry has been popped.
    pub(super) fn value(&mut self, key: &Key) -> Option<&mut T> {
        self.slots[key.0 as usize].value.as_mut()
    }

    /// Gives an entry that has not been popped its deadline.
    pub(super) fn schedule(&mut self, key: &Key, deadline: u64) {
        self.serial += 1;
        let node = Node { deadline, serial: self.serial, slot: key.0 };
        match self.slots[key.0 as usize].position {
            POPPED => {
                self.nodes.push(node);
                self.settle(self.nodes.len() - 1, node);
            }
            position => self.settle(position as usize, node),
        }
    }

    /// Takes the value of the earliest entry, if that is due. Its key stays valid.
    pub(super) fn pop(&mut self, now: u64) -> Option<T> {
        let slot = self.nodes.first().filter(|node| node.deadline <= now)?.slot;
        self.unlink(slot)
    }

    /// Returns the value, unless it has been popped.
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let value = self.unlink(key.0);
        self.vacant.push(key.0);
        if self.slots.len() > KEEP && self.vacant.len() == self.slots.len() {
            *self = Heap::new();
        }
        value
    }

    fn unlink(&mut self, slot: u32) -> Option<T> {
        let slot = &mut self.slots[slot as usize];
        let (value, position) = (slot.value.take()?, std::mem::replace(&mut slot.position, POPPED) as usize);
        let last = self.nodes.pop().expect("an entry with a value has a node");
        if position < self.nodes.len() {
            self.settle(position, last);
        }
        Some(value)
    }

    /// Puts `node` where it belongs, starting from a hole at `hole`.
    fn settle(&mut self, mut hole: usize, node: Node) {
        while hole > 0 && node.is_before(&self.nodes[(hole - 1) / ARITY]) {
            self.place(hole, self.nodes[(hole - 1) / ARITY]);
            hole = (hole - 1) / ARITY;
        }
        loop {
            let children = hole * ARITY + 1..(hole * ARITY + 1 + ARITY).min(self.nodes.len());
            match children.reduce(
                |least, child| if self.nodes[child].is_before(&self.nodes[least]) { child } else { least },
            ) {
                Some(least) if self.nodes[least].is_before(&node) => {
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
        self.slots[node.slot as usize].position = position as u32;
    }
}
