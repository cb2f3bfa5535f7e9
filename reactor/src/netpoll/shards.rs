//! A runtime's shards: one for every eight Ps, so that no lock of ours or of the kernel's is every socket's.
//!
//! A source's number decides its shard, so the kernel still refuses to watch one twice. Busy Ps poll the shards in
//! turn. The one sleeper waits for them all, and only while it does is there anything that their events share.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use gmp_sys::poll::PollSet;
use gmp_sys::timer::Timer;

use super::desc::PollDesc;
use super::shard::Shard;
use super::table::OWN_TOKEN;
use super::{Handles, IoCount};
use crate::shim::Mutex;

const PS_FOR_A_SHARD: usize = 8;
/// Each takes two descriptors, and some of the sleeper's time.
const MAX_SHARDS: usize = 32;

pub(super) struct Shards {
    /// The first also has the netpoller's own bell and timer.
    all: Box<[Arc<Shard>]>,
    /// What the sleeper waits for, if there are several.
    set: Option<Mutex<PollSet>>,
}

impl Shards {
    pub(super) fn new(procs: usize, max_events: usize, portable: bool) -> io::Result<(Shards, Handles)> {
        let count =
            if PollSet::WORKS && !portable { procs.div_ceil(PS_FOR_A_SHARD).clamp(1, MAX_SHARDS) } else { 1 };
        let polls = (0..count).map(|_| mio::Poll::new()).collect::<io::Result<Vec<_>>>()?;
        let bell = Arc::new(mio::Waker::new(polls[0].registry(), OWN_TOKEN)?);
        let timer = if portable { None } else { Timer::in_poll(polls[0].registry(), OWN_TOKEN, &bell)? };
        let ring = Box::new(move || bell.wake().expect("the netpoller cannot wake its thread"));
        let set = (count > 1).then(|| Mutex::new(PollSet::new(&polls)));
        let all = polls.into_iter().map(|poll| Shard::new(poll, max_events).map(Arc::new));
        Ok((Shards { all: all.collect::<io::Result<_>>()?, set }, Handles { ring, timer }))
    }

    pub(super) fn of(&self, number: usize) -> &Arc<Shard> {
        &self.all[number % self.all.len()]
    }

    /// With fewer Ps than shards, each takes several.
    pub(super) fn poll_now(&self, turn: usize, procs: usize, ready: &mut Vec<Waker>) {
        let step = self.all.len().min(procs.max(1));
        let shards = self.all.iter().skip(turn % step).step_by(step);
        shards.filter(|shard| shard.table().any_in_use()).for_each(|shard| shard.poll_now(ready));
    }

    /// Gives `sleep` the way to wait for any event.
    pub(super) fn poll_with(
        &self,
        sleep: impl FnOnce(&mut dyn FnMut(Option<Duration>)),
        ready: &mut Vec<Waker>,
    ) {
        let Some(mut set) = self.set.as_ref().map(Mutex::lock) else {
            return self.all[0].poll_with(sleep, ready);
        };
        let sleep_in_set = |take_first: &mut dyn FnMut(Option<Duration>)| {
            sleep(&mut |timeout| {
                set.wait(timeout);
                if set.has_events(0) {
                    take_first(Some(Duration::ZERO));
                }
            });
        };
        self.all[0].poll_with(sleep_in_set, ready);
        let others = self.all.iter().enumerate().skip(1).filter(|&(index, _)| set.has_events(index));
        others.for_each(|(_, shard)| shard.poll_now(ready));
    }

    #[inline]
    pub(super) fn has_sources(&self) -> bool {
        self.all.iter().any(|shard| shard.table().any_in_use())
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.all.iter().flat_map(|shard| shard.table().iter()).any(PollDesc::has_waiters)
    }

    pub(super) fn counted(&self, what: IoCount) -> u64 {
        self.all.iter().map(|shard| shard.counted(what)).sum()
    }

    pub(super) fn shut_down(&self, ready: &mut Vec<Waker>) {
        self.all.iter().for_each(|shard| shard.shut_down(ready));
    }
}
