//! The client of the `light_load` workloads. It is a process of its own, so that its CPU time is not
//! the server's.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

/// What each of a request's three hops computes.
pub(crate) const HOP: Duration = Duration::from_micros(10);

pub(crate) fn start_client(port: u16, requests: usize, procs: usize) -> io::Result<Child> {
    let numbers = [port.into(), requests, procs].map(|number| number.to_string());
    Command::new(std::env::current_exe()?).arg("--client").args(numbers).spawn()
}

/// Sends one-byte requests to a loopback port, at a pace that keeps a tenth of the CPUs in use busy.
pub fn client(port: u16, requests: usize, procs: usize) -> io::Result<()> {
    let cpus = procs.min(std::thread::available_parallelism()?.get());
    let gap = 3 * HOP * 10 / cpus as u32;
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    server.set_nodelay(true)?;
    let mut due = Instant::now();
    (0..requests).try_for_each(|_| {
        due += gap;
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        server.write_all(&[0])
    })
}
