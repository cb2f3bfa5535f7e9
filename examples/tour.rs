//! A tour of gmp in a few seconds: `cargo run --release --example tour`.

use gmp::io::{AsyncReadExt, AsyncWriteExt, SyncIo};
use gmp::net::{TcpListener, TcpStream};
use gmp::{Wait, chan};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

const SECOND: Duration = Duration::from_secs(1);

#[gmp::main(worker_threads = 2)]
async fn main() -> io::Result<()> {
    println!("gmp with {} Ps, so two tasks run at a time.\n", gmp::max_procs());

    println!("A future and a goroutine talk over channels:");
    println!("    {:.0?} a round trip\n", gmp::spawn(ping_pong(100_000)).await?);

    println!("A thousand goroutines pass a number down a chain:");
    let (number, elapsed) = gmp::go(|| chain(1_000)).await?;
    println!("    it came out as {number}, {elapsed:.1?} after the first was started\n");

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = listener.local_addr()?;
    gmp::go(move || serve(listener));

    println!("A future calls a goroutine's echo server over TCP:");
    println!("    {}\n", gmp::spawn(call(server, SECOND / 2)).await??);

    println!("Again, while 50 tasks sleep their threads and 2 spin, all for a second and unannounced:");
    let start = Instant::now();
    let mut hogs = Vec::new();
    hogs.extend((0..25).map(|_| gmp::spawn(async { std::thread::sleep(SECOND) })));
    hogs.extend((0..25).map(|_| gmp::go(|| std::thread::sleep(SECOND))));
    hogs.extend([gmp::spawn(async { spin(SECOND) }), gmp::go(|| spin(SECOND))]);
    println!("    {}", gmp::spawn(call(server, SECOND)).await??);
    for hog in hogs {
        hog.await?;
    }
    println!("    all 52 had ended after {:.2?}", start.elapsed());

    let stats = gmp::debug::stats();
    println!("    Ps were handed off {} times, and there are now {} threads", stats.handoffs, stats.threads);
    Ok(())
}

/// Every operation is a future: async code awaits it, and a goroutine calls its `blocking_*` form.
async fn ping_pong(rounds: u32) -> Duration {
    let ((ping, pings), (pong, pongs)) = (chan::bounded(0), chan::bounded(0));
    gmp::go(move || pings.iter().try_for_each(|round| pong.blocking_send(round)));

    let start = Instant::now();
    for round in 0..rounds {
        ping.send(round).await.unwrap();
        assert_eq!(pongs.recv().await, Ok(round));
    }
    start.elapsed() / rounds
}

/// Each goroutine parks until its neighbour speaks, and adds one.
fn chain(length: u32) -> (u32, Duration) {
    let start = Instant::now();
    let (first, mut last) = chan::bounded(0);
    for _ in 0..length {
        let (output, next) = chan::bounded(0);
        let input = std::mem::replace(&mut last, next);
        gmp::go(move || output.blocking_send(input.blocking_recv().unwrap() + 1));
    }
    first.blocking_send(0).unwrap();
    (last.blocking_recv().unwrap(), start.elapsed())
}

/// A goroutine for each connection, written with `std::io`. A read parks it, and frees its thread.
fn serve(listener: TcpListener) -> io::Result<()> {
    loop {
        let mut stream = SyncIo::new(listener.accept().wait()?.0);
        gmp::go(move || {
            let mut word = [0; 8];
            while stream.read_exact(&mut word).and_then(|()| stream.write_all(&word)).is_ok() {}
        });
    }
}

/// Calls the server again and again for `duration`, and says how that went.
async fn call(server: SocketAddr, duration: Duration) -> io::Result<String> {
    let mut stream = TcpStream::connect(server).await?;
    let (start, mut times) = (Instant::now(), Vec::new());
    for number in 0.. {
        let sent = Instant::now();
        stream.write_u64(number).await?;
        assert_eq!(stream.read_u64().await?, number);
        times.push(sent.elapsed());
        if start.elapsed() >= duration {
            break;
        }
    }
    times.sort();
    let (calls, median, slowest) = (times.len(), times[times.len() / 2], times[times.len() - 1]);
    Ok(format!("{calls} calls in {duration:?}: the median took {median:.0?}, and the slowest {slowest:.1?}"))
}

fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}
