//! Recording what the scheduler does, for `GMP_DEBUG=trace=FILE`.

use super::Kind;
use crate::g::{Runnable, Site};
use crate::m::Worker;
use crate::sched::Sched;
use crate::shim::{Mutex, lock};
use gmp_reactor::nanotime;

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
pub(crate) struct Recorder(Mutex<(Vec<Event>, u64)>);

impl Sched {
    /// Takes the events so far, and the number that there was no room for.
    pub fn take_trace(&self) -> (Vec<Event>, u64) {
        std::mem::take(&mut lock(&self.recorder.0))
    }

    /// Records something that takes no time.
    #[inline]
    pub(crate) fn trace(&self, p: usize, what: impl FnOnce() -> Happening) {
        if self.config.trace {
            let now = nanotime();
            self.record(Event { track: Track::P(p), start: now, end: now, what: what() });
        }
    }

    fn record(&self, event: Event) {
        let (events, dropped) = &mut *lock(&self.recorder.0);
        if events.len() < CAPACITY { events.push(event) } else { *dropped += 1 }
    }
}

impl Worker {
    /// The part of starting a run that is there only for debugging.
    #[cold]
    pub(crate) fn instrument_start(&self, g: &Runnable) {
        if self.sched.config.trace {
            let header = g.header();
            let name = g.routine().and_then(|routine| routine.name()).map(Box::from);
            let what = Happening::Run { g: header.id.get(), kind: header.kind, name, site: header.site };
            self.traced.set(Some((nanotime(), what)));
        }
        self.sched.jitter();
    }

    /// Likewise for its end. `kept_p` says whether the M still has the P that it began with.
    #[cold]
    pub(crate) fn instrument_end(&self, kept_p: bool) {
        if let Some((start, what)) = self.traced.take() {
            let p = self.p_id.get().filter(|_| kept_p || self.fifo.is_some());
            let track = p.map_or(Track::M(self.m.id), Track::P);
            self.sched.record(Event { track, start, end: nanotime(), what });
        }
        self.sched.jitter();
    }
}
