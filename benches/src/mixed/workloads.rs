//! The `mixed` rows. A row's size is its number of tasks. Where more tasks would only make a run longer,
//! they share a fixed amount of work.

use super::bystander::Bystander;
use super::{all, rt, spawn};
use crate::measure::{BUFFER, ThreadWatch, fault_in, peak_memory, percentile, usage, work};
use crate::mixed::pool::Pool;
use rt::sync::{Semaphore, mpsc, oneshot};
use rt::task::{spawn_blocking, yield_now};
use rt::time::{sleep, sleep_until};
use std::hint::black_box;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const MICRO: Duration = Duration::from_micros(1);
const MILLI: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

pub async fn run(workload: String, tasks: usize) -> Option<f64> {
    let blocker = || async {
        thread::sleep(2 * MILLI);
        yield_now().await;
    };
    let job = || async { spawn_blocking(|| thread::sleep(2 * MILLI)).await.unwrap() };
    let cpu_job = || async { spawn_blocking(|| work(5 * MILLI)).await.unwrap() };
    let request = || async {
        sleep(MILLI).await;
        for _ in 0..4 {
            work(5 * MICRO);
            yield_now().await;
        }
    };
    Some(match &*workload {
        "timer_beside_blockers" => timer_beside(tasks, blocker).await,
        "echo_beside_blockers" => echo_beside(tasks, blocker).await,
        "timer_beside_jobs" => timer_beside(tasks, job).await,
        "echo_beside_jobs" => echo_beside(tasks, job).await,
        "echo_beside_cpu_jobs" => echo_beside(tasks, cpu_job).await,
        "timer_beside_overload" => timer_beside(tasks, request).await,
        "echo_beside_overload" => echo_beside(tasks, request).await,
        "pipeline" => millis(all(tasks, move |_| pipeline(25_000_usize.div_ceil(tasks)))).await,
        "job_overlap" => millis(all(tasks, move |_| job_overlap(1_000_usize.div_ceil(tasks)))).await,
        "first_results" => millis(first_results(tasks)).await,
        "convoy_threads" => convoy_threads(tasks).await,
        "held_lock_threads" => held_lock_threads(tasks).await,
        "pool_timeouts" => pool_timeouts(tasks).await,
        "slow_pipe_cpu" => cpu_millis(slow_pipe(tasks)).await,
        "heartbeats_cpu" => cpu_millis(heartbeats(tasks)).await,
        "crowds_memory" => peak_megabytes(crowds(tasks)).await,
        "faults_memory" => peak_megabytes(faults(tasks)).await,
        "block_on" => block_on(tasks).await,
        _ => return None,
    })
}

async fn millis(workload: impl Future) -> f64 {
    let start = Instant::now();
    workload.await;
    start.elapsed().as_secs_f64() * 1e3
}

async fn cpu_millis(workload: impl Future) -> f64 {
    let before = usage().cpu_micros;
    workload.await;
    (usage().cpu_micros - before) / 1e3
}

async fn peak_megabytes(workload: impl Future) -> f64 {
    workload.await;
    peak_memory() / 1e6
}

/// The bystander's p90 in microseconds, while each task repeats `step` for a second and a half.
async fn beside<F>(bystander: Bystander, tasks: usize, step: impl Fn() -> F + Copy + Send + 'static) -> f64
where
    F: Future<Output = ()> + Send,
{
    let end = Instant::now() + 1500 * MILLI;
    let repeat = move |_| async move {
        while Instant::now() < end {
            step().await;
        }
        1
    };
    all(tasks, repeat).await;
    percentile(bystander.samples().await, 90)
}

async fn timer_beside<F>(tasks: usize, step: impl Fn() -> F + Copy + Send + 'static) -> f64
where
    F: Future<Output = ()> + Send,
{
    10.0 + beside(Bystander::timer(10 * MILLI).await, tasks, step).await / 1e3
}

async fn echo_beside<F>(tasks: usize, step: impl Fn() -> F + Copy + Send + 'static) -> f64
where
    F: Future<Output = ()> + Send,
{
    beside(Bystander::echo(5 * MILLI).await, tasks, step).await
}

async fn pipeline(items: usize) -> usize {
    let (sender, mut receiver) = mpsc::channel(BUFFER);
    spawn(async move {
        for _ in 0..items {
            work(20 * MICRO);
            sender.send(()).await.unwrap();
        }
    });
    for _ in 0..items {
        receiver.recv().await.unwrap();
        work(20 * MICRO);
    }
    items
}

async fn job_overlap(rounds: usize) -> usize {
    for _ in 0..rounds {
        let job = spawn_blocking(|| work(500 * MICRO));
        work(500 * MICRO);
        job.await.unwrap();
    }
    rounds
}

/// Ends when ten computations of 50 ms have. The others then give up.
async fn first_results(tasks: usize) {
    static ENOUGH: AtomicBool = AtomicBool::new(false);
    static ENDED: AtomicUsize = AtomicUsize::new(0);
    let compute = move |_| async move {
        (0..500).take_while(|_| !ENOUGH.load(Relaxed)).for_each(|_| work(100 * MICRO));
        if ENDED.fetch_add(1, Relaxed) + 1 == tasks.min(10) {
            ENOUGH.store(true, Relaxed);
        }
        1
    };
    all(tasks, compute).await;
}

async fn convoy_threads(tasks: usize) -> f64 {
    static LOCK: Mutex<()> = Mutex::new(());
    let watch = ThreadWatch::start();
    let take_turns = move |_| async move {
        for _ in 0..10_000_usize.div_ceil(tasks) {
            LOCK.lock().map(|_held| work(100 * MICRO)).unwrap();
            yield_now().await;
        }
        1
    };
    all(tasks, take_turns).await;
    watch.peak()
}

async fn held_lock_threads(tasks: usize) -> f64 {
    static LOCK: Mutex<usize> = Mutex::new(0);
    let (held, is_held) = oneshot::channel();
    thread::spawn(move || {
        let _guard = LOCK.lock().unwrap();
        held.send(()).unwrap();
        thread::sleep(2 * SECOND);
    });
    is_held.await.unwrap();
    let watch = ThreadWatch::start();
    all(tasks, |_| async { *LOCK.lock().unwrap() }).await;
    watch.peak()
}

/// Each task makes one query, and together they keep a pool of four busy for half a second.
async fn pool_timeouts(tasks: usize) -> f64 {
    let (pool, query) = (Arc::new(Pool::new(4)), 2 * SECOND / tasks as u32);
    let request = move |_| {
        let pool = pool.clone();
        async move { usize::from(!pool.with_connection(100 * MILLI, || thread::sleep(query))) }
    };
    all(tasks, request).await as f64
}

/// The tasks write 4 MB of lines to a pipe that is read at 4 MB a second.
async fn slow_pipe(tasks: usize) {
    let (mut reader, writer) = std::io::pipe().unwrap();
    thread::spawn(move || {
        while reader.read(&mut [0; 4096]).unwrap() > 0 {
            thread::sleep(MILLI);
        }
    });
    let log = Arc::new(Mutex::new(writer));
    let write_lines = move |_| {
        let log = log.clone();
        async move {
            for _ in 0..40_000_usize.div_ceil(tasks) {
                log.lock().unwrap().write_all(&[b'.'; 100]).unwrap();
                yield_now().await;
            }
            1
        }
    };
    all(tasks, write_lines).await;
}

/// Each task wakes ten times a second, and their phases are spread evenly.
async fn heartbeats(tasks: usize) {
    let (start, period) = (Instant::now(), 100 * MILLI);
    let beat = move |index| async move {
        let first = start + period * index as u32 / tasks as u32;
        for count in 0..15 {
            sleep_until((first + period * count).into()).await;
        }
        1
    };
    all(tasks, beat).await;
}

/// Each crowd's tasks have another size, so memory that is kept by size cannot serve the next.
async fn crowds(tasks: usize) {
    async fn crowd<const BYTES: usize>(tasks: usize) {
        let (gate, arrived) = (Arc::new(Semaphore::new(0)), Arc::new(AtomicUsize::new(0)));
        let member = |_| {
            let (gate, arrived) = (gate.clone(), arrived.clone());
            async move {
                let mut state = [1_u8; BYTES];
                black_box(&mut state);
                if arrived.fetch_add(1, Relaxed) + 1 == tasks {
                    gate.close();
                }
                gate.acquire().await.unwrap_err();
                black_box(&state)[0].into()
            }
        };
        assert_eq!(all(tasks, member).await, tasks);
        sleep(50 * MILLI).await;
    }
    crowd::<100>(tasks).await;
    crowd::<300>(tasks).await;
    crowd::<500>(tasks).await;
    crowd::<700>(tasks).await;
    crowd::<900>(tasks).await;
}

/// Each task faults in 16 MiB and frees it. Those beyond 64 at once do nothing, which bounds the load.
async fn faults(tasks: usize) {
    static AT_ONCE: AtomicUsize = AtomicUsize::new(0);
    let touch = |_| async {
        if AT_ONCE.fetch_add(1, Relaxed) < 64 {
            fault_in(16 << 20);
        }
        AT_ONCE.fetch_sub(1, Relaxed);
        1
    };
    all(tasks, touch).await;
}

/// Plain threads each spawn a task and wait for it, again and again. Microseconds for each round trip.
async fn block_on(threads: usize) -> f64 {
    let (start, trips) = (Instant::now(), 30_000_usize.div_ceil(threads));
    let (alive, mut ended) = mpsc::channel(threads);
    for alive in std::iter::repeat_n(alive, threads) {
        let runtime = rt::runtime::Handle::current();
        thread::spawn(move || {
            for trip in 0..trips {
                assert_eq!(runtime.block_on(async { spawn(async move { trip }).await.unwrap() }), trip);
            }
            alive.try_send(()).unwrap();
        });
    }
    for _ in 0..threads {
        ended.recv().await.unwrap();
    }
    start.elapsed().as_secs_f64() * 1e6 / (trips * threads) as f64
}
