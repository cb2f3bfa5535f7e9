//! The rounds of a soak, and what ends it.

mod actor;
mod blocking_scenes;
mod footprint;
mod ledger;
mod scenes;

use actor::{Dice, Planned};
use footprint::Footprint;
use gmp::debug::BlockingCalls;
use gmp::runtime::{Builder, Handle, Runtime};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fmt, panic, process, thread};

/// A round takes some milliseconds. One that takes this long has hung.
const HANG: Duration = Duration::from_secs(30);

static ROUND_SEED: AtomicU64 = AtomicU64::new(0);
static ROUND_RUNTIME: Mutex<Option<Handle>> = Mutex::new(None);
/// Set while a runtime is shut down under its scenes, which then see their peers vanish.
static INTERRUPTING: AtomicBool = AtomicBool::new(false);

pub fn run() {
    let Some((duration, seed)) = arguments() else {
        eprintln!("usage: soak SECONDS [SEED], where SECONDS is above 0 and SEED is a whole number");
        process::exit(2);
    };
    let calls = blocking_calls();
    println!("soak: seed {seed}, blocking calls: {calls:?}");
    fail_on_stray_panics();
    let heartbeat = start_hang_detector();
    let mut footprint = Footprint::at_rest();
    let mut totals = Totals::default();
    let start = Instant::now();
    while start.elapsed() < duration {
        let seed = seed.wrapping_add(totals.rounds);
        ROUND_SEED.store(seed, Relaxed);
        round(Dice::new(seed, calls), &mut totals);
        footprint.check(start.elapsed().div_duration_f64(duration), totals.abandoned);
        heartbeat.send(()).unwrap();
    }
    println!("soak: ok after {:.0?}: {totals}; {footprint}", start.elapsed());
}

fn arguments() -> Option<(Duration, u64)> {
    let mut words = env::args().skip(1);
    let duration = Duration::try_from_secs_f64(words.next()?.trim().parse().ok()?).ok()?;
    let seed = match words.next() {
        Some(word) => word.trim().parse().ok()?,
        None => SystemTime::UNIX_EPOCH.elapsed().ok()?.as_micros() as u64,
    };
    (words.next().is_none() && !duration.is_zero()).then_some((duration, seed))
}

/// Also makes one, since the first that parks starts a thread which lasts as long as the process.
fn blocking_calls() -> BlockingCalls {
    let runtime = Runtime::new().unwrap();
    runtime.block_on(runtime.go(|| thread::sleep(Duration::from_millis(1)))).unwrap();
    runtime.block_on(async { gmp::debug::stats().blocking_calls })
}

#[derive(Default)]
struct Totals {
    rounds: u64,
    tokens: usize,
    steals: u64,
    handoffs: u64,
    abandoned: usize,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals { rounds, tokens, steals, handoffs, abandoned } = self;
        write!(f, "{rounds} rounds, {tokens} tasks and messages, {steals} steals, {handoffs} hand-offs, ")?;
        write!(f, "{abandoned} goroutines abandoned")
    }
}

fn round(mut dice: Dice, totals: &mut Totals) {
    let runtime = build_runtime(&mut dice);
    *ROUND_RUNTIME.lock().unwrap() = Some(runtime.handle().clone());

    // Shutdown runs no destructor of a parked goroutine, so a round that it cuts short has only futures.
    let interrupted = dice.one_in(4);
    dice.futures_only = interrupted;
    let scenes: Vec<_> = (0..dice.size(8)).map(|_| runtime.spawn(scenes::any(dice.fork()))).collect();
    if interrupted {
        thread::sleep(dice.micros(5_000));
    } else {
        scenes.into_iter().for_each(|scene| runtime.block_on(scene).unwrap());
    }
    // Each keeps its stack for good, so they grow rarer.
    if dice.one_in(20 * (1 + totals.abandoned)) {
        park_a_goroutine(&runtime, &mut dice);
        totals.abandoned += 1;
    }

    let stats = runtime.block_on(async { gmp::debug::stats() });
    INTERRUPTING.store(interrupted, Relaxed);
    drop(runtime);
    INTERRUPTING.store(false, Relaxed);
    ROUND_RUNTIME.lock().unwrap().take();
    totals.rounds += 1;
    totals.tokens += ledger::audit();
    totals.steals += stats.steals;
    totals.handoffs += stats.handoffs;
}

fn build_runtime(dice: &mut Dice) -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.enable_all().worker_threads(dice.size(64));
    if dice.one_in(3) {
        builder.thread_keep_alive(dice.micros(2_000));
    }
    if dice.one_in(3) {
        builder.global_queue_interval(dice.size(128) as u32).event_interval(dice.size(128) as u32);
        builder.max_io_events_per_tick(dice.size(8));
    }
    builder.build().unwrap()
}

fn park_a_goroutine(runtime: &Runtime, dice: &mut Dice) {
    let (started, has_started) = mpsc::channel();
    let in_std = dice.one_in(2) && dice.calls == BlockingCalls::Park;
    runtime.go(move || {
        started.send(()).unwrap();
        drop(started);
        if in_std {
            loop {
                thread::park();
            }
        }
        gmp::Wait::wait(std::future::pending::<()>());
    });
    has_started.recv().unwrap();
}

fn fail(fault: impl fmt::Display) -> ! {
    eprintln!("soak: FAILED in the round with seed {}: {fault}", ROUND_SEED.load(Relaxed));
    process::exit(1);
}

/// The runtime contains panics, so an assertion in a task would otherwise go unseen.
fn fail_on_stray_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map(|place| place.file());
        let in_a_scene = file.is_some_and(|file| file.contains("soak/") && file != file!());
        let lost_its_runtime = panic.to_string().contains("timer error");
        let excused = INTERRUPTING.load(Relaxed) && (in_a_scene || lost_its_runtime);
        if !excused && !panic.payload().is::<Planned>() {
            report(panic);
            fail("the panic above");
        }
    }));
}

/// Ends the process if the sender is silent for too long.
fn start_hang_detector() -> mpsc::Sender<()> {
    let (heartbeat, beats) = mpsc::channel();
    thread::spawn(move || {
        let silence = std::iter::repeat_with(|| beats.recv_timeout(HANG)).find_map(Result::err);
        if silence == Some(RecvTimeoutError::Timeout) {
            // The seed goes first, in case the dump hangs too.
            eprintln!("soak: the round with seed {} has hung", ROUND_SEED.load(Relaxed));
            if let Some(runtime) = &*ROUND_RUNTIME.lock().unwrap() {
                let _entered = runtime.enter();
                eprintln!("{:?}\n{}", gmp::debug::stats(), gmp::debug::dump());
            }
            fail(format_args!("no end after {HANG:?}"));
        }
    });
    heartbeat
}
