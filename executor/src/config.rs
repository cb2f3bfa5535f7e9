//! What a scheduler is built from.

use crate::task::Watchers;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

/// The most Ps that one runtime can have.
pub const MAX_PROCS: usize = 4096;

/// A callback of the user's.
pub type Hook = Arc<dyn Fn() + Send + Sync>;

/// Which threads run the tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Threads of the runtime's own, watched by sysmon.
    MultiThread,
    /// Whichever thread is in `block_on`.
    CurrentThread,
    /// Like `CurrentThread`, but always this thread, so tasks need not be `Send`.
    Local(ThreadId),
}

/// The settings of one scheduler. `gmp::runtime::Builder` documents their defaults.
#[derive(Clone)]
pub struct Config {
    /// Which threads run the tasks.
    pub flavor: Flavor,
    /// The runtime's name.
    pub name: Option<String>,
    /// How many Ps to start with, from 1 to [`MAX_PROCS`].
    pub procs: usize,
    /// How many CPUs the process may use.
    pub cpus: usize,
    /// The cap on Ms.
    pub max_threads: usize,
    /// How many blocking jobs may be under way at once.
    pub max_jobs: usize,
    /// How long a spare thread, stack or chunk of Gs is kept.
    pub keep_alive: Duration,
    /// A busy P looks at the global queue at least once in this many Gs.
    pub global_queue_interval: u32,
    /// A busy P looks at timers and the netpoller at least once in this many Gs.
    pub event_interval: u32,
    /// How many events one call to the netpoller may return.
    pub max_events: usize,
    /// Whether sockets may be made.
    pub io: bool,
    /// Whether timers may be made.
    pub time: bool,
    /// Whether the clock starts paused.
    pub start_paused: bool,
    /// Whether sysmon acts on Gs that block or compute without announcing it.
    pub handoff: bool,
    /// Whether to use the forms of timer and detector that systems other than Linux get.
    pub portable: bool,
    /// Whether to delay threads at random where the scheduler decides something, to expose races.
    pub jitter: bool,
    /// Whether to record events for `Sched::take_trace`.
    pub trace: bool,
    /// Names each new M.
    pub thread_name: Arc<dyn Fn() -> String + Send + Sync>,
    /// The stack size of an M, if not std's default.
    pub thread_stack_size: Option<usize>,
    /// Runs first on each M.
    pub on_thread_start: Option<Hook>,
    /// Runs last on each M.
    pub on_thread_stop: Option<Hook>,
    /// Runs when an M has found no work for its P.
    pub on_thread_park: Option<Hook>,
    /// Runs when an M that ran `on_thread_park` looks for work again.
    pub on_thread_unpark: Option<Hook>,
    /// The settings that have no effect without `--cfg tokio_unstable`.
    pub unstable: Unstable,
}

/// The settings that have no effect without `--cfg tokio_unstable`.
#[derive(Clone, Default)]
pub struct Unstable {
    /// Asked about each new G.
    pub watchers: Option<Arc<dyn Watchers>>,
    /// Makes the choices of [`choose`](crate::choose) repeat.
    pub seed: Option<u64>,
    /// Whether a G that is woken or spawned goes to the back of the queue instead.
    pub no_runnext: bool,
    /// Whether a task's panic ends the others. For a current-thread runtime.
    pub stop_on_panic: bool,
}
