//! The current-thread scheduler: whoever is in `block_on` is its only M.

use super::m::CurrentM;
use crate::config::Config;
use crate::context::{self, Core, Count, M, MStatus, Runtime};
use crate::goroutine::{Carrier, blocking, wait_inside};
use crate::scheduler::{MView, PView, SchedView, Scheduler};
use crate::shim::{Mutex, lock};
use crate::task::{Home, Runnable, SharedQueue};
use crate::threads::{Client, Threads};
use gmp_reactor::Netpoller;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};
use std::thread::JoinHandle;

pub(crate) struct Current {
    core: Arc<Core>,
    threads: Threads,
    global: Arc<SharedQueue>,
    status: Arc<MStatus>,
    turns: Mutex<Turns>,
}

/// Callers of `block_on` take turns to be the M. Until then, each polls its own future.
#[derive(Default)]
struct Turns {
    /// None while a caller has it, and after shutdown.
    m: Option<Box<CurrentM>>,
    /// Of those who wait for it, each with the address of its `Caller`.
    waiting: Vec<(usize, Waker)>,
}

/// A caller of `block_on`, first waiting for the M and then holding it.
struct Caller<'a> {
    turns: &'a Mutex<Turns>,
    m: Option<Box<CurrentM>>,
}

impl Caller<'_> {
    fn stop_waiting(&self, turns: &mut Turns) -> Option<Waker> {
        let index = turns.waiting.iter().position(|(key, _)| *key == std::ptr::from_ref(self).addr())?;
        Some(turns.waiting.remove(index).1)
    }

    /// Takes the M if it is free. If not, has `waker` woken when it is.
    fn try_take_m(&mut self, waker: Option<Waker>) -> bool {
        let mut turns = lock(self.turns);
        let _stale = self.stop_waiting(&mut turns);
        self.m = turns.m.take();
        if self.m.is_none() {
            turns.waiting.extend(waker.map(|waker| (std::ptr::from_ref(self).addr(), waker)));
        }
        drop(turns);
        self.m.is_some()
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.m.iter().for_each(|m| m.g0().release_stacks());
        let mut turns = lock(self.turns);
        let _stale = self.stop_waiting(&mut turns);
        let waiting = self.m.take().map(|m| {
            turns.m = Some(m);
            std::mem::take(&mut turns.waiting)
        });
        drop(turns);
        waiting.into_iter().flatten().for_each(|(_, waker)| waker.wake());
    }
}

impl Current {
    /// It lives until it is closed.
    pub(crate) fn new(config: Config, poller: Arc<Netpoller>) -> Arc<Current> {
        let sched = Arc::new_cyclic(|me: &Weak<Current>| {
            let core = Core::new(config, poller, me.clone());
            core.add_p();
            let threads = Threads::new(core.clone(), me.clone(), 0);
            Current {
                core,
                threads,
                global: Arc::default(),
                status: MStatus::new(0),
                turns: Mutex::default(),
            }
        });
        lock(&sched.turns).m =
            Some(Box::new(CurrentM::new(sched.clone(), sched.status.clone(), sched.global.clone())));
        sched
    }
}

impl Home for Current {
    fn inject(&self, g: Runnable) {
        if let Some(g) = self.threads.intercept(g) {
            self.core.count(None, Count::RemoteReadies);
            self.global.push_or_dispose(g, |g| self.threads.dispose(g));
            self.core.poller().wake_by(0);
        }
    }
}

impl Runtime for Current {
    fn core(&self) -> &Arc<Core> {
        &self.core
    }

    fn submit_job(&self, g: Runnable) {
        self.threads.admit_job(g).into_iter().for_each(|g| self.threads.send_job(g));
    }
}

impl Client for Current {
    fn threads(&self) -> &Threads {
        &self.threads
    }

    fn wake_by(&self, deadline: u64) {
        self.core.poller().wake_by(deadline);
    }
}

impl Scheduler for Current {
    fn block_on(self: Arc<Self>, mut future: Pin<&mut dyn Future<Output = ()>>) {
        let mut caller = Caller { turns: &self.turns, m: None };
        if !caller.try_take_m(None) {
            let m_or_end = poll_fn(|cx| match caller.try_take_m(Some(cx.waker().clone())) {
                true => Poll::Ready(()),
                false => future.as_mut().poll(cx),
            });
            wait_inside(self.clone(), pin!(m_or_end));
        }
        if let Some(m) = caller.m.as_deref() {
            let _entered = context::enter(self.clone());
            self.status.claim_thread();
            // The caller may be a G of another runtime, whose thread this now keeps.
            let ended = blocking(|| context::install(m, || m.run_until(future)));
            debug_assert!(ended, "an M that nobody holds runs no goroutine");
        }
    }

    fn procs(&self) -> usize {
        1
    }

    fn set_procs(&self, procs: usize) -> usize {
        assert!(
            procs == 1,
            "a current-thread runtime has exactly one P: build a multi-thread one to have {procs}"
        );
        1
    }

    fn callers_m(&self) -> Option<&Arc<MStatus>> {
        Some(&self.status)
    }

    fn has_queued(&self) -> bool {
        !self.global.is_empty()
    }

    fn global_len(&self) -> usize {
        self.global.len()
    }

    fn local_len(&self, p: usize) -> usize {
        self.core.ps().get(p).map_or(0, |p| p.metrics().queued())
    }

    fn view(&self) -> SchedView {
        let p = self.core.ps().get(0).expect("a runtime has a P");
        let (idle, runs) = (p.metrics().is_idle(), self.status.runs());
        let p = PView { idle, runs, m: (!idle).then_some(0), timers: p.timers().len(), ..PView::default() };
        let m = MView { idle, ..MView::of(&self.status) };
        SchedView { ps: vec![p], ms: vec![m], ..SchedView::default() }
    }

    fn close(&self, then: Box<dyn FnOnce() + Send>) -> Option<JoinHandle<()>> {
        let m = lock(&self.turns).m.take();
        m.into_iter().for_each(|m| m.drain());
        then();
        None
    }

    fn take_queued(&self, last: bool) -> Vec<Runnable> {
        self.global.take_all(last)
    }
}
