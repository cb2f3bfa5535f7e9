//! Giving a P back to a thread that has had one all along.
//!
//! Allocators keep memory for each thread, and what is free there serves no other. If a P stayed with whichever M it
//! was last handed to, each of them would come to hold a P's worth. So one M for each P is a *regular*, and the others
//! only *stand in* until a regular is free.

use super::MultiM;
use crate::multi::p::{MOrder as Order, Owner};
use crate::units::MILLISECOND;

/// From when a stand-in first has a P until it gives one back. That costs a wake-up, which is about a hundredth of this.
const TERM: u64 = 4 * MILLISECOND;

/// Where a stand-in is in its term.
#[derive(Clone, Copy, Default)]
pub(super) enum Term {
    #[default]
    NotBegun,
    EndsAt(u64),
    /// It has given its P back, and is listed as a sleeper already.
    Ended,
}

impl MultiM {
    /// None if this M is a stand-in, and has given `p` to a regular.
    #[inline]
    pub(super) fn keep_or_give_back(&self, p: Owner, now: u64) -> Option<Owner> {
        if self.handle.is_regular() { Some(p) } else { self.stand_in(p, now) }
    }

    #[cold]
    fn stand_in(&self, mut p: Owner, now: u64) -> Option<Owner> {
        if self.sched.add_regular() {
            self.handle.make_regular();
            return Some(p);
        }
        let regular = match self.term.get() {
            Term::EndsAt(end) if now < end || !p.has_work() => return Some(p),
            Term::EndsAt(_) => self.sched.idle().change_places(&self.handle),
            Term::NotBegun | Term::Ended => None,
        };
        let Some(regular) = regular else {
            self.term.set(Term::EndsAt(now + TERM));
            return Some(p);
        };
        self.term.set(Term::Ended);
        p.set_m(None);
        p.audit().interrupt_round();
        regular.mailbox().post(Order::Schedule { p, spinning: self.handle.set_spinning(false) });
        None
    }
}
