//! Measures what goroutines cost in memory, page tables included, on Linux.
//!
//! ```text
//! cargo run --release --example memory -- parked [COUNT]   # a million by default, which takes 11 GB
//! cargo run --release --example memory -- burst [COUNT]    # 100,000 by default, which peak at 11 GB
//! ```

use gmp::{GoBuilder, Wait, chan};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, io, process};

const USAGE: &str = "usage: memory parked [COUNT] | memory burst [COUNT]";

/// Resident memory and page tables, in bytes.
fn memory() -> io::Result<f64> {
    let status = fs::read_to_string("/proc/self/status")
        .map_err(|error| io::Error::other(format!("cannot read Linux's /proc/self/status: {error}")))?;
    let lines = status.lines().filter(|line| line.starts_with("VmRSS") || line.starts_with("VmPTE"));
    Ok(lines.filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok()).sum::<f64>() * 1024.0)
}

/// Runs `body` in `count` goroutines, reports when all of them have parked, and lets them end.
fn park(count: usize, body: fn()) -> io::Result<()> {
    let ((_open, gate), (arrive, arrivals)) = (chan::bounded::<()>(0), chan::unbounded());
    let (before, start) = (memory()?, Instant::now());
    for _ in 0..count {
        let (gate, arrive) = (gate.clone(), arrive.clone());
        // Unlike `gmp::go`, this says at once if a limit is reached.
        GoBuilder::new().go(move || {
            body();
            _ = arrive.send(()).wait();
            _ = gate.recv().wait();
        })?;
    }
    (0..count).for_each(|_| _ = arrivals.recv().wait());
    let (time, bytes) = (start.elapsed().div_f64(count as f64), (memory()? - before) / count as f64);
    println!("{count} parked: {bytes:.0} bytes each, and {time:.1?} to start each");
    Ok(())
}

/// Goroutines that allocate widely and go deep, and what is left once their stacks have retired.
fn burst(count: usize) -> io::Result<()> {
    static DESTROYED: AtomicUsize = AtomicUsize::new(0);
    struct Witness;
    impl Drop for Witness {
        fn drop(&mut self) {
            DESTROYED.fetch_add(1, Relaxed);
        }
    }
    thread_local!(static WITNESS: Witness = const { Witness });

    let before = memory()?;
    park(count, || {
        WITNESS.with(|_| ());
        black_box(&mut [1u8; 64 << 10]);
        (1..=64).for_each(|size| drop(black_box(vec![1u8; size * 16])));
    })?;

    // Wait for the destructors, and then for memory to stop falling.
    let (start, mut left) = (Instant::now(), f64::INFINITY);
    while start.elapsed() < Duration::from_secs(120) {
        gmp::time::sleep(Duration::from_secs(1)).wait();
        let earlier = std::mem::replace(&mut left, memory()? - before);
        if DESTROYED.load(Relaxed) == count && left >= earlier {
            break;
        }
    }
    let (time, bytes) = (start.elapsed(), left / count as f64);
    println!("{time:.0?} later: {bytes:.0} bytes each, and {DESTROYED:?} thread-local destructors have run");
    Ok(())
}

#[gmp::main]
fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let count =
        |default| match &arguments[1..] {
            [] => Ok(default),
            [text] => text.parse().ok().filter(|&count| count > 0).ok_or_else(|| {
                io::Error::other(format!("COUNT must be a whole number above 0, not {text:?}"))
            }),
            _ => Err(io::Error::other(USAGE)),
        };
    let result = match arguments.first().map(String::as_str) {
        Some("parked") => count(1_000_000).and_then(|count| park(count, || ())),
        Some("burst") => count(100_000).and_then(burst),
        _ => Err(io::Error::other(USAGE)),
    };
    if let Err(error) = result {
        eprintln!("memory: {error}");
        process::exit(1);
    }
}
