//! Runs every workload, prints the tables and draws the chart.

use gmp_benches::catalog::{Entrant, FAMILIES, Family, Workload};
use gmp_benches::report::{self, Figure, Row};
use gmp_benches::runner::Runner;
use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const USAGE: &str =
    "usage: gmp-benches [--chart FILE] [FILTER]...   (a filter is part of a name, such as futures/spawn)";

/// A workload is repeated this often, unless its time is up first.
const ROUNDS: usize = 5;
const TIME: Duration = Duration::from_secs(4);

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--run", entrant, workload, size, procs] => run_here(entrant, workload, size, procs),
        ["--client", port, requests, procs] => client(port, requests, procs),
        ["--chart", file, filters @ ..] => compare(filters, Some(file)),
        [] => compare(&[], default_chart()),
        filters => compare(filters, None),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("gmp-benches: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Only an optimised run with the default settings replaces the chart in the docs.
fn default_chart() -> Option<&'static str> {
    let is_plain = ["BENCH_PROCS", "BENCH_SCALE"].iter().all(|name| std::env::var_os(name).is_none());
    (is_plain && !cfg!(debug_assertions)).then_some(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/chart.svg"))
}

fn run_here(entrant: &str, workload: &str, size: &str, procs: &str) -> Result<(), Box<dyn Error>> {
    let known = Entrant::from_id(entrant);
    let (size, procs) = (size.parse()?, procs.parse()?);
    let figure = known.and_then(|entrant| gmp_benches::run_here(entrant, workload, size, procs));
    println!("{}", figure.ok_or_else(|| format!("there is no workload `{workload}` for `{entrant}`"))?);
    Ok(())
}

fn client(port: &str, requests: &str, procs: &str) -> Result<(), Box<dyn Error>> {
    Ok(gmp_benches::load::client(port.parse()?, requests.parse()?, procs.parse()?)?)
}

fn compare(filters: &[&str], chart: Option<&str>) -> Result<(), Box<dyn Error>> {
    let all =
        FAMILIES.iter().flat_map(|family| family.workloads.iter().map(move |workload| (family, workload)));
    let name = |(family, workload): &(&Family, &Workload)| format!("{}/{}", family.name, workload.name);
    if let Some(filter) = filters.iter().find(|filter| !all.clone().any(|row| name(&row).contains(**filter)))
    {
        return Err(format!("no workload matches `{filter}`\n{USAGE}").into());
    }
    let runner = Runner::new(std::env::current_exe()?)?;
    let rows: Vec<_> = all
        .filter(|row| filters.is_empty() || filters.iter().any(|filter| name(row).contains(filter)))
        .inspect(|row| eprintln!("{}", name(row)))
        .map(|(family, workload)| measure(&runner, family, workload))
        .collect();

    let setup = report::setup(&runner);
    print!("{setup}\n\n{}", report::tables(&rows));
    if let Some(file) = chart {
        std::fs::write(file, report::chart(&rows, &setup)).map_err(|error| format!("{file}: {error}"))?;
        eprintln!("drew {file}");
    }
    match rows.iter().flat_map(|row| &row.figures).filter(|figure| **figure == Figure::Failed).count() {
        0 => Ok(()),
        failed => Err(format!("{failed} of the figures could not be measured").into()),
    }
}

/// The entrants take turns, so that a noisy spell falls on all of them.
fn measure(runner: &Runner, family: &'static Family, workload: &'static Workload) -> Row {
    let mut samples = vec![Ok(Vec::new()); family.entrants.len()];
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds < ROUNDS && start.elapsed() < TIME {
        for (&entrant, outcome) in family.entrants.iter().zip(&mut samples) {
            if let (true, Ok(figures)) = (runner.can_run(entrant, workload), &mut *outcome) {
                match runner.run(entrant, workload) {
                    Ok(figure) => figures.push(figure),
                    Err(error) => *outcome = Err(error).inspect_err(|error| eprintln!("{error}")),
                }
            }
        }
        rounds += 1;
    }
    Row {
        family,
        workload,
        rounds,
        figures: samples.into_iter().map(|outcome| outcome.map_or(Figure::Failed, Figure::median)).collect(),
    }
}
