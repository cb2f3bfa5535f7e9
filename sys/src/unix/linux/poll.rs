//! An epoll instance is itself readable while it has events. Nesting it in another would take that one's lock for
//! each event, even with nobody asleep; `poll` attaches only while it waits.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

pub use crate::portable::poll::Source;

impl<S: mio::event::Source + AsRawFd> Source for S {
    fn number(&self) -> usize {
        self.as_raw_fd() as usize
    }
}

pub struct PollSet(Vec<libc::pollfd>);

impl PollSet {
    pub const WORKS: bool = true;

    pub fn new(polls: &[mio::Poll]) -> PollSet {
        let entry =
            |poll: &mio::Poll| libc::pollfd { fd: poll.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        PollSet(polls.iter().map(entry).collect())
    }

    pub fn wait(&mut self, timeout: Option<Duration>) {
        let millis =
            timeout.map_or(-1, |time| time.as_nanos().div_ceil(1_000_000).min(i32::MAX as u128) as i32);
        // SAFETY: it writes only within the entries.
        let result = unsafe { libc::poll(self.0.as_mut_ptr(), self.0.len() as libc::nfds_t, millis) };
        if let Err(error) = crate::unix::check(result) {
            assert!(
                error.kind() == io::ErrorKind::Interrupted,
                "the netpoller cannot wait for events: {error}"
            );
        }
    }

    pub fn has_events(&self, index: usize) -> bool {
        self.0[index].revents != 0
    }
}
