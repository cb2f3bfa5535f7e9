//! Runs workloads in child processes.

use crate::catalog::{Entrant, Workload};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

/// A run that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Runner {
    /// The `gmp-benches` program.
    program: PathBuf,
    go_program: Option<PathBuf>,
    /// What `go version` said, if Go is installed.
    pub go_version: Option<String>,
    pub procs: usize,
    pub scale: f64,
}

fn setting<T: std::str::FromStr + PartialOrd + Default>(name: &str, default: T) -> Result<T, String> {
    let Some(text) = env::var_os(name) else { return Ok(default) };
    let value = text.to_str().and_then(|text| text.parse().ok()).filter(|value| *value > T::default());
    value.ok_or_else(|| format!("{name} must be a positive number, not {text:?}"))
}

/// `BENCH_PROCS`, or the number of CPUs.
pub fn procs() -> Result<usize, String> {
    setting("BENCH_PROCS", thread::available_parallelism().map_or(1, usize::from))
}

/// `BENCH_SCALE`, or 1.
pub fn scale() -> Result<f64, String> {
    setting("BENCH_SCALE", 1.0)
}

/// Builds a Go program of this directory, and returns Go's version. `None` if there is no `go` on `PATH`.
pub fn build_go(source: &str, output: &Path) -> Result<Option<String>, String> {
    let version = match Command::new("go").args(["env", "GOVERSION"]).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| format!("cannot run go: {error}"))?.stdout,
    };
    let source = format!("{}/{source}", env!("CARGO_MANIFEST_DIR"));
    match Command::new("go").args(["build", "-o"]).arg(output).arg(&source).status() {
        Ok(status) if status.success() => Ok(Some(String::from_utf8_lossy(&version).trim().to_owned())),
        _ => Err(format!("cannot build {source}, which needs Go 1.23 or later")),
    }
}

impl Runner {
    /// Reads `BENCH_PROCS` and `BENCH_SCALE`, and builds the Go program beside `program`.
    pub fn new(program: PathBuf) -> Result<Runner, String> {
        let procs = procs()?;
        let scale = scale()?;
        let go_program = program.with_file_name("gmp-benches-go");
        let go_version = build_go("go/main.go", &go_program)?;
        if go_version.is_none() {
            eprintln!("There is no `go` on PATH, so Go is left out.");
        }
        Ok(Runner {
            program,
            go_program: go_version.is_some().then_some(go_program),
            go_version,
            procs,
            scale,
        })
    }

    pub fn can_run(&self, entrant: Entrant, workload: &Workload) -> bool {
        !workload.without.contains(&entrant) && (entrant != Entrant::Go || self.go_program.is_some())
    }

    /// The figure of one run.
    pub fn run(&self, entrant: Entrant, workload: &Workload) -> Result<f64, String> {
        let mut command = match (entrant, &self.go_program) {
            (Entrant::Go, Some(go_program)) => Command::new(go_program),
            _ => Command::new(&self.program),
        };
        match entrant {
            Entrant::Go => command.arg(&self.program),
            _ => command.arg("--run").arg(entrant.id()),
        };
        let size = (workload.size as f64 * self.scale).ceil() as usize;
        command.arg(workload.name).args([size, self.procs].map(|number| number.to_string()));
        let figure =
            output_of(command, PATIENCE).and_then(|text| text.trim().parse().map_err(io::Error::other));
        figure.map_err(|error| format!("{} on {}: {error}", workload.name, entrant.id()))
    }
}

/// What a command prints. It is killed if it outlasts `patience`.
pub fn output_of(mut command: Command, patience: Duration) -> io::Result<String> {
    let (mut child, start) = (command.stdout(Stdio::piped()).spawn()?, Instant::now());
    let output = child.stdout.take().expect("piped");
    let (ended, has_ended) = std::sync::mpsc::channel();
    thread::spawn(move || ended.send(io::read_to_string(output)));
    let Ok(text) = has_ended.recv_timeout(patience) else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::other(format!("no result after {:.0?}", start.elapsed())));
    };
    match child.wait()? {
        status if status.success() => text,
        status => Err(io::Error::other(status.to_string())),
    }
}
