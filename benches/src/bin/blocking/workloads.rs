//! Blocking code, written with `std` alone. The one source serves goroutines and plain threads.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

const NAP: Duration = Duration::from_millis(10);

/// Starts each job, and returns when all have ended.
pub type Spawner = for<'a> fn(&mut dyn Iterator<Item = Box<dyn FnOnce() + Send + 'a>>);

pub const GOROUTINES: Spawner = |jobs| gmp::scope(|s| jobs.for_each(|job| _ = s.go(job)));
pub const THREADS: Spawner = |jobs| thread::scope(|s| jobs.for_each(|job| _ = s.spawn(job)));

/// Prints the workload's figure, or for `echo` its address.
pub fn run(spawn: Spawner, workload: &str, tasks: usize, size: usize) -> Option<()> {
    let each = size.div_ceil(tasks);
    match workload {
        "echo" => echo(spawn, tasks),
        "sleep" => {
            let before = crate::cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID);
            all(spawn, tasks, each, || thread::sleep(NAP));
            println!(
                "{}",
                crate::nanos_each(crate::cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID) - before, tasks * each)
            );
        }
        "mutex" => {
            let (counter, start) = (Mutex::new(0), Instant::now());
            all(spawn, tasks, each, || *counter.lock().unwrap() += 1);
            println!("{}", crate::nanos_each(start.elapsed(), counter.into_inner().unwrap()));
        }
        _ => return None,
    }
    Some(())
}

fn all(spawn: Spawner, tasks: usize, each: usize, step: impl Fn() + Sync) {
    spawn(&mut (0..tasks).map(|_| Box::new(|| (0..each).for_each(|_| step())) as _));
}

fn echo(spawn: Spawner, connections: usize) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("{}", listener.local_addr().unwrap());
    spawn(&mut listener.incoming().take(connections).map(|client| {
        Box::new(move || {
            let (mut client, mut buffer) = (client.unwrap(), [0; 4096]);
            client.set_nodelay(true).unwrap();
            while let Ok(length @ 1..) = client.read(&mut buffer) {
                client.write_all(&buffer[..length]).unwrap();
            }
        }) as _
    }));
}
