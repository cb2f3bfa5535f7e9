//! For systems that mio does not know, where a netpoller is only a place to sleep.

use std::io;
use std::task::Waker;
use std::time::Duration;

use super::{Handles, IoCount};

pub(super) struct Shards(());

impl Shards {
    pub(super) fn new(_procs: usize, _max_events: usize, _portable: bool) -> io::Result<(Shards, Handles)> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "gmp has no I/O on this platform"))
    }

    pub(super) fn poll_now(&self, _turn: usize, _procs: usize, _: &mut Vec<Waker>) {}

    pub(super) fn poll_with(&self, _: impl FnOnce(&mut dyn FnMut(Option<Duration>)), _: &mut Vec<Waker>) {}

    pub(super) fn has_sources(&self) -> bool {
        false
    }

    pub(super) fn has_waiters(&self) -> bool {
        false
    }

    pub(super) fn counted(&self, _: IoCount) -> u64 {
        0
    }

    pub(super) fn shut_down(&self, _: &mut Vec<Waker>) {}
}
