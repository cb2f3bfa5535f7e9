//! Blocking `std` code under `park_blocking_calls!`, beside the same work in Go and on plain threads.
//!
//! It is a program of its own, since that line applies to the whole of one.

gmp::park_blocking_calls!();

mod workloads;

use gmp::debug::BlockingCalls;
use gmp::io::{AsyncReadExt, AsyncWriteExt};
use gmp::net::TcpStream;
use gmp::runtime::Builder;
use gmp_benches::report::median;
use gmp_benches::runner;
use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const ROUNDS: usize = 5;
const MESSAGE: usize = 64;
const ENTRANTS: [&str; 3] = ["goroutines", "go", "threads"];

/// A workload, its tasks, its operations, and what each of its figures is.
const ROWS: [(&str, usize, usize, &[&str]); 5] = [
    ("echo", 50, 100_000, &["time of a round trip", "server's CPU for a round trip"]),
    ("echo", 10_000, 100_000, &["time of a round trip", "server's CPU for a round trip"]),
    ("sleep", 10_000, 200_000, &["CPU for a sleep of 10 ms"]),
    ("mutex", 16, 8_000_000, &["time of a lock"]),
    ("mutex", 1_000, 8_000_000, &["time of a lock"]),
];

fn main() -> Result<()> {
    raise_descriptor_limit();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--run", entrant, workload, tasks, size, procs] => {
            run_here(entrant, workload, tasks.parse()?, size.parse()?, procs.parse()?)
        }
        filters => compare(filters),
    }
}

fn run_here(entrant: &str, workload: &str, tasks: usize, size: usize, procs: usize) -> Result<()> {
    let ran = match (entrant, workload.to_owned()) {
        ("threads", _) => workloads::run(workloads::THREADS, workload, tasks, size),
        ("goroutines", workload) => {
            let runtime = Builder::new_multi_thread().worker_threads(procs).enable_all().build()?;
            runtime.block_on(runtime.go(move || {
                assert_eq!(gmp::debug::stats().blocking_calls, BlockingCalls::Park);
                workloads::run(workloads::GOROUTINES, &workload, tasks, size)
            }))?
        }
        _ => None,
    };
    Ok(ran.ok_or_else(|| format!("there is no workload `{workload}` for `{entrant}`"))?)
}

fn compare(filters: &[&str]) -> Result<()> {
    if let Some(filter) = filters.iter().find(|filter| ROWS.iter().all(|row| row.0 != **filter)) {
        return Err(format!("there is no workload `{filter}`. Usage: blocking [echo] [sleep] [mutex]").into());
    }
    let (program, procs) = (std::env::current_exe()?, runner::procs()?);
    let go_program = program.with_file_name("blocking-go");
    let go_version =
        runner::build_go("go/blocking/main.go", &go_program)?.ok_or("there is no `go` on PATH")?;
    println!("{procs} Ps, {go_version}, the median of {ROUNDS} runs, in nanoseconds.\n");
    println!("| Workload | gmp | Go | Threads | gmp / Go | gmp / threads |\n|---|--:|--:|--:|--:|--:|");
    for (workload, tasks, size, figures) in ROWS {
        if !filters.is_empty() && !filters.contains(&workload) {
            continue;
        }
        let size = (size as f64 * runner::scale()?).ceil() as usize;
        let mut runs = ENTRANTS.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (entrant, runs) in ENTRANTS.iter().zip(&mut runs) {
                let mut command = command_of(entrant, &program, &go_program);
                command.arg(workload).args([tasks, size, procs].map(|number| number.to_string()));
                runs.push(match workload {
                    "echo" => load(command, tasks, size, procs)?,
                    _ => vec![runner::output_of(command, Duration::from_secs(120))?.trim().parse()?],
                });
            }
        }
        for (index, figure) in figures.iter().enumerate() {
            let [gmp, go, threads] = runs
                .each_ref()
                .map(|runs| median(runs.iter().map(|run| run[index]).collect()).expect("there are rounds"));
            let ratios = format!("{:.2} | {:.2}", gmp / go, gmp / threads);
            println!(
                "| {workload}, {tasks} tasks: {figure} | {gmp:.1} | {go:.1} | {threads:.1} | {ratios} |"
            );
        }
    }
    Ok(())
}

fn command_of(entrant: &str, program: &Path, go_program: &Path) -> Command {
    let mut command = Command::new(if entrant == "go" { go_program } else { program });
    if entrant != "go" {
        command.args(["--run", entrant]);
    }
    command
}

/// Starts an echo server, and is its client. The figures leave out making the connections.
fn load(mut server: Command, connections: usize, size: usize, procs: usize) -> Result<Vec<f64>> {
    let (mut server, mut address, mut clock) = (server.stdout(Stdio::piped()).spawn()?, String::new(), 0);
    BufReader::new(server.stdout.take().expect("piped")).read_line(&mut address)?;
    // SAFETY: it writes only to `clock`.
    assert_eq!(unsafe { libc::clock_getcpuclockid(server.id() as _, &mut clock) }, 0);
    let trips = size.div_ceil(connections);
    let figures = Builder::new_multi_thread().worker_threads(procs).enable_all().build()?.block_on(async {
        let mut streams = Vec::new();
        for _ in 0..connections {
            streams.push(exchange(TcpStream::connect(address.trim()).await?, 1).await?);
        }
        let (start, cpu_before) = (Instant::now(), cpu_time(clock));
        let tasks: Vec<_> = streams.drain(..).map(|stream| gmp::spawn(exchange(stream, trips))).collect();
        for task in tasks {
            streams.push(task.await??);
        }
        Ok([start.elapsed(), cpu_time(clock) - cpu_before]
            .map(|time| nanos_each(time, trips * connections))
            .to_vec())
    });
    server.kill()?;
    server.wait()?;
    figures
}

async fn exchange(mut stream: TcpStream, trips: usize) -> Result<TcpStream> {
    stream.set_nodelay(true)?;
    let mut reply = [0; 2 * MESSAGE];
    for trip in 0..trips {
        let message = [trip as u8; MESSAGE];
        stream.write_all(&message).await?;
        let length = stream.read(&mut reply).await?;
        assert_eq!(reply[..length], message);
    }
    Ok(stream)
}

fn nanos_each(time: Duration, operations: usize) -> f64 {
    time.as_nanos() as f64 / operations as f64
}

fn cpu_time(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only to `time`.
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// As Go does for itself.
fn raise_descriptor_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the calls.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
    }
}
