//! Runs the workloads of a range of seeds on tokio and on gmp, and names those on which gmp loses.

use gmp_benches::catalog::Entrant;
use gmp_benches::runner;
use gmp_benches::search::{self, Comparison, Figures, LIMIT, MEASURES, Recipe};
use std::error::Error;
use std::ops::Range;
use std::process::{Command, ExitCode};
use std::time::Duration;

const USAGE: &str = "usage: search [--goroutines] SEED|FIRST..END...   (such as 17, or 0..300)";

/// A run is sized for less than half a second.
const PATIENCE: Duration = Duration::from_secs(10);
/// A loss has to show in the first run, and in the medians of each of these numbers of runs.
const RUNS: [usize; 3] = [1, 3, 5];
/// How many seeds the summary names for each measure.
const WORST: usize = 5;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--run", entrant, seed, procs] => run_here(entrant, seed, procs),
        ["--goroutines", seeds @ ..] => search(Entrant::Goroutines, seeds),
        seeds => search(Entrant::Futures, seeds),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("search: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run_here(entrant: &str, seed: &str, procs: &str) -> Result<(), Box<dyn Error>> {
    let (seed, procs) = (seed.parse()?, procs.parse()?);
    let figures = Entrant::from_id(entrant).and_then(|entrant| search::run_here(entrant, seed, procs));
    println!("{}", figures.ok_or("the entrants are futures, goroutines and tokio")?);
    Ok(())
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((first, end)) => first.parse().ok()?..end.parse().ok()?,
        None => text.parse().ok().and_then(|seed: u64| Some(seed..seed.checked_add(1)?))?,
    };
    (!seeds.is_empty()).then_some(seeds)
}

fn search(gmp: Entrant, arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let ranges: Option<Vec<_>> = arguments.iter().map(|text| parse_seeds(text)).collect();
    let ranges = ranges.filter(|ranges| !ranges.is_empty()).ok_or(USAGE)?;
    let procs = runner::procs()?;
    let floors = MEASURES.map(|measure| format!("{} {} {}", measure.name, measure.floor, measure.unit));
    println!("Ps: {procs}. Ratios are gmp's {} over tokio's tasks, and lower is better.", gmp.id());
    println!("A loss is a ratio above {LIMIT}, with a difference above: {}.", floors.join(", "));
    if cfg!(debug_assertions) {
        println!("NOT OPTIMISED");
    }

    let (mut compared, mut failed) = (Vec::new(), Vec::new());
    for seed in ranges.into_iter().flatten() {
        println!("\nseed {seed}: {}", Recipe::from_seed(seed));
        match compare(gmp, seed, procs) {
            Ok(comparisons) => {
                let mark = |one: Comparison| format!("{}{one}", if one.is_loss() { "LOSS " } else { "" });
                println!("  {}", comparisons.map(mark).join(", "));
                compared.push((seed, comparisons));
            }
            Err(error) => {
                println!("  FAILED {error}");
                failed.push(seed);
            }
        }
    }
    summarise(&compared);
    let losing = compared.iter().filter(|(_, comparisons)| comparisons.iter().any(Comparison::is_loss));
    let lost: Vec<_> = losing.map(|(seed, _)| seed).collect();
    let total = compared.len() + failed.len();
    if lost.is_empty() && failed.is_empty() {
        println!("\nNo loss in {total} seeds.");
        return Ok(());
    }
    Err(format!("of {total} seeds, {} lost {lost:?} and {} failed {failed:?}", lost.len(), failed.len())
        .into())
}

/// The runtimes take turns, and turns at going first, so that a noisy spell falls on both.
fn compare(gmp: Entrant, seed: u64, procs: usize) -> Result<[Comparison; 5], String> {
    let mut runs = [(gmp, Vec::new()), (Entrant::Tokio, Vec::new())];
    for count in 1.. {
        for turn in [count % 2, (count + 1) % 2] {
            let (entrant, figures) = &mut runs[turn];
            figures.push(run_child(*entrant, seed, procs).map_err(|e| format!("on {}: {e}", entrant.id()))?);
        }
        if RUNS.contains(&count) {
            let is_lost = Comparison::all(&runs[0].1, &runs[1].1).iter().any(Comparison::is_loss);
            if !is_lost || RUNS.last() == Some(&count) {
                break;
            }
        }
    }
    Ok(Comparison::all(&runs[0].1, &runs[1].1))
}

fn run_child(entrant: Entrant, seed: u64, procs: usize) -> Result<Figures, Box<dyn Error>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--run", &entrant.id(), &seed.to_string(), &procs.to_string()]);
    Ok(runner::output_of(command, PATIENCE)?.trim().parse()?)
}

fn summarise(compared: &[(u64, [Comparison; 5])]) {
    if compared.is_empty() {
        return;
    }
    println!("\nThe worst ratios whose difference is above the floor:");
    for (index, measure) in MEASURES.iter().enumerate() {
        let mut column: Vec<_> = compared.iter().map(|(seed, all)| (seed, all[index])).collect();
        column.sort_by(|(_, a), (_, b)| b.ratio().total_cmp(&a.ratio()));
        let losses = column.iter().filter(|(_, comparison)| comparison.is_loss()).count();
        println!("{}: median ratio {:.2}, losses {losses}", measure.name, column[column.len() / 2].1.ratio());
        for (seed, comparison) in column.iter().filter(|(_, one)| one.is_above_floor()).take(WORST) {
            println!("  {comparison}, seed {seed}: {}", Recipe::from_seed(**seed));
        }
    }
}
