//! What a netpoller needs to have several of mio's polls.

use std::time::Duration;

/// Something that mio can watch.
pub trait Source: mio::event::Source {
    /// The same for any two that a single poll would refuse to watch at once.
    fn number(&self) -> usize;
}

#[cfg(not(target_os = "linux"))]
impl<S: mio::event::Source> Source for S {
    fn number(&self) -> usize {
        0
    }
}

/// Waits for any of several polls to have events, without taking those.
pub struct PollSet;

impl PollSet {
    /// If not, it only ever says that all may have events, at once.
    pub const WORKS: bool = false;

    /// It must not be used once they are closed.
    pub fn new(_polls: &[mio::Poll]) -> PollSet {
        PollSet
    }

    /// It may return early.
    pub fn wait(&mut self, _timeout: Option<Duration>) {}

    /// What the last wait found of the poll at this index.
    pub fn has_events(&self, _index: usize) -> bool {
        true
    }
}
