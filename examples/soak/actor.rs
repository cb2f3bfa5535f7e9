//! Seeded choices, and running one piece of async code as any kind of task.

use super::ledger::Token;
use futures::future::{BoxFuture, FutureExt};
use gmp::debug::BlockingCalls;
use gmp::runtime::Handle;
use gmp::{GoBuilder, Wait, task, time};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// The payload of a panic that is part of a scene.
pub struct Planned;

/// The result of a task that is under way.
pub type Actor<T> = BoxFuture<'static, T>;

/// A source of choices (SplitMix64). Each task has its own, so that timing does not change them.
pub struct Dice {
    state: u64,
    pub futures_only: bool,
    pub calls: BlockingCalls,
}

impl Dice {
    pub fn new(seed: u64, calls: BlockingCalls) -> Dice {
        Dice { state: seed, futures_only: false, calls }
    }

    pub fn fork(&mut self) -> Dice {
        Dice { state: self.roll(), ..*self }
    }

    fn roll(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    /// From 1 to `most`, with each order of magnitude about as likely as another.
    pub fn size(&mut self, most: usize) -> usize {
        let bound = most >> self.below(most.ilog2().max(1) as usize);
        1 + self.below(bound)
    }

    pub fn micros(&mut self, most: usize) -> Duration {
        Duration::from_micros(self.size(most) as u64 - 1)
    }

    /// Usually nothing. Otherwise one of the ways in which a task can fall behind.
    pub async fn pause(&mut self) {
        match self.below(256) {
            0..16 => task::yield_now().await,
            16..20 => time::sleep(self.micros(500)).await,
            20 => thread::sleep(self.micros(2_000)),
            21 => gmp::blocking(|| thread::sleep(self.micros(2_000))),
            22 => task::block_in_place(|| thread::sleep(self.micros(500))),
            23 => compute(self.micros(3_000)),
            24 => gmp::gosched(),
            _ => {}
        }
    }

    /// `pause`, for code that knows only `std`.
    pub fn pause_in_std(&mut self) {
        match self.below(128) {
            0..8 => thread::yield_now(),
            8..10 => thread::sleep(self.micros(500)),
            10 => thread::park_timeout(self.micros(500)),
            11 => compute(self.micros(2_000)),
            _ => {}
        }
    }

    /// Runs `script` as a future, a goroutine, a blocking job or a plain thread.
    #[track_caller]
    pub fn start<F, T>(&mut self, script: impl FnOnce(Dice) -> F) -> Actor<T>
    where
        F: Future<Output = T> + Send + 'static,
        T: Send + 'static,
    {
        let (script, token) = (script(self.fork()), Token::issue());
        let script = Box::pin(script.inspect(|_| drop(token)));
        let task = match if self.futures_only { 0 } else { self.below(16) } {
            0..7 => gmp::spawn(script),
            7..13 => gmp::go(|| script.wait()),
            13 => GoBuilder::new().lock_os_thread().go(|| script.wait()).unwrap(),
            14 => task::spawn_blocking(|| script.wait()),
            _ => {
                let runtime = Handle::current();
                let thread = thread::spawn(move || runtime.block_on(script));
                task::spawn_blocking(|| thread.join().unwrap())
            }
        };
        task.map(|outcome| outcome.unwrap()).boxed()
    }

    /// Runs `script`, which blocks until other tasks act. Where that does not park, it is announced.
    #[track_caller]
    pub fn start_blocking<T: Send + 'static>(
        &mut self,
        script: impl FnOnce(Dice) -> T + Send + 'static,
    ) -> Actor<T> {
        if self.one_in(4) || self.calls != BlockingCalls::Park {
            return self.start(|dice| async { gmp::blocking(|| script(dice)) });
        }
        let (dice, token) = (self.fork(), Token::issue());
        gmp::go(|| (script(dice), token).0).map(|outcome| outcome.unwrap()).boxed()
    }

    /// Starts `count` tasks, each with a script of its own.
    #[track_caller]
    pub fn crowd<F, T>(&mut self, count: usize, mut script: impl FnMut(Dice) -> F) -> Actor<Vec<T>>
    where
        F: Future<Output = T> + Send + 'static,
        T: Send + 'static,
    {
        let mut actors = Vec::new();
        for _ in 0..count {
            actors.push(self.start(&mut script));
        }
        futures::future::join_all(actors).boxed()
    }
}

/// Of what the tasks of a crowd have counted.
pub fn sum(counts: Vec<usize>) -> usize {
    counts.into_iter().sum()
}

pub fn compute(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        std::hint::spin_loop();
    }
}

pub fn planned_panic() -> ! {
    panic::panic_any(Planned)
}
