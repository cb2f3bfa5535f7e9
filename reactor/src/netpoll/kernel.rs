//! The netpoller's two halves: where its thread waits, and what other threads use meanwhile.

use super::readiness::flag;
use super::table::{OWN_TOKEN, Table};
use crossbeam_utils::sync::{Parker, Unparker};
use gmp_sys::timer::Timer;
use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

/// Where the polling thread waits.
pub(super) enum Selector {
    Io {
        poll: mio::Poll,
        events: mio::Events,
    },
    /// For a runtime without I/O, which needs no descriptor.
    Bell(Parker),
}

/// What other threads use while one polls.
pub(super) enum Handles {
    Io { registry: mio::Registry, bell: Arc<mio::Waker>, timer: Option<Timer> },
    Bell { bell: Unparker, timer: Option<Timer> },
}

pub(super) fn with_io(max_events: usize, portable: bool) -> io::Result<(Selector, Handles)> {
    let poll = mio::Poll::new()?;
    let registry = poll.registry().try_clone()?;
    let bell = Arc::new(mio::Waker::new(&registry, OWN_TOKEN)?);
    let timer = if portable { None } else { Timer::in_poll(&registry, OWN_TOKEN, &bell)? };
    // The kernel refuses an empty buffer and a huge one. What does not fit comes with the next poll.
    let events = mio::Events::with_capacity(max_events.clamp(1, 1 << 20));
    Ok((Selector::Io { poll, events }, Handles::Io { registry, bell, timer }))
}

pub(super) fn without_io() -> (Selector, Handles) {
    let parker = Parker::new();
    let [bell, timers_bell] = [(); 2].map(|()| parker.unparker().clone());
    let timer = Timer::calling(move || timers_bell.unpark());
    (Selector::Bell(parker), Handles::Bell { bell, timer })
}

impl Handles {
    /// Ends the current wait, or else the next.
    pub(super) fn ring(&self) {
        match self {
            Handles::Io { bell, .. } => bell.wake().expect("the netpoller cannot wake its thread"),
            Handles::Bell { bell, .. } => bell.unpark(),
        }
    }

    pub(super) fn timer(&self) -> Option<&Timer> {
        let (Handles::Io { timer, .. } | Handles::Bell { timer, .. }) = self;
        timer.as_ref()
    }

    pub(super) fn registry(&self) -> io::Result<&mio::Registry> {
        match self {
            Handles::Io { registry, .. } => Ok(registry),
            Handles::Bell { .. } => Err(io::Error::other("this runtime was built without I/O")),
        }
    }
}

impl Selector {
    pub(super) fn wait(&mut self, timeout: Option<Duration>) {
        match (self, timeout) {
            (Selector::Bell(bell), Some(timeout)) => bell.park_timeout(timeout),
            (Selector::Bell(bell), None) => bell.park(),
            (Selector::Io { poll, events }, _) => match poll.poll(events, timeout) {
                Ok(()) => {}
                // A signal is one more reason to return early.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => events.clear(),
                Err(error) => panic!("the netpoller cannot wait for events: {error}"),
            },
        }
    }

    /// Hands on the events of the last wait, and returns how many there were.
    pub(super) fn deliver(&self, table: &Table, ready: &mut Vec<Waker>) -> u64 {
        let Selector::Io { events, .. } = self else { return 0 };
        let events = events.iter().filter(|event| event.token() != OWN_TOKEN);
        events.fold(0, |count, event| {
            table.deliver(event.token(), flags_of(event), ready);
            count + 1
        })
    }
}

fn flags_of(event: &mio::event::Event) -> u8 {
    let when = |condition, flags| if condition { flags } else { 0 };
    when(event.is_readable(), flag::READABLE)
        | when(event.is_writable(), flag::WRITABLE)
        | when(event.is_read_closed(), flag::READ_CLOSED)
        | when(event.is_write_closed(), flag::WRITE_CLOSED)
        | when(event.is_priority(), flag::PRIORITY | flag::MARKED)
        | when(event.is_error(), flag::ERROR)
}
