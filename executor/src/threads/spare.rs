//! The life of a thread, and the M that it is while no scheduler has it: one for jobs or a locked goroutine.

use super::pool::Client;
use super::thread::{Afterwards, Duty, Order, Thread};
use crate::context::{self, Locals, M, MBase, call, fastrand};
use crate::goroutine::{self, Carrier, G0, Left, Routine};
use crate::lanes::{Lane, Measure, Runner, SHORT, Stopwatch};
use crate::task::{Failure, Kind, RunQueue, Runnable, Running};
use gmp_reactor::nanotime;
use gmp_stackful::can_switch;
use gmp_sys::thread::{ThreadState, has_children};
use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

/// Where jobs always block, the kernel is asked about one in this many. That saves four system calls for each.
const BLOCKER_SAMPLE: u32 = 8;

struct SpareM {
    base: MBase,
    client: Arc<dyn Client>,
    thread: Arc<Thread>,
    g0: G0,
    /// The lane whose job it is running, unless it has stepped aside.
    lane: Cell<Option<Arc<Lane>>>,
}

/// The body of every thread. Its first order is on its way.
pub(super) fn main(client: Arc<dyn Client>, thread: Arc<Thread>) {
    thread.status().claim_thread();
    let gopark = if can_switch() { goroutine::gopark::<SpareM> } else { gopark_in_place };
    let base = MBase::new(client.clone().into_runtime(), thread.status().clone(), gopark);
    let m = SpareM { base, client: client.clone(), thread: thread.clone(), g0: G0::new(), lane: None.into() };
    let (threads, config) = (client.threads(), client.core().config());
    let (duty, afterwards) = context::install(&m, || {
        let mut order = thread.mailbox().receive();
        call(&config.on_thread_start);
        let state = ThreadState::of_this_thread();
        let (duty, afterwards) = loop {
            let duty = order.duty();
            match (duty, m.carry_out(order, &state)) {
                (Some(duty), Afterwards::Reuse) => order = threads.rest(&thread, duty),
                last => break last,
            }
        };
        if afterwards != Afterwards::Stay {
            call(&config.on_thread_stop);
        }
        (duty, afterwards)
    });
    drop(m);
    // Linux's parent-death signal follows the thread that forked.
    let is_parent = !client.core().is_closed() && has_children();
    threads.end(&thread, duty, afterwards != Afterwards::Stay && !is_parent);
    drop((client, thread));
    while is_parent && has_children() {
        std::thread::sleep(Duration::from_secs(1));
    }
    if afterwards == Afterwards::Stay {
        stay();
    }
}

impl SpareM {
    fn carry_out(&self, order: Order, state: &ThreadState) -> Afterwards {
        match order {
            Order::Schedule(schedule) => schedule(self.thread.status().clone(), state),
            Order::Locked(g) => self.run_locked(g),
            Order::Jobs(lane) => self.run_jobs(&lane, state),
            Order::Trim => {
                self.client.threads().trim();
                Afterwards::Reuse
            }
            Order::Exit => Afterwards::Exit,
        }
    }

    fn run_jobs(&self, lane: &Arc<Lane>, state: &ThreadState) -> Afterwards {
        let (threads, status) = (self.client.threads(), self.thread.status());
        let mut ended = None;
        loop {
            let now = nanotime();
            self.base.core().set_coarse_now(now);
            let (g, calls) = lane.next(Runner::new(status, now), ended, None);
            threads.answer(lane, calls);
            let Some(g) = g else { return Afterwards::Reuse };
            ended = Some(self.run_job(lane, g));
            if ThreadState::of_this_thread() != *state {
                lane.distrust();
                self.step_aside();
                return Afterwards::Exit;
            }
            if self.lane.take().is_none() {
                return Afterwards::Reuse;
            }
        }
    }

    fn run_job(&self, lane: &Arc<Lane>, g: Runnable) -> Measure {
        self.lane.set(Some(lane.clone()));
        let stopwatch = Stopwatch::start(!lane.always_blocks() || fastrand(BLOCKER_SAMPLE) == 0);
        goroutine::execute(self, Locals::get(), (), g);
        self.thread.status().clear_curg();
        let run = stopwatch.stop(nanotime());
        lane.learn_from_job(run.wall);
        Measure { blocked: run.blocked || !stopwatch.is_thorough() && run.wall >= SHORT, ..run }
    }

    /// Runs a locked goroutine to its end. It needs no P: the kernel schedules this thread.
    fn run_locked(&self, mut g: Runnable) -> Afterwards {
        let (core, thread) = (self.base.core(), &self.thread);
        let custom = Routine::of(&g).and_then(Routine::custom).expect("made by `go_with`");
        let options = custom.options();
        let has_own_thread = options.lock_os_thread || self.client.threads().stack_for(&g).is_some();
        let mut afterwards = if has_own_thread { Afterwards::Exit } else { Afterwards::Reuse };
        let sealed = options.last_on_its_thread_locals;
        custom.tie_to(thread.status().id(), thread.clone());
        thread.set_locked(true);
        // Sysmon may have nudged this thread for its last G, and nothing else would withdraw that.
        thread.status().clear_nudge();
        loop {
            if core.is_closed() {
                if Routine::of(&g).is_some_and(Routine::has_started) {
                    afterwards = Afterwards::Stay;
                }
                g.fail(Failure::Cancelled);
                break;
            }
            let left = if can_switch() {
                goroutine::enter(self, (), g).1
            } else {
                goroutine::run_in_place(self, g);
                Left::Nothing
            };
            let Some(woken) = self.wait_for_locked(left) else {
                afterwards = if sealed { Afterwards::Stay } else { afterwards };
                break;
            };
            g = woken;
        }
        self.untie();
        afterwards
    }

    /// Returns the locked goroutine when it is to run again, or None if it has ended.
    fn wait_for_locked(&self, left: Left) -> Option<Runnable> {
        Some(match left {
            Left::Yielded(g) => {
                self.thread.status().clear_nudge();
                std::thread::yield_now();
                g
            }
            // This run may have used up the wake that shutdown sent.
            Left::Parked(g) if self.base.core().is_closed() => g,
            Left::Parked(g) => g.park().unwrap_or_else(|| {
                self.locked_goes_to_sleep();
                let Order::Locked(g) = self.thread.mailbox().receive() else { unreachable!("it is on duty") };
                g
            }),
            Left::Dead(_) | Left::Sealed(_) | Left::Nothing => return None,
        })
    }

    /// The same, under the goroutine's own frames. If it is abandoned, so is the thread.
    fn wait_in_place(&self, left: Left) -> Runnable {
        let g = self.wait_for_locked(left).expect("it has not ended");
        if !self.base.core().is_closed() {
            return g;
        }
        g.fail(Failure::Cancelled);
        self.untie();
        self.client.threads().end(&self.thread, Some(Duty::Locked), false);
        stay()
    }

    fn locked_goes_to_sleep(&self) {
        self.thread.locked_goes_to_sleep();
        self.base.core().may_advance_clock();
    }

    fn untie(&self) {
        self.locked_goes_to_sleep();
        self.thread.set_locked(false);
        self.client.threads().unlock_thread();
    }
}

/// # Safety
/// That of `goroutine::gopark`.
unsafe fn gopark_in_place(running: &Running) {
    // SAFETY: the caller's. This is chosen only where `run_locked` runs goroutines in place.
    unsafe { goroutine::gopark_in_place(running, SpareM::wait_in_place) }
}

fn stay() -> ! {
    loop {
        std::thread::park();
    }
}

impl RunQueue for SpareM {
    fn ready(&self, g: Runnable) {
        self.client.inject(g);
    }
}

impl M for SpareM {
    fn base(&self) -> &MBase {
        &self.base
    }

    fn step_aside(&self) {
        if let Some(lane) = self.lane.take() {
            self.client.threads().answer(&lane, lane.leave(self.thread.status().id()));
        }
    }
}

// SAFETY: see `main`. It runs only locked goroutines, which never leave their thread.
unsafe impl Carrier for SpareM {
    type P = ();
    const GOROUTINE: Kind = Kind::Locked;

    fn g0(&self) -> &G0 {
        &self.g0
    }

    fn start_run(&self, (): (), g: &Runnable, kind: Kind) {
        self.base.set_curg(g, kind);
        goroutine::start_trace(&self.base, g);
        context::jitter(self.base.core());
    }

    fn end_run(&self, _: bool) {
        self.base.end_trace(false);
    }

    fn requeue(&self, (): &mut (), _: Runnable) {
        unreachable!("a job ends in one run, and `run_locked` commits its own parks")
    }

    fn job_ended(&self) {
        self.client.threads().job_ended();
    }
}
