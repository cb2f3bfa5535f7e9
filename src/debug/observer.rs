//! The thread that makes a runtime's reports. It exists only if one is asked for, and is not sysmon, so
//! that a slow terminal or hook cannot delay a hand-off, and a current-thread runtime can have one too.

use super::deadlock::Deadlock;
use super::dump_on_sigquit;
use super::schedtrace::SchedTrace;
use super::stalls::{Stall, Stalls};
use super::trace::Trace;
use crate::runtime::settings;
use gmp_executor::Sched;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// One kind of report.
pub(super) trait Watcher: Send {
    fn period(&self) -> Duration;

    fn look(&mut self, sched: &Sched);

    /// The runtime has ended.
    fn finish(&mut self, _: &Sched) {}
}

/// What a builder asks for, beside `GMP_DEBUG`.
#[derive(Clone, Default)]
pub(crate) struct Requests {
    pub(crate) on_stall: Option<(Duration, StallHook)>,
    pub(crate) stall_backtraces: Option<bool>,
}

pub(crate) type StallHook = Arc<dyn Fn(&Stall) + Send + Sync>;

/// Dropping it makes the last reports.
#[derive(Debug)]
pub(crate) struct Observer(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl std::panic::UnwindSafe for Observer {}
impl std::panic::RefUnwindSafe for Observer {}

impl Observer {
    pub(crate) fn start(sched: &Sched, requests: &Requests) -> io::Result<Observer> {
        let debug = settings::debug();
        if debug.sigquit {
            dump_on_sigquit()?;
        }
        let backtraces = requests.stall_backtraces.unwrap_or(debug.stallstacks);
        let mut watchers: Vec<Box<dyn Watcher>> = Vec::new();
        if let Some(every) = debug.schedtrace {
            watchers.push(Box::new(SchedTrace { every, detail: debug.scheddetail, started: Instant::now() }));
        }
        if let Some(threshold) = debug.stalls {
            watchers.push(Box::new(Stalls::new(threshold, backtraces, None)));
        }
        if let Some((threshold, hook)) = &requests.on_stall {
            watchers.push(Box::new(Stalls::new(*threshold, backtraces, Some(hook.clone()))));
        }
        if debug.deadlock {
            watchers.push(Box::new(Deadlock::after(1)));
        }
        if let Some(path) = &debug.trace {
            watchers.push(Box::new(Trace::new(path)));
        }
        if watchers.is_empty() {
            return Ok(Observer(None));
        }
        let ((stop, stopped), sched) = (mpsc::channel(), sched.clone());
        let thread = thread::Builder::new().name("gmp-debug".into());
        Ok(Observer(Some((stop, thread.spawn(move || observe(&sched, watchers, &stopped))?))))
    }
}

fn observe(sched: &Sched, mut watchers: Vec<Box<dyn Watcher>>, stopped: &mpsc::Receiver<()>) {
    let mut due = vec![Instant::now(); watchers.len()];
    loop {
        for (watcher, due) in watchers.iter_mut().zip(&mut due).filter(|(_, due)| **due <= Instant::now()) {
            watcher.look(sched);
            *due = Instant::now() + watcher.period();
        }
        let next = due.iter().min().expect("there is a watcher");
        if stopped.recv_timeout(next.saturating_duration_since(Instant::now()))
            != Err(RecvTimeoutError::Timeout)
        {
            return watchers.iter_mut().for_each(|watcher| watcher.finish(sched));
        }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // A hook may be what ends the runtime.
            if thread.thread().id() != thread::current().id() {
                drop(thread.join());
            }
        }
    }
}
