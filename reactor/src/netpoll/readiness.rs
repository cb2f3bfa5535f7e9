//! What is known about one descriptor, in one atomic word.
//!
//! ```text
//!  63          32 31       8 7     0
//! |  generation  |   tick   | flags |
//! ```
//!
//! The kernel reports edges, so a flag that is lost is never reported again. Two things could lose or
//! invent one, and each has a field against it:
//!
//! - A task sees `READABLE`, reads until the call would block, and clears the flag, but more data came in
//!   between. Every event advances the **tick**, and a clear applies only to the tick that the task saw.
//! - An event is on its way from the kernel while its descriptor is closed and the word is given to
//!   another. Events carry the **generation** they were registered under, and others are ignored.

use crate::shim::atomic::AtomicU64;
use crate::shim::atomic::Ordering::{AcqRel, Acquire, Release};

/// The flags of a descriptor. A set of them is a `u8`.
pub mod flag {
    /// A read may make progress.
    pub const READABLE: u8 = 1 << 0;
    /// A write may make progress.
    pub const WRITABLE: u8 = 1 << 1;
    /// Nothing more will arrive.
    pub const READ_CLOSED: u8 = 1 << 2;
    /// Nothing more can be sent.
    pub const WRITE_CLOSED: u8 = 1 << 3;
    /// Urgent data is waiting.
    pub const PRIORITY: u8 = 1 << 4;
    /// An error is waiting.
    pub const ERROR: u8 = 1 << 5;
    /// A short read may leave input behind. It is set with `PRIORITY`, and never cleared: the urgent mark
    /// cuts a read short even once its byte is taken.
    pub const MARKED: u8 = 1 << 6;
    /// The netpoller is gone. This ends every wait, whatever it asked for.
    pub(crate) const SHUTDOWN: u8 = 1 << 7;
}

const TICK_ONE: u64 = 1 << 8;
const TICK: u64 = 0xffff_ff00;
const GENERATION_SHIFT: u32 = 32;

/// A descriptor's flags at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot(u64);

impl Snapshot {
    /// The flags that were set.
    #[inline]
    pub fn flags(self) -> u8 {
        self.0 as u8
    }

    /// Whether a wait for any of `wanted` is over.
    #[inline]
    pub(super) fn ends_wait(self, wanted: u8) -> bool {
        self.flags() & (wanted | flag::SHUTDOWN) != 0
    }

    pub(super) fn generation(self) -> u32 {
        (self.0 >> GENERATION_SHIFT) as u32
    }
}

#[derive(Default)]
pub(super) struct Readiness(AtomicU64);

impl Readiness {
    #[inline]
    pub(super) fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Records an event. Returns false, having done nothing, if it is from another generation.
    pub(super) fn set(&self, generation: u32, flags: u8) -> bool {
        let update = |word: u64| {
            let tick = word.wrapping_add(TICK_ONE) & TICK;
            (Snapshot(word).generation() == generation).then_some(word & !TICK | tick | u64::from(flags))
        };
        self.0.fetch_update(AcqRel, Acquire, update).is_ok()
    }

    /// Clears `flags`, unless there has been an event since `seen`.
    #[inline]
    pub(super) fn clear(&self, seen: Snapshot, flags: u8) {
        let flags = u64::from(flags & !flag::SHUTDOWN);
        let update = |word: u64| ((word ^ seen.0) & TICK == 0).then_some(word & !flags);
        let _ = self.0.fetch_update(AcqRel, Acquire, update);
    }

    pub(super) fn shut_down(&self) {
        self.0.fetch_or(flag::SHUTDOWN.into(), AcqRel);
    }

    /// Starts `generation` with no flag set.
    pub(super) fn reset(&self, generation: u32) {
        self.0.swap(u64::from(generation) << GENERATION_SHIFT, Release);
    }
}
