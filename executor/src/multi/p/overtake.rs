//! Which Gs may go into the ring while others wait in the overflow.
//!
//! In strict order, a timer would wait for a million spawns. And each step of a request would wait behind thousands
//! of others, and then find its memory in no cache. So a few may overtake, for each batch that the overflow advances.
//! Each kind has a quota of its own, so that a flood of one leaves room for the rest.

use super::BATCH;
use super::ring::CAPACITY;

/// The slots of the ring that only an event's G may take. Without them it would miss its turn just after a flood.
pub(super) const RESERVED: usize = CAPACITY / 8;

/// The event that has woken a G.
#[derive(Clone, Copy, Debug)]
pub(in crate::multi) enum Cause {
    Timer,
    Io,
    /// It comes from the global queue.
    Thread,
}

/// Why a G would overtake.
#[derive(Clone, Copy, Debug)]
pub(super) enum Claim {
    /// It took no further step after its last event.
    Light(Cause),
    Heavy(Cause),
    /// It is a further step of what an event has begun.
    Step,
}

/// How many Gs have overtaken the overflow since it last advanced.
#[derive(Default)]
pub(super) struct Overtakers {
    light: [usize; 3],
    heavy: [usize; 3],
    steps: usize,
}

impl Overtakers {
    /// Counts one more, if it may. Those that come in floods leave some of the ring to the others.
    #[inline]
    pub(super) fn admit(&mut self, claim: Claim, ring_len: usize) -> bool {
        let (count, quota) = match claim {
            Claim::Light(cause) => (&mut self.light[cause as usize], BATCH / 2),
            Claim::Heavy(cause) => (&mut self.heavy[cause as usize], BATCH / 2),
            Claim::Step => (&mut self.steps, 8 * BATCH),
        };
        let spared = match claim {
            Claim::Light(Cause::Timer | Cause::Io) => 0,
            Claim::Heavy(Cause::Timer | Cause::Io) => CAPACITY / 32,
            Claim::Light(Cause::Thread) | Claim::Heavy(Cause::Thread) => CAPACITY / 16,
            Claim::Step => RESERVED,
        };
        let admitted = *count < quota && ring_len + spared < CAPACITY;
        *count += usize::from(admitted);
        // Steps make a batch last longer, which must not leave the light ones a smaller share.
        if admitted && matches!(claim, Claim::Step) && self.steps % BATCH == 0 {
            self.light = [0; 3];
        }
        admitted
    }
}

#[cfg(all(test, not(gmp_loom)))]
mod tests {
    use super::{Cause::*, Claim::*, *};

    #[test]
    fn each_claim_has_a_quota_of_its_own() {
        let mut overtakers = Overtakers::default();
        let mut admitted = |claim| (0..5000).filter(|_| overtakers.admit(claim, 0)).count();
        assert_eq!(admitted(Step), 1024);
        for cause in [Timer, Io, Thread] {
            assert_eq!([Heavy(cause), Light(cause)].map(&mut admitted), [64, 64]);
        }
    }

    #[test]
    fn steps_renew_the_quota_of_the_light_until_their_own_is_spent() {
        let (mut overtakers, mut admitted) = (Overtakers::default(), [0; 3]);
        for _ in 0..5000 {
            for (count, claim) in admitted.iter_mut().zip([Light(Io), Heavy(Io), Step]) {
                *count += usize::from(overtakers.admit(claim, 0));
            }
        }
        assert_eq!(admitted, [9 * 64, 64, 1024]);
    }

    #[test]
    fn floods_leave_room_in_the_ring() {
        let (mut overtakers, mut ring_len) = (Overtakers::default(), 192);
        let filled = [Step, Heavy(Thread), Heavy(Io), Light(Io)].map(|claim| {
            while overtakers.admit(claim, ring_len) {
                ring_len += 1;
            }
            ring_len
        });
        assert_eq!(filled, [224, 240, 248, 256]);
    }
}
