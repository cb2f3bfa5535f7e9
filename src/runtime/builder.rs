//! Configuring a runtime.

use super::{Handle, LocalOptions, LocalRuntime, Runtime, procs, settings};
use crate::debug::Stall;
use crate::debug::observer::{Observer, Requests};
use gmp_executor::{Config, Flavor, MAX_PROCS, Patience, Sched, Unstable};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

/// Longer keep-alives mean "for ever", and would overflow a deadline.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Builds a [`Runtime`]. What is set here wins over the environment.
///
/// ```
/// let runtime = gmp::runtime::Builder::new_multi_thread()
///     .worker_threads(4)
///     .max_threads(500)
///     .enable_all()
///     .build()?;
/// assert_eq!(runtime.metrics().num_workers(), 4);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Builder {
    pub(crate) config: Config,
    procs: Option<usize>,
    max_threads: Option<usize>,
    reports: Requests,
    #[cfg(tokio_unstable)]
    pub(super) wishes: super::unstable::Wishes,
}

impl Builder {
    /// A runtime with threads of its own, and hand-off.
    pub fn new_multi_thread() -> Builder {
        Builder::new(Flavor::MultiThread)
    }

    /// A runtime whose tasks run on the thread that is in [`Runtime::block_on`], and only then.
    /// There is no hand-off: a task that blocks holds up the others.
    pub fn new_current_thread() -> Builder {
        Builder::new(Flavor::CurrentThread)
    }

    fn new(flavor: Flavor) -> Builder {
        let debug = settings::debug();
        let config = Config {
            flavor,
            name: None,
            procs: 1,
            cpus: 1,
            max_threads: 1,
            max_jobs: 512,
            keep_alive: Duration::from_secs(10),
            global_queue_interval: 61,
            event_interval: 61,
            max_events: 1024,
            io: false,
            time: false,
            start_paused: false,
            handoff: !debug.no_handoff,
            portable: debug.portable,
            jitter: debug.jitter,
            trace: debug.trace.is_some(),
            thread_name: Arc::new(|| "gmp-m".into()),
            thread_stack_size: None,
            on_thread_start: None,
            on_thread_stop: None,
            on_thread_park: None,
            on_thread_unpark: None,
            unstable: Unstable::default(),
        };
        Builder {
            config,
            procs: None,
            max_threads: None,
            reports: Requests::default(),
            #[cfg(tokio_unstable)]
            wishes: Default::default(),
        }
    }

    /// Allows both sockets and timers.
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io().enable_time()
    }

    /// Allows sockets, pipes, signals and child processes. On wasm, which has none, it does nothing.
    pub fn enable_io(&mut self) -> &mut Self {
        self.config.io = cfg!(any(unix, windows));
        self
    }

    /// Allows timers.
    pub fn enable_time(&mut self) -> &mut Self {
        self.config.time = true;
        self
    }

    /// Starts with the clock paused, as by [`time::pause`](crate::time::pause). Current-thread only.
    #[cfg(feature = "test-util")]
    pub fn start_paused(&mut self, start_paused: bool) -> &mut Self {
        self.config.start_paused = start_paused;
        self
    }

    /// The number of Ps, which is how many tasks run at once while none blocks: at most 4,096. The
    /// default is `GMP_MAXPROCS`, or `TOKIO_WORKER_THREADS`, or the CPUs that affinity and the cgroup
    /// quota allow. A current-thread runtime ignores it.
    ///
    /// # Panics
    /// If `count` is zero.
    #[track_caller]
    pub fn worker_threads(&mut self, count: usize) -> &mut Self {
        assert!(count > 0, "`worker_threads` must be at least 1");
        self.procs = Some(count);
        self
    }

    /// The cap on threads, sysmon aside. At the cap, work waits for a thread to come free. The default
    /// is `GMP_MAXTHREADS`, or 10,000, or less where the cgroup's or the user's limits call for it. Tasks and
    /// blocking jobs are each sure of an eighth of it, from 1 to 16 threads.
    ///
    /// # Panics
    /// If `count` is zero.
    #[track_caller]
    pub fn max_threads(&mut self, count: usize) -> &mut Self {
        assert!(count > 0, "`max_threads` must be at least 1");
        self.max_threads = Some(count);
        self
    }

    /// How many [`spawn_blocking`](crate::task::spawn_blocking) jobs may be under way at once, 512 by
    /// default. Further jobs queue. It does not limit hand-off.
    ///
    /// # Panics
    /// If `count` is zero.
    #[track_caller]
    pub fn max_blocking_threads(&mut self, count: usize) -> &mut Self {
        assert!(count > 0, "`max_blocking_threads` must be at least 1");
        self.config.max_jobs = count;
        self
    }

    /// Names the runtime, for [`Handle::name`].
    ///
    /// # Panics
    /// If the name is blank.
    #[track_caller]
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        assert!(!name.trim().is_empty(), "a runtime's name must not be blank");
        self.config.name = Some(name);
        self
    }

    /// Names the runtime's threads. The default is `gmp-m`.
    pub fn thread_name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        self.thread_name_fn(move || name.clone())
    }

    /// Calls `f` for the name of each new thread.
    pub fn thread_name_fn<F: Fn() -> String + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.thread_name = Arc::new(f);
        self
    }

    /// The stack size of the threads, in bytes, on which futures and blocking jobs run. Goroutines
    /// have [stacks of their own](crate::GoBuilder::stack_size).
    pub fn thread_stack_size(&mut self, bytes: usize) -> &mut Self {
        self.config.thread_stack_size = Some(bytes);
        self
    }

    /// How long a spare thread idles before it retires, and likewise a spare goroutine stack with its
    /// thread-locals. The default is ten seconds.
    pub fn thread_keep_alive(&mut self, duration: Duration) -> &mut Self {
        self.config.keep_alive = duration.min(CENTURY);
        self
    }

    /// Calls `f` first on each new thread.
    pub fn on_thread_start<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.on_thread_start = Some(Arc::new(f));
        self
    }

    /// Calls `f` last on each thread that ends.
    pub fn on_thread_stop<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.on_thread_stop = Some(Arc::new(f));
        self
    }

    /// Calls `f` when a thread has run out of tasks and is about to sleep.
    pub fn on_thread_park<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.on_thread_park = Some(Arc::new(f));
        self
    }

    /// Calls `f` when such a thread starts to look for tasks again.
    pub fn on_thread_unpark<F: Fn() + Send + Sync + 'static>(&mut self, f: F) -> &mut Self {
        self.config.on_thread_unpark = Some(Arc::new(f));
        self
    }

    /// Calls `f` for each task that holds its thread for `threshold` or longer without waiting. It is
    /// called on a thread of its own, and while it runs, other stalls go unseen.
    ///
    /// ```
    /// let runtime = gmp::runtime::Builder::new_multi_thread()
    ///     .on_stall(std::time::Duration::from_millis(10), |stall| eprintln!("{stall}"))
    ///     .stall_backtraces(true)
    ///     .build()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Panics
    /// If `threshold` is zero.
    #[track_caller]
    pub fn on_stall<F: Fn(&Stall) + Send + Sync + 'static>(
        &mut self,
        threshold: Duration,
        f: F,
    ) -> &mut Self {
        assert!(!threshold.is_zero(), "the threshold of `on_stall` must be above zero");
        self.reports.on_stall = Some((threshold, Arc::new(f)));
        self
    }

    /// Whether a [`Stall`] comes with its thread's backtrace, as with `GMP_DEBUG=stallstacks=1`. Taking
    /// one does not interrupt the call that the thread is in, on Linux 5.10 or later, unless that call unmasks
    /// signals that the task had masked.
    ///
    /// It has an effect only on x86-64 Linux, with the `backtrace` feature. Leave it off in a program that
    /// unloads libraries (`dlclose`): their unwind tables are read without the loader's lock.
    pub fn stall_backtraces(&mut self, enabled: bool) -> &mut Self {
        self.reports.stall_backtraces = Some(enabled);
        self
    }

    /// A busy P looks at the global queue at least once in this many tasks. The default is 61.
    ///
    /// # Panics
    /// If `tasks` is zero.
    #[track_caller]
    pub fn global_queue_interval(&mut self, tasks: u32) -> &mut Self {
        assert!(tasks > 0, "`global_queue_interval` must be at least 1");
        self.config.global_queue_interval = tasks;
        self
    }

    /// A busy P looks at timers and I/O at least once in this many tasks. The default is 61.
    ///
    /// # Panics
    /// If `tasks` is zero.
    #[track_caller]
    pub fn event_interval(&mut self, tasks: u32) -> &mut Self {
        assert!(tasks > 0, "`event_interval` must be at least 1");
        self.config.event_interval = tasks;
        self
    }

    /// How many I/O events one look at the netpoller may return. The default is 1,024.
    ///
    /// # Panics
    /// If `events` is zero.
    #[track_caller]
    pub fn max_io_events_per_tick(&mut self, events: usize) -> &mut Self {
        assert!(events > 0, "max_io_events_per_tick must be non-zero");
        self.config.max_events = events;
        self
    }

    /// Accepted for tokio's sake, and has no effect: [`Builder::max_io_events_per_tick`] applies to
    /// busy and idle Ps alike.
    ///
    /// # Panics
    /// If `events` is zero.
    #[track_caller]
    pub fn max_io_events_per_busy_tick(&mut self, events: usize) -> &mut Self {
        assert!(events > 0, "max_io_events_per_busy_tick must be non-zero");
        self
    }

    /// Starts the runtime.
    ///
    /// # Errors
    /// If `GMP_MAXPROCS` or `GMP_MAXTHREADS` is needed and malformed, or the system refuses a thread
    /// or a descriptor.
    ///
    /// # Panics
    /// If a multi-thread runtime is to start paused.
    #[track_caller]
    pub fn build(&mut self) -> io::Result<Runtime> {
        self.start(self.config.flavor)
    }

    /// Starts a runtime that stays on this thread, and so can run tasks that are not `Send`.
    ///
    /// # Panics
    /// Unless this builder came from [`Builder::new_current_thread`].
    #[track_caller]
    pub fn build_local(&mut self, _options: LocalOptions) -> io::Result<LocalRuntime> {
        assert!(
            self.config.flavor == Flavor::CurrentThread,
            "`build_local` needs `Builder::new_current_thread`"
        );
        self.start(Flavor::Local(std::thread::current().id())).map(LocalRuntime::from_runtime)
    }

    #[track_caller]
    fn start(&self, flavor: Flavor) -> io::Result<Runtime> {
        let mut config = Config { flavor, ..self.config.clone() };
        if flavor == Flavor::MultiThread {
            assert!(
                !config.start_paused,
                "`time::pause()` requires the `current_thread` runtime, as does `start_paused`"
            );
            config.procs = self.procs.map_or_else(procs::default_procs, Ok)?;
            if config.procs > MAX_PROCS {
                let message = format!("`worker_threads` is {}, and the limit is {MAX_PROCS}", config.procs);
                return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
            }
        }
        config.cpus = procs::cpus();
        config.max_threads = self.max_threads.map_or_else(|| procs::default_max_threads(config.procs), Ok)?;
        #[cfg(tokio_unstable)]
        {
            config.unstable.watchers = Some(self.wishes.grant());
        }
        let sched = Sched::start(config)?;
        let observer = Observer::start(&sched, &self.reports)
            .inspect_err(|_| drop(sched.shutdown(Patience::Forever)))?;
        Ok(Runtime::from_parts(Handle { sched }, observer))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("flavor", &self.config.flavor)
            .field("name", &self.config.name)
            .field("worker_threads", &self.procs)
            .field("max_threads", &self.max_threads)
            .field("max_blocking_threads", &self.config.max_jobs)
            .finish_non_exhaustive()
    }
}
