//! Four workers share one channel of jobs, and send what they find down another.

use gmp::chan;
use gmp::sync::WaitGroup;

fn is_prime(n: &u32) -> bool {
    (2..=n.isqrt()).all(|divisor| n % divisor != 0)
}

#[gmp::main]
fn main() {
    let (jobs, queue) = chan::bounded(16);
    let (found, primes) = chan::unbounded();

    let workers = WaitGroup::new();
    for _ in 0..4 {
        let (queue, found) = (queue.clone(), found.clone());
        workers.go(move || queue.iter().filter(is_prime).for_each(|n| found.blocking_send(n).unwrap()));
    }
    for n in 2..10_000 {
        jobs.blocking_send(n).unwrap();
    }
    jobs.close();
    workers.wait();

    println!("there are {} primes below 10,000", primes.len());
    assert_eq!(primes.len(), 1229);
}
