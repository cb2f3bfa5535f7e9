//! Runtimes under a watchdog, and the parts that tests are built from.

use crate::support::{self, eventually};
use gmp::Wait;
use gmp::debug::{Stats, TaskState};
use gmp::runtime::{Builder, Runtime};
use gmp::task::JoinHandle;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
#[cfg(windows)]
use {gmp::net::TcpStream as Stream, std::net::TcpStream as StdStream};
#[cfg(unix)]
use {gmp::net::UnixStream as Stream, std::os::unix::net::UnixStream as StdStream};

pub const HOUR: Duration = Duration::from_secs(3600);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn builder(procs: usize) -> Builder {
    support::watchdog();
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(procs).enable_all();
    builder
}

pub fn runtime(procs: usize) -> Runtime {
    builder(procs).build().unwrap()
}

pub fn current_thread() -> Builder {
    support::watchdog();
    let mut builder = Builder::new_current_thread();
    builder.enable_all();
    builder
}

/// Threads, as the start and stop hooks count them.
#[derive(Default)]
pub struct Census {
    pub alive: AtomicUsize,
    pub peak: AtomicUsize,
}

pub fn counted(builder: &mut Builder) -> (Runtime, Arc<Census>) {
    let census = Arc::new(Census::default());
    let (starts, stops) = (census.clone(), census.clone());
    builder.on_thread_start(move || _ = starts.peak.fetch_max(starts.alive.fetch_add(1, SeqCst) + 1, SeqCst));
    builder.on_thread_stop(move || _ = stops.alive.fetch_sub(1, SeqCst));
    (builder.build().unwrap(), census)
}

/// Uses this much CPU time, or under Wine, which does not count that, computes for so long.
pub fn compute(time: Duration) {
    let start = std::time::Instant::now();
    let used = || match gmp_sys::usage::Usage::of_this_thread().cpu {
        0 => start.elapsed(),
        nanos => Duration::from_nanos(nanos),
    };
    let end = used() + time;
    while used() < end {}
}

/// A blocking socket, and its peer on the current runtime.
pub fn half_blocking_pair() -> (StdStream, Stream) {
    #[cfg(unix)]
    let (near, far) = StdStream::pair().unwrap();
    #[cfg(windows)]
    let (near, far) = {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        (StdStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0)
    };
    (near, Stream::from_std(far).unwrap())
}

pub fn socket_pair() -> (Stream, Stream) {
    let (near, far) = half_blocking_pair();
    (Stream::from_std(near).unwrap(), far)
}

pub fn stats(runtime: &Runtime) -> Stats {
    let _entered = runtime.enter();
    gmp::debug::stats()
}

/// Waits until nothing runs. Idle Ps alone do not show that: a task that has lost its P runs without one.
///
/// Not for use while a goroutine is parked, as on the portable path that keeps a thread.
#[track_caller]
pub fn until_idle(runtime: &Runtime) {
    const SYSMON: usize = 1;
    eventually("every P and every M is idle", || {
        let stats = stats(runtime);
        (stats.idle_procs, stats.idle_threads + SYSMON, stats.global_queue)
            == (stats.max_procs, stats.threads, 0)
    });
}

#[track_caller]
pub fn until_parked<T>(task: &JoinHandle<T>) {
    eventually("a task is parked", || {
        let dump = gmp::debug::dump();
        dump.tasks().iter().any(|seen| (seen.id(), seen.state()) == (task.id(), TaskState::Waiting))
    });
}

/// The tasks' outputs, in order.
pub fn join<T>(tasks: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    let started: Vec<_> = tasks.into_iter().collect();
    started.into_iter().map(|task| task.wait().unwrap()).collect()
}

/// Panics without a message or a backtrace.
pub fn blow_up() {
    std::panic::resume_unwind(Box::new("as planned"));
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Future,
    Goroutine,
}

pub const KINDS: [Kind; 2] = [Kind::Future, Kind::Goroutine];

impl Kind {
    /// Runs `script` as this kind of task, on the current runtime.
    #[track_caller]
    pub fn start<T: Send + 'static>(self, script: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        match self {
            Kind::Future => gmp::spawn(script),
            Kind::Goroutine => gmp::go(|| script.wait()),
        }
    }
}

/// A shared count, of which the runtime knows nothing.
#[derive(Clone, Default)]
pub struct Count(Arc<AtomicUsize>);

impl Count {
    pub fn add(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A callback that adds one.
    pub fn adder(&self) -> impl Fn() + Send + Sync + use<> {
        let count = self.clone();
        move || count.add()
    }

    /// A value that adds one when it is dropped.
    pub fn on_drop(&self) -> OnDrop<impl Fn() + Send + Sync + use<>> {
        OnDrop(self.adder())
    }

    pub fn spin_until(&self, target: usize) {
        while self.get() < target {
            std::hint::spin_loop();
        }
    }

    #[track_caller]
    pub fn sleep_until(&self, target: usize) {
        eventually(&format!("a count reaches {target}"), || self.get() >= target);
    }
}

pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
