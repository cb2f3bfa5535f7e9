use super::rt::{self, go, recv, send};
use crate::measure::*;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub fn run(workload: &str, size: usize, procs: usize) -> Option<f64> {
    Some(match workload {
        "spawn" => timed(1, size, spawn_and_join),
        "yield" => timed(YIELDERS, size, yields),
        "ping_pong" => timed(1, size, ping_pong),
        "ping_pong_many" => timed(PAIRS, size, ping_pong),
        "fan_in" => timed(1, size, fan_in),
        "tcp_echo" => tcp_echo(size),
        "behind_blocked" => behind(size, procs, std::thread::sleep),
        "behind_busy" => behind(size, procs, compute),
        "cold_spawn" => {
            let start = Instant::now();
            park(size);
            nanos_each(start, size)
        }
        "parked_memory" => {
            let before = memory();
            park(size);
            (memory() - before) / size as f64
        }
        _ => return None,
    })
}

fn all<T: Send + 'static>(tasks: usize, task: impl Fn() -> T + Copy + Send + 'static) -> Vec<T> {
    let handles: Vec<_> = (0..tasks).map(|_| go(task)).collect();
    handles.into_iter().map(rt::join).collect()
}

/// Shares `size` operations among `tasks`, each of which returns how many it did. Nanoseconds for each.
fn timed(tasks: usize, size: usize, task: impl Fn(usize) -> usize + Copy + Send + 'static) -> f64 {
    let start = Instant::now();
    let done = all(tasks, move || task(size.div_ceil(tasks))).into_iter().sum();
    assert!(done >= size, "only {done} of {size} operations were done");
    nanos_each(start, done)
}

fn spawn_and_join(count: usize) -> usize {
    (0..count.div_ceil(BATCH)).flat_map(|_| all(BATCH, || 1)).sum()
}

fn yields(count: usize) -> usize {
    (0..count).for_each(|_| rt::gosched());
    count
}

fn ping_pong(trips: usize) -> usize {
    let ((there, arrived), (back, returned)) = (rt::channel::<usize>(0), rt::channel(0));
    go(move || {
        while let Some(ball) = recv(&arrived) {
            send(&back, ball + 1);
        }
    });
    let mut ball = 0;
    for _ in 0..trips {
        send(&there, ball);
        ball = recv(&returned).unwrap();
    }
    ball
}

fn fan_in(messages: usize) -> usize {
    let (sender, receiver) = rt::channel::<usize>(BUFFER);
    for sender in std::iter::repeat_n(sender, SENDERS) {
        go(move || (0..messages.div_ceil(SENDERS)).for_each(|_| send(&sender, 1)));
    }
    let mut received = 0;
    while let Some(one) = recv(&receiver) {
        received += one;
    }
    received
}

fn tcp_echo(size: usize) -> f64 {
    let (address, accept) = rt::listen();
    go(move || {
        for _ in 0..CONNECTIONS {
            let mut client = accept();
            go(move || {
                let mut buffer = [0; 4096];
                while let length @ 1.. = client.read(&mut buffer).unwrap() {
                    client.write_all(&buffer[..length]).unwrap();
                }
            });
        }
    });
    timed(CONNECTIONS, size, move |trips| {
        let (mut server, mut buffer) = (rt::connect(address), [0; 4096]);
        for trip in 0..trips {
            let message = [trip as u8; MESSAGE];
            server.write_all(&message).unwrap();
            let length = server.read(&mut buffer).unwrap();
            assert_eq!(buffer[..length], message);
        }
        trips
    })
}

/// Starts one more goroutine than there are Ps, each of which holds its thread. How long does the last wait?
fn behind(rounds: usize, procs: usize, hold: fn(Duration)) -> f64 {
    let mut waits = Vec::new();
    for _ in 0..rounds {
        rt::sleep(REST);
        let start = Instant::now();
        let task = move || {
            let waited = start.elapsed();
            hold(HOLD);
            waited
        };
        waits.extend(all(procs + 1, task).into_iter().max());
    }
    percentile(waits, 90)
}

/// Leaves `count` goroutines asleep until the process ends.
fn park(count: usize) {
    static ARRIVED: AtomicUsize = AtomicUsize::new(0);
    for _ in 0..count {
        go(|| {
            ARRIVED.fetch_add(1, Relaxed);
            rt::sleep(Duration::from_secs(3600));
        });
    }
    while ARRIVED.load(Relaxed) < count {
        rt::sleep(Duration::from_millis(1));
    }
}
