use super::rt;
use crate::load::{self, HOP};
use crate::measure::*;
use rt::io::{AsyncReadExt, AsyncWriteExt};
use rt::net::{TcpListener, TcpStream};
use rt::sync::{Mutex, Semaphore, mpsc};
use rt::task::{spawn_blocking, yield_now};
use rt::time::{sleep, timeout};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::{Duration, Instant};

const HOUR: Duration = Duration::from_secs(3600);

pub async fn run(workload: String, size: usize, procs: usize) -> Option<f64> {
    Some(match &*workload {
        "spawn" => timed(1, size, spawn_and_join).await,
        "spawn_parallel" => timed(procs, size, spawn_and_join).await,
        "spawn_chain" => timed(1, size, spawn_chain).await,
        "yield" => timed(YIELDERS, size, yields).await,
        "ping_pong" => timed(1, size, ping_pong).await,
        "ping_pong_many" => timed(PAIRS, size, ping_pong).await,
        "fan_in" => timed(1, size, fan_in).await,
        "mutex" => mutex(size).await,
        "timeout" => timed(BATCH, size, timeouts).await,
        "timer_churn" => timer_churn(size, procs).await,
        "timer_churn_memory" => {
            let before = peak_memory();
            timer_churn(size, procs).await;
            (peak_memory() - before) / 1e3
        }
        "spawn_blocking" => timed(1, size, blocking_jobs).await,
        "file_read" => file_read(size).await,
        "tcp_echo" => tcp_echo(size).await,
        "sleep_late" => sleep_late(size).await,
        "behind_blocked" => behind(size, procs, std::thread::sleep).await,
        "behind_busy" => behind(size, procs, compute).await,
        "blocking_burst" => blocking_burst(size).await,
        "light_load_cpu" => light_load(size, procs).await.cpu_micros,
        "light_load_wakes" => light_load(size, procs).await.wakes,
        "parked_memory" => parked_memory(size).await,
        _ => return None,
    })
}

async fn all<F>(tasks: usize, mut task: impl FnMut() -> F) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let handles: Vec<_> = (0..tasks).map(|_| rt::spawn(task())).collect();
    let mut outputs = Vec::with_capacity(tasks);
    for handle in handles {
        outputs.push(handle.await.unwrap());
    }
    outputs
}

/// Shares `size` operations among `tasks`, each of which returns how many it did. Nanoseconds for each.
async fn timed<F>(tasks: usize, size: usize, task: impl Fn(usize) -> F) -> f64
where
    F: Future<Output = usize> + Send + 'static,
{
    let start = Instant::now();
    let done = all(tasks, move || task(size.div_ceil(tasks))).await.into_iter().sum();
    assert!(done >= size, "only {done} of {size} operations were done");
    nanos_each(start, done)
}

async fn spawn_and_join(count: usize) -> usize {
    let mut done = 0;
    while done < count {
        done += all(BATCH, || async { 1 }).await.into_iter().sum::<usize>();
    }
    done
}

async fn spawn_chain(count: usize) -> usize {
    fn link(done: usize, count: usize, end: mpsc::Sender<usize>) {
        rt::spawn(async move {
            if done < count { link(done + 1, count, end) } else { end.try_send(done).unwrap() }
        });
    }
    let (end, mut ended) = mpsc::channel(1);
    link(1, count, end);
    ended.recv().await.unwrap()
}

async fn yields(count: usize) -> usize {
    for _ in 0..count {
        yield_now().await;
    }
    count
}

async fn ping_pong(trips: usize) -> usize {
    let ((there, mut arrived), (back, mut returned)) = (mpsc::channel::<usize>(1), mpsc::channel(1));
    rt::spawn(async move {
        while let Some(ball) = arrived.recv().await {
            back.send(ball + 1).await.unwrap();
        }
    });
    let mut ball = 0;
    for _ in 0..trips {
        there.send(ball).await.unwrap();
        ball = returned.recv().await.unwrap();
    }
    ball
}

async fn fan_in(messages: usize) -> usize {
    let (sender, mut receiver) = mpsc::channel::<usize>(BUFFER);
    for sender in std::iter::repeat_n(sender, SENDERS) {
        rt::spawn(async move {
            for _ in 0..messages.div_ceil(SENDERS) {
                sender.send(1).await.unwrap();
            }
        });
    }
    let mut received = 0;
    while let Some(one) = receiver.recv().await {
        received += one;
    }
    received
}

async fn mutex(size: usize) -> f64 {
    let counter = Arc::new(Mutex::new(0));
    let increment = |counter: Arc<Mutex<usize>>, count| async move {
        for _ in 0..count {
            *counter.lock().await += 1;
        }
        count
    };
    let figure = timed(16, size, |count| increment(counter.clone(), count)).await;
    assert_eq!(*counter.lock().await, size.next_multiple_of(16));
    figure
}

/// The yield makes the timeout arm its timer.
async fn timeouts(count: usize) -> usize {
    for _ in 0..count {
        timeout(HOUR, yield_now()).await.unwrap();
    }
    count
}

/// Arms and drops timers that are far off. A tenth are dropped by another thread.
async fn timer_churn(size: usize, procs: usize) -> f64 {
    let (away, elsewhere) = std::sync::mpsc::sync_channel::<Vec<_>>(16);
    std::thread::spawn(move || elsewhere.into_iter().for_each(drop));
    let churn = move |count: usize| {
        let away = away.clone();
        async move {
            for _ in 0..count.div_ceil(1000) {
                let mut tenth = Vec::with_capacity(100);
                for index in 0..1000 {
                    let mut timer = Box::pin(sleep(HOUR));
                    assert!(poll_fn(|cx| Poll::Ready(timer.as_mut().poll(cx))).await.is_pending());
                    if index % 10 == 0 {
                        tenth.push(timer);
                    }
                }
                away.send(tenth).unwrap();
                yield_now().await;
            }
            count.next_multiple_of(1000)
        }
    };
    timed(procs, size, churn).await
}

async fn blocking_jobs(count: usize) -> usize {
    let mut done = 0;
    for _ in 0..count {
        done += spawn_blocking(|| 1).await.unwrap();
    }
    done
}

async fn file_read(size: usize) -> f64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [7; 4096]).unwrap();
    let read = |path: std::path::PathBuf, count| async move {
        for _ in 0..count {
            assert_eq!(rt::fs::read(&path).await.unwrap().len(), 4096);
        }
        count
    };
    timed(1, size, |count| read(file.path().to_owned(), count)).await
}

async fn tcp_echo(size: usize) -> f64 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    rt::spawn(async move {
        for _ in 0..CONNECTIONS {
            let (mut client, _) = listener.accept().await.unwrap();
            client.set_nodelay(true).unwrap();
            rt::spawn(async move {
                let mut buffer = [0; 4096];
                while let length @ 1.. = client.read(&mut buffer).await.unwrap() {
                    client.write_all(&buffer[..length]).await.unwrap();
                }
            });
        }
    });
    let client = |trips| async move {
        let (mut server, mut buffer) = (TcpStream::connect(address).await.unwrap(), [0; 4096]);
        server.set_nodelay(true).unwrap();
        for trip in 0..trips {
            let message = [trip as u8; MESSAGE];
            server.write_all(&message).await.unwrap();
            let length = server.read(&mut buffer).await.unwrap();
            assert_eq!(buffer[..length], message);
        }
        trips
    };
    timed(CONNECTIONS, size, client).await
}

async fn sleep_late(rounds: usize) -> f64 {
    const ASKED: Duration = Duration::from_micros(200);
    let mut lateness = Vec::new();
    for _ in 0..rounds {
        let start = Instant::now();
        sleep(ASKED).await;
        lateness.push(start.elapsed().checked_sub(ASKED).expect("a sleep ended early"));
    }
    percentile(lateness, 50)
}

/// Starts one more task than there are Ps, each of which holds its thread. How long does the last wait?
async fn behind(rounds: usize, procs: usize, hold: fn(Duration)) -> f64 {
    let mut waits = Vec::new();
    for _ in 0..rounds {
        sleep(REST).await;
        let start = Instant::now();
        let task = || async move {
            let waited = start.elapsed();
            hold(HOLD);
            waited
        };
        waits.extend(all(procs + 1, task).await.into_iter().max());
    }
    percentile(waits, 90)
}

async fn blocking_burst(tasks: usize) -> f64 {
    let start = Instant::now();
    all(tasks, || async { std::thread::sleep(Duration::from_millis(10)) }).await;
    start.elapsed().as_secs_f64() * 1e3
}

/// What one request costs, when each passes through three tasks and the CPUs are mostly idle.
async fn light_load(requests: usize, procs: usize) -> Usage {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut process = load::start_client(listener.local_addr().unwrap().port(), requests, procs).unwrap();
    let (mut client, _) = listener.accept().await.unwrap();
    let ((to_second, mut second), (to_third, mut third)) = (mpsc::channel(BUFFER), mpsc::channel(BUFFER));
    let before = usage();
    rt::spawn(async move {
        let mut buffer = [0; 64];
        while let length @ 1.. = client.read(&mut buffer).await.unwrap() {
            for _ in 0..length {
                compute(HOP);
                to_second.send(()).await.unwrap();
            }
        }
    });
    rt::spawn(async move {
        while second.recv().await.is_some() {
            compute(HOP);
            to_third.send(()).await.unwrap();
        }
    });
    for _ in 0..requests {
        third.recv().await.unwrap();
        compute(HOP);
    }
    let (after, count) = (usage(), requests as f64);
    assert!(process.wait().unwrap().success());
    Usage {
        cpu_micros: (after.cpu_micros - before.cpu_micros) / count,
        wakes: (after.wakes - before.wakes) / count,
    }
}

/// The tasks wait on one semaphore, and stay there until the process ends.
async fn parked_memory(tasks: usize) -> f64 {
    static ARRIVED: AtomicUsize = AtomicUsize::new(0);
    let gate: &Semaphore = Box::leak(Box::new(Semaphore::new(0)));
    let before = memory();
    for _ in 0..tasks {
        rt::spawn(async move {
            ARRIVED.fetch_add(1, Relaxed);
            drop(gate.acquire().await);
        });
    }
    while ARRIVED.load(Relaxed) < tasks {
        sleep(Duration::from_millis(1)).await;
    }
    (memory() - before) / tasks as f64
}
