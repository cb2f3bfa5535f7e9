//! 24 goroutines that compute for 2.5 s without ever yielding, on two Ps. Watch sysmon get them all started:
//!
//!     GMP_DEBUG=schedtrace=50 cargo run --release --example schedtrace

use gmp::sync::WaitGroup;
use std::time::{Duration, Instant};

#[gmp::main(worker_threads = 2)]
fn main() {
    let (start, group) = (Instant::now(), WaitGroup::new());
    let (started, starts) = std::sync::mpsc::channel();
    for started in vec![started; 24] {
        group.go(move || {
            let own_start = Instant::now();
            started.send(own_start - start).expect("main is listening");
            while own_start.elapsed() < Duration::from_millis(2500) {}
        });
    }
    group.wait();
    let last = starts.iter().max().expect("they all started");
    println!(
        "the last of 24 goroutines started after {last:.0?}, and all were done after {:.1?}",
        start.elapsed()
    );
}
