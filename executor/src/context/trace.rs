//! Recording what the scheduler does, for `GMP_DEBUG=trace=FILE`.

use crate::shim::{Mutex, lock};
use crate::task::{Kind, Site};

/// Events beyond this many are counted and dropped, until someone takes them.
const CAPACITY: usize = 1 << 16;

/// Where an event belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Track {
    /// The P of this number.
    P(usize),
    /// The M of this id, which had no P or lost it.
    M(u64),
}

/// What happened.
#[derive(Clone, Debug)]
pub enum Happening {
    /// A G ran.
    Run {
        /// Its id.
        g: u64,
        /// What it is.
        kind: Kind,
        /// Its name.
        name: Option<Box<str>>,
        /// Where it was spawned.
        site: Site,
    },
    /// A P stole Gs.
    Steal {
        /// The victim's number.
        from: usize,
        /// How many.
        count: usize,
    },
    /// A P left its M.
    HandOff {
        /// The id and spawn site of the G that held up the M.
        from: Option<(u64, Site)>,
    },
}

/// One entry of a trace.
#[derive(Clone, Debug)]
pub struct Event {
    /// Where.
    pub track: Track,
    /// When it began, on `nanotime`.
    pub start: u64,
    /// When it ended.
    pub end: u64,
    /// What.
    pub what: Happening,
}

#[derive(Default)]
pub(super) struct Recorder(Mutex<(Vec<Event>, u64)>);

impl Recorder {
    /// Takes the events so far, and the number that there was no room for.
    pub(super) fn take(&self) -> (Vec<Event>, u64) {
        std::mem::take(&mut lock(&self.0))
    }

    pub(super) fn record(&self, event: Event) {
        let (events, dropped) = &mut *lock(&self.0);
        if events.len() < CAPACITY { events.push(event) } else { *dropped += 1 }
    }
}
