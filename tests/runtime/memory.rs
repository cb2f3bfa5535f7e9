//! The memory that a burst of tasks took serves the next burst, or goes back to the system.

use crate::rig::{Count, HOUR, builder, current_thread, ms};
use crate::support::{alone, eventually, status};
use gmp::Wait;
use gmp::runtime::Runtime;
use gmp::sync::watch;
use std::hint::black_box;

/// What each crowd holds, in KiB.
const CROWD: usize = 32 << 10;

fn resident() -> usize {
    status("RssAnon")
}

/// Runs a crowd of futures that hold `SIZE` bytes each. Returns the resident KiB while they all wait.
async fn crowd<const SIZE: usize>() -> usize {
    let ((open, gate), started) = (watch::channel(()), Count::default());
    let member = |_| {
        let (mut gate, started) = (gate.clone(), started.clone());
        gmp::spawn(async move {
            let state = black_box([1_u8; SIZE]);
            started.add();
            gate.changed().await.unwrap();
            assert_eq!(black_box(&state), &[1; SIZE]);
        })
    };
    let tasks: Vec<_> = (0..CROWD * 1024 / (SIZE + 256)).map(member).collect();
    while started.get() < tasks.len() {
        gmp::task::yield_now().await;
    }
    let peak = resident();
    open.send(()).unwrap();
    for task in tasks {
        task.await.unwrap();
    }
    peak
}

#[test]
fn a_crowd_serves_the_next_whatever_their_sizes() {
    alone(|| {
        builder(2).thread_keep_alive(HOUR).build().unwrap().block_on(async {
            let first = crowd::<1500>().await;
            // The last is too large for a slot.
            let later =
                [crowd::<1100>().await, crowd::<600>().await, crowd::<1700>().await, crowd::<5000>().await];
            assert!(later.iter().all(|&peak| peak < first + CROWD / 2), "{first} KiB, then {later:?}");
        });
    });
}

#[test]
fn a_crowd_of_large_futures_serves_one_that_another_thread_spawns() {
    alone(|| {
        let runtime = builder(2).thread_keep_alive(HOUR).build().unwrap();
        let first = runtime.block_on(crowd::<5000>());
        let later = [runtime.spawn(crowd::<3000>()).wait().unwrap(), runtime.block_on(crowd::<1100>())];
        assert!(later.iter().all(|&peak| peak < first + CROWD / 2), "{first} KiB, then {later:?}");
    });
}

/// Keeps tasks of two sizes starting and ending, and waits until most of what `burst` took has gone back.
fn goes_back_beside_light_work(runtime: Runtime, burst: impl Future<Output = usize> + Send + 'static) {
    runtime.spawn(async {
        loop {
            gmp::spawn(gmp::time::sleep(ms(1))).await.unwrap();
            gmp::spawn(hold::<1500>()).await.unwrap();
        }
    });
    let before = resident();
    let burst = runtime.spawn(burst);
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    let taken = burst.wait().unwrap() - before;
    // The allocator cannot give back just the top of its heap.
    let _pin = black_box(vec![1_u8; 64 << 10]);
    eventually("the burst's memory has gone back", || resident() < before + taken / 4);
}

async fn hold<const SIZE: usize>() {
    let state = black_box([1_u8; SIZE]);
    gmp::task::yield_now().await;
    black_box(&state);
}

#[test]
fn slots_go_back_after_the_keep_alive() {
    alone(|| {
        goes_back_beside_light_work(builder(2).thread_keep_alive(ms(50)).build().unwrap(), crowd::<1500>())
    });
}

#[test]
fn slots_go_back_on_one_thread_too() {
    alone(|| {
        goes_back_beside_light_work(
            current_thread().thread_keep_alive(ms(50)).build().unwrap(),
            crowd::<600>(),
        )
    });
}

#[test]
fn large_futures_go_back_after_the_keep_alive() {
    alone(|| {
        goes_back_beside_light_work(builder(2).thread_keep_alive(ms(50)).build().unwrap(), crowd::<16_000>())
    });
}

#[test]
fn stacks_go_back_after_the_keep_alive() {
    let burst = async {
        let ((open, gate), started) = (watch::channel(()), Count::default());
        let member = |_| {
            let (mut gate, started) = (gate.clone(), started.clone());
            gmp::go(move || {
                let frame = black_box([1_u8; 32 << 10]);
                started.add();
                gate.changed().wait().unwrap();
                black_box(&frame);
            })
        };
        let goroutines: Vec<_> = (0..500).map(member).collect();
        while started.get() < goroutines.len() {
            gmp::time::sleep(ms(1)).await;
        }
        let peak = resident();
        open.send(()).unwrap();
        peak
    };
    alone(|| goes_back_beside_light_work(builder(2).thread_keep_alive(ms(50)).build().unwrap(), burst));
}
