//! Who is parked on which futex.
//!
//! Each waiter is a node on its own stack, so nothing here allocates. A bucket lists the first waiter of each of its
//! addresses, and the waiters of one address form a ring, in the order of their arrival.
//!
//! A waiter is *queued*, then *chosen* by whoever unlinks it under the bucket's lock, and then *woken*. Its links belong
//! to the lock while it is queued and to the [`Woken`] while it is chosen. It may go once it is woken or withdrawn.

use crate::shim::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::*, fence};
use gmp_lock::Lock;
use std::cell::Cell;
use std::ptr::{self, NonNull};

/// What a waiter is woken through.
pub(crate) trait Sleeper: Send {
    /// Whether it will never run again, so that a wake would be lost on it.
    fn is_gone(&self) -> bool;
}

type Link<S> = Option<NonNull<Waiter<S>>>;

pub(crate) struct Waiter<S> {
    address: usize,
    bitset: u32,
    sleeper: Cell<Option<S>>,
    /// Both are `None` unless it is queued, but that `next` also chains those that are chosen.
    prev: Cell<Link<S>>,
    next: Cell<Link<S>>,
    /// In the first of a ring: the first of the bucket's next ring.
    other: Cell<Link<S>>,
    woken: AtomicBool,
}

// SAFETY: each cell has one owner at a time, by the rule above.
unsafe impl<S: Send> Sync for Waiter<S> {}

impl<S> Waiter<S> {
    pub(crate) fn new(address: usize, bitset: u32, sleeper: S) -> Waiter<S> {
        let (prev, next, other) = Default::default();
        Waiter { address, bitset, sleeper: Some(sleeper).into(), prev, next, other, woken: false.into() }
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.woken.load(Acquire)
    }
}

/// The first waiter of the first ring.
struct Rings<S>(Cell<Link<S>>);

// SAFETY: it stands for shared references to waiters, which are `Sync`.
unsafe impl<S: Send> Send for Rings<S> {}

impl<S> Rings<S> {
    fn at(&self, link: Link<S>) -> Option<&Waiter<S>> {
        // SAFETY: links lead only to waiters that are queued, and none leaves while its bucket is locked.
        link.map(|waiter| unsafe { waiter.as_ref() })
    }

    /// The link that leads to the ring of `address`, or else the empty one at the end.
    fn find(&self, address: usize) -> &Cell<Link<S>> {
        let mut link = &self.0;
        while let Some(first) = self.at(link.get()).filter(|first| first.address != address) {
            link = &first.other;
        }
        link
    }

    fn join(&self, before: Link<S>, after: Link<S>) {
        self.at(before).expect("a ring has no end").next.set(after);
        self.at(after).expect("a ring has no end").prev.set(before);
    }

    fn push(&self, waiter: &Waiter<S>) {
        let (link, new) = (self.find(waiter.address), Some(waiter.into()));
        match self.at(link.get()) {
            Some(first) => {
                self.join(first.prev.get(), new);
                self.join(new, link.get());
            }
            None => {
                link.set(new);
                self.join(new, new);
            }
        }
    }

    fn remove(&self, waiter: &Waiter<S>) {
        let (link, this) = (self.find(waiter.address), Some(waiter.into()));
        let (prev, next) = (waiter.prev.take(), waiter.next.take());
        if next == this {
            return link.set(waiter.other.take());
        }
        self.join(prev, next);
        if link.get() == this {
            self.at(next).expect("a ring has no end").other.set(waiter.other.take());
            link.set(next);
        }
    }

    /// The ring that starts at `first`. The waiter that was given last may be removed meanwhile.
    fn ring(&self, first: Link<S>) -> impl Iterator<Item = &Waiter<S>> {
        let (last, mut next) = (self.at(first).and_then(|first| first.prev.get()), first);
        std::iter::from_fn(move || {
            let waiter = self.at(next)?;
            next = waiter.next.get().filter(|_| next != last);
            Some(waiter)
        })
    }
}

struct Bucket<S> {
    /// How many waiters are queued, or are about to be.
    parked: AtomicUsize,
    /// How many threads wait in the kernel on its addresses, or are about to.
    blocked: AtomicUsize,
    rings: Lock<Rings<S>>,
}

impl<S: Sleeper> Bucket<S> {
    /// Unlinks waiters of `address` that share a bit with `bitset`, until `count` of them can run.
    fn choose(&self, rings: &Rings<S>, address: usize, bitset: u32, count: usize) -> Woken<S> {
        let (mut woken, mut last) = (Woken { first: None, count: 0 }, None::<&Waiter<S>>);
        for waiter in rings.ring(rings.find(address).get()).filter(|waiter| waiter.bitset & bitset != 0) {
            rings.remove(waiter);
            self.parked.fetch_sub(1, Relaxed);
            match last.replace(waiter) {
                Some(last) => last.next.set(Some(waiter.into())),
                None => woken.first = Some(waiter.into()),
            }
            let sleeper = waiter.sleeper.take();
            woken.count += usize::from(sleeper.as_ref().is_some_and(|sleeper| !sleeper.is_gone()));
            waiter.sleeper.set(sleeper);
            if woken.count >= count {
                break;
            }
        }
        woken
    }
}

/// `N` is a power of two.
pub(crate) struct Table<S, const N: usize>([Bucket<S>; N]);

impl<S: Sleeper, const N: usize> Table<S, N> {
    #[cfg(not(all(gmp_loom, test)))]
    pub(crate) const fn new() -> Self {
        Table(
            [const {
                let rings = Lock::new(Rings(Cell::new(None)));
                Bucket { parked: AtomicUsize::new(0), blocked: AtomicUsize::new(0), rings }
            }; N],
        )
    }

    #[cfg(all(gmp_loom, test))]
    pub(crate) fn new() -> Self {
        let bucket = |_| Bucket { parked: 0.into(), blocked: 0.into(), rings: Lock::new(Rings(None.into())) };
        let table = Table(std::array::from_fn(bucket));
        table.0.iter().for_each(|bucket| drop(bucket.rings.lock()));
        table
    }

    fn bucket(&self, address: usize) -> &Bucket<S> {
        &self.0[((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % N]
    }

    /// Queues `waiter` if `is_expected`, which reads the futex's word. Returns whether it did.
    ///
    /// # Safety
    /// The waiter is new. If it is queued, it stays where it is until it is woken or withdrawn.
    pub(crate) unsafe fn enqueue(&self, waiter: &Waiter<S>, is_expected: impl FnOnce() -> bool) -> bool {
        let bucket = self.bucket(waiter.address);
        let rings = bucket.rings.lock();
        bucket.parked.fetch_add(1, Relaxed);
        // Pairs with the fence in `may_have_parked`: either this sees the new word, or that sees the count.
        fence(SeqCst);
        let queued = is_expected();
        if queued {
            rings.push(waiter);
        } else {
            bucket.parked.fetch_sub(1, Relaxed);
        }
        queued
    }

    /// Takes a waiter out again. Returns false if it has been chosen, and so is or will be woken.
    pub(crate) fn withdraw(&self, waiter: &Waiter<S>) -> bool {
        let bucket = self.bucket(waiter.address);
        let rings = bucket.rings.lock();
        // Only the lock's holder writes `prev`.
        let queued = waiter.prev.get().is_some();
        if queued {
            rings.remove(waiter);
            bucket.parked.fetch_sub(1, Relaxed);
        }
        queued
    }

    /// Calls `wait`, which waits for `address` in the kernel.
    pub(crate) fn block<R>(&self, address: usize, wait: impl FnOnce() -> R) -> R {
        let blocked = &self.bucket(address).blocked;
        blocked.fetch_add(1, Relaxed);
        // As in `enqueue`. It is the kernel that reads the word.
        fence(SeqCst);
        let result = wait();
        blocked.fetch_sub(1, Relaxed);
        result
    }

    /// The first step of a wake, after the word has been changed.
    pub(crate) fn may_have_parked(&self, address: usize) -> bool {
        // Pairs with the fences in `enqueue` and `block`.
        fence(SeqCst);
        self.bucket(address).parked.load(Relaxed) != 0
    }

    /// Comes after [`may_have_parked`](Self::may_have_parked).
    pub(crate) fn may_have_blocked(&self, address: usize) -> bool {
        self.bucket(address).blocked.load(Relaxed) != 0
    }

    /// Chooses up to `count` waiters of `address` that share a bit with `bitset`, and one at least.
    pub(crate) fn choose(&self, address: usize, bitset: u32, count: usize) -> Woken<S> {
        let bucket = self.bucket(address);
        bucket.choose(&bucket.rings.lock(), address, bitset, count)
    }

    pub(crate) fn choose_everyone(&self, all: &Mailbox<S>) {
        // As in `may_have_parked`.
        fence(SeqCst);
        for bucket in self.0.iter().filter(|bucket| bucket.parked.load(Relaxed) != 0) {
            let rings = bucket.rings.lock();
            while let Some(first) = rings.at(rings.0.get()) {
                all.post(bucket.choose(&rings, first.address, u32::MAX, usize::MAX));
            }
        }
    }

    /// Shows `see` each waiter's address and sleeper, under a lock.
    pub(crate) fn visit(&self, mut see: impl FnMut(usize, &S)) {
        for bucket in self.0.iter().filter(|bucket| bucket.parked.load(Relaxed) != 0) {
            let rings = bucket.rings.lock();
            let firsts = std::iter::successors(rings.at(rings.0.get()), |first| rings.at(first.other.get()));
            for waiter in firsts.flat_map(|first| rings.ring(Some(first.into()))) {
                let sleeper = waiter.sleeper.take();
                sleeper.iter().for_each(|sleeper| see(waiter.address, sleeper));
                waiter.sleeper.set(sleeper);
            }
        }
    }
}

/// Waiters that have been chosen. Each counts as woken from when this gives its sleeper, which must then be told.
#[must_use]
pub(crate) struct Woken<S> {
    first: Link<S>,
    /// How many of them could run when they were chosen.
    pub(crate) count: usize,
}

// SAFETY: as for `Rings`.
unsafe impl<S: Send> Send for Woken<S> {}

impl<S> Woken<S> {
    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Its first waiter is still only chosen, and its `next` is the caller's.
    fn pop(&mut self) -> Link<S> {
        let first = self.first?;
        // SAFETY: a waiter that is chosen stays until it is woken.
        self.first = unsafe { first.as_ref() }.next.take();
        Some(first)
    }
}

impl<S> Iterator for Woken<S> {
    type Item = S;

    fn next(&mut self) -> Option<S> {
        let waiter = self.pop()?.as_ptr();
        // SAFETY: it is there until the store, which is the last use of it.
        unsafe {
            let sleeper = (*waiter).sleeper.take();
            (*waiter).woken.store(true, Release);
            sleeper
        }
    }
}

/// Chosen waiters on their way to another thread. It takes no lock, so a signal handler may post.
pub(crate) struct Mailbox<S>(AtomicPtr<Waiter<S>>);

#[cfg(all(gmp_loom, test))]
impl<S> Default for Mailbox<S> {
    fn default() -> Self {
        Mailbox(AtomicPtr::new(ptr::null_mut()))
    }
}

impl<S: Send> Mailbox<S> {
    #[cfg(not(all(gmp_loom, test)))]
    pub(crate) const fn new() -> Self {
        Mailbox(AtomicPtr::new(ptr::null_mut()))
    }

    /// Returns whether it was found empty, so that whoever takes from it must be told.
    pub(crate) fn post(&self, mut woken: Woken<S>) -> bool {
        let mut was_empty = false;
        while let Some(waiter) = woken.pop() {
            let (Ok(before) | Err(before)) = self.0.fetch_update(Release, Relaxed, |first| {
                // SAFETY: the waiter is ours until the exchange succeeds.
                unsafe { waiter.as_ref() }.next.set(NonNull::new(first));
                Some(waiter.as_ptr())
            });
            was_empty |= before.is_null();
        }
        was_empty
    }

    pub(crate) fn take(&self) -> Woken<S> {
        Woken { first: NonNull::new(self.0.swap(ptr::null_mut(), Acquire)), count: 0 }
    }
}
