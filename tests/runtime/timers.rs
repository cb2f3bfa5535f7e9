//! Timers: precise, cheap to cancel, and right at any distance.

use crate::rig::{Count, HOUR, current_thread, join, ms, runtime, stats};
use crate::support::{self, Rng, alone};
use gmp::Wait;
use gmp::time::{self, Duration, Instant, Sleep};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

/// Sleeps are never early, and an idle runtime waits for them without spinning.
#[test]
fn sleeps_are_never_early_and_do_not_spin() {
    alone(|| {
        let sleep_often = |duration, times| async move {
            for _ in 0..times {
                let start = Instant::now();
                time::sleep(duration).await;
                assert!(start.elapsed() >= duration);
            }
        };
        let runtime = runtime(2);
        join([Duration::from_micros(100), ms(1)].map(|nap| runtime.spawn(sleep_often(nap, 200))));
        let cpu = || Duration::from_nanos(gmp_sys::usage::process_cpu_time());
        let before = cpu();
        runtime.spawn(sleep_often(ms(20), 10)).wait().unwrap();
        assert!(cpu() - before < ms(100), "{:?} of CPU time in 200 ms of sleep", cpu() - before);
    });
}

/// A timer with the poller's millisecond for its grain could never do this.
#[test]
#[cfg(target_os = "linux")]
fn a_sleep_can_be_finer_than_a_millisecond() {
    let mut command = support::child(|| {
        let runtime = runtime(2);
        support::eventually("a sleep of 300 µs takes under 900", || {
            let nap = runtime.spawn(async {
                let start = Instant::now();
                time::sleep(Duration::from_micros(300)).await;
                start.elapsed()
            });
            nap.wait().unwrap() < Duration::from_micros(900)
        });
    });
    support::finished(command.env("GMP_DEBUG", support::debug_with("portable=0")).output());
}

/// Every P arms and cancels one-hour timers, a tenth of them on another thread, and memory stays flat.
#[test]
#[cfg(target_os = "linux")]
fn cancelled_timers_leave_nothing_behind() {
    alone(|| {
        let runtime = runtime(2);
        let (elsewhere, arrivals) = gmp::chan::bounded(256);
        std::thread::spawn(move || arrivals.into_iter().for_each(drop));
        let churn = |times| {
            join([elsewhere.clone(), elsewhere.clone()].map(|elsewhere| {
                runtime.spawn(async move {
                    for index in 0..times {
                        let mut timer = Box::pin(time::sleep(HOUR));
                        assert!(futures::poll!(&mut timer).is_pending());
                        if index % 10 == 0 {
                            elsewhere.send(timer).await.unwrap();
                        }
                    }
                })
            }));
            support::eventually("no timer is armed", || stats(&runtime).timers == 0);
            support::status("VmRSS")
        };
        let (warm, after) = (churn(10_000), churn(100_000));
        assert!(after < warm + 2_048, "resident memory grew from {warm} to {after} KiB");
    });
}

/// One timer that never fires must not stop a short interval, however long the runtime has been up.
#[test]
fn no_tick_is_missed_after_years_of_uptime() {
    current_thread().start_paused(true).build().unwrap().block_on(async {
        let (boot, never) = (Instant::now(), gmp::spawn(time::sleep(Duration::MAX)));
        for power in [30, 32, 36] {
            let start = boot + ms((1 << power) - 1_000);
            time::sleep_until(start).await;
            let mut ticker = time::interval(ms(300));
            for tick in 0..8 {
                let due = start + ms(300) * tick;
                assert_eq!((ticker.tick().await, Instant::now()), (due, due));
            }
        }
        assert!(!never.is_finished());
    });
}

impl Wake for Count {
    fn wake(self: Arc<Self>) {
        self.add();
    }
}

/// A real timer, and what the model says of it.
struct Modelled {
    timer: Pin<Box<Sleep>>,
    deadline: Instant,
    /// Its waker is to be called once, when the deadline passes, unless it has been replaced.
    armed: bool,
    waker: Count,
    wakes: usize,
}

impl Modelled {
    /// Polls with a new waker. Returns the old one, which must be left alone from now on.
    fn poll(&mut self) -> (Count, usize) {
        let old = (std::mem::take(&mut self.waker), std::mem::take(&mut self.wakes));
        let waker = Waker::from(Arc::new(self.waker.clone()));
        self.armed = self.timer.as_mut().poll(&mut Context::from_waker(&waker)).is_pending();
        assert_eq!(self.armed, self.deadline > Instant::now());
        old
    }
}

async fn play_against_the_model(mut rng: Rng) {
    let (mut live, mut retired) = (Vec::<Modelled>::new(), Vec::new());
    for _ in 0..300 {
        let scale = rng.below(5) * 7;
        let span = ms(1 + rng.below(4 << scale));
        let (deadline, chosen) = (Instant::now() + span, rng.below(live.len().max(1) as u64) as usize);
        match rng.below(10) {
            step if step < 4 || live.is_empty() => {
                let timer = Box::pin(time::sleep_until(deadline));
                live.push(Modelled { timer, deadline, armed: false, waker: Count::default(), wakes: 0 });
                live.last_mut().unwrap().poll();
            }
            4 | 5 => {
                let one = &mut live[chosen];
                one.timer.as_mut().reset(deadline);
                one.deadline = deadline;
                // One that is still armed keeps its waker.
                if !one.armed {
                    retired.push(one.poll());
                }
            }
            6 => retired.push(live[chosen].poll()),
            7 => {
                let cancelled = live.swap_remove(chosen);
                retired.push((cancelled.waker, cancelled.wakes));
            }
            _ => {
                let until = deadline.min(live[chosen].deadline.max(Instant::now() + ms(1)));
                time::sleep_until(until).await;
                assert_eq!(Instant::now(), until);
            }
        }
        for one in &mut live {
            if one.armed && one.deadline <= Instant::now() {
                (one.armed, one.wakes) = (false, one.wakes + 1);
            }
            assert_eq!((one.waker.get(), one.timer.is_elapsed()), (one.wakes, !one.armed));
        }
        assert_eq!(gmp::debug::stats().timers, live.iter().filter(|one| one.armed).count());
    }
    time::sleep(ms(1 << 31)).await;
    assert!(retired.iter().all(|(waker, wakes)| waker.get() == *wakes));
}

/// Arming, resetting, polling and cancelling at random, under the paused clock.
#[test]
fn timers_agree_with_a_simple_model() {
    for seed in 0..40 {
        println!("seed {seed}");
        let runtime = current_thread().start_paused(true).build().unwrap();
        runtime.block_on(gmp::task::unconstrained(play_against_the_model(Rng(seed))));
    }
}

/// tokio-util's `DelayQueue` counts on this.
#[gmp::test(start_paused = true)]
async fn a_sleep_that_is_reset_into_the_past_wakes_its_task_at_once() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    struct Woken(AtomicBool);
    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Relaxed);
        }
    }
    let woken = Arc::new(Woken(false.into()));
    let (start, waker) = (Instant::now(), woken.clone().into());
    let mut sleep = std::pin::pin!(time::sleep(ms(100)));
    assert!(sleep.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    time::advance(ms(50)).await;

    sleep.as_mut().reset(start + ms(51));
    assert!(!woken.0.load(Relaxed));
    sleep.as_mut().reset(start + ms(50));
    assert!(woken.0.load(Relaxed) && sleep.is_elapsed());
}

#[gmp::test]
async fn a_sleep_that_is_reset_elapses_without_being_polled() {
    let mut sleep = std::pin::pin!(time::sleep(HOUR));
    for _ in 0..2 {
        sleep.as_mut().reset(Instant::now() + ms(5));
        time::sleep(ms(6)).await;
        assert!(sleep.is_elapsed());
    }
    sleep.as_mut().reset(Instant::now() + HOUR);
    assert!(!sleep.is_elapsed());
    sleep.as_mut().reset(Instant::now() + ms(1));
    sleep.await;
}

#[gmp::test(start_paused = true)]
async fn a_paused_clock_goes_on_for_millennia() {
    const MILLENNIUM: Duration = Duration::from_secs(1000 * 365 * 86_400);
    for wait in [MILLENNIUM, ms(5), MILLENNIUM * 1000] {
        let start = Instant::now();
        assert!(time::timeout(wait * 2, time::sleep(wait)).await.is_ok());
        assert!((wait..=wait + ms(1)).contains(&start.elapsed()));
    }
    let start = Instant::now();
    time::advance(MILLENNIUM).await;
    assert_eq!(start.elapsed(), MILLENNIUM);
    time::resume();
    time::sleep(ms(2)).await;
    assert!(start.elapsed() < MILLENNIUM + HOUR);
}
