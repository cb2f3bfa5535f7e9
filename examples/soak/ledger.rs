//! Conservation: every token is dropped exactly once, and received at most once.

use super::fail;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

const CAPACITY: usize = 1 << 18;

// Relaxed throughout, so that the ledger lends the runtime no ordering that it lacks.
static ISSUED: AtomicUsize = AtomicUsize::new(0);
static DROPS: [AtomicU8; CAPACITY] = [const { AtomicU8::new(0) }; CAPACITY];
static RECEIPTS: [AtomicU8; CAPACITY] = [const { AtomicU8::new(0) }; CAPACITY];

/// A message, or a value that a task owns.
#[derive(Debug)]
pub struct Token(usize);

impl Token {
    pub fn issue() -> Token {
        Token(ISSUED.fetch_add(1, Relaxed))
    }

    /// Tokens that one task issues have rising serial numbers.
    pub fn serial(&self) -> usize {
        self.0
    }

    pub fn receive(self) {
        if RECEIPTS[self.0].fetch_add(1, Relaxed) > 0 {
            fail(format_args!("{self:?} was received twice"));
        }
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        DROPS[self.0].fetch_add(1, Relaxed);
    }
}

/// Closes the books of a round whose runtime has ended. Returns how many tokens it had.
pub fn audit() -> usize {
    let issued = ISSUED.swap(0, Relaxed);
    for serial in 0..issued {
        RECEIPTS[serial].store(0, Relaxed);
        let drops = DROPS[serial].swap(0, Relaxed);
        if drops != 1 {
            fail(format_args!("token {serial} of {issued} was dropped {drops} times"));
        }
    }
    issued
}
