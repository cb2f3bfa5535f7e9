//! The results, as Markdown and as a chart.

mod chart;

pub use chart::chart;

use crate::catalog::{Entrant, Family, Workload};
use crate::runner::Runner;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    Measured(f64),
    /// The entrant lacks the feature, or is not installed.
    Absent,
    Failed,
}

/// None if there are no samples.
pub fn median(mut samples: Vec<f64>) -> Option<f64> {
    samples.sort_by(f64::total_cmp);
    let last = samples.len().checked_sub(1)?;
    Some(samples[last / 2].midpoint(samples[samples.len() / 2]))
}

impl Figure {
    pub fn median(samples: Vec<f64>) -> Figure {
        median(samples).map_or(Figure::Absent, Figure::Measured)
    }
}

pub struct Row {
    pub family: &'static Family,
    pub workload: &'static Workload,
    pub rounds: usize,
    /// In the order of `Family::entrants`.
    pub figures: Vec<Figure>,
}

impl Row {
    /// gmp's figure over that of the peer in `column`. Below 1, gmp is better.
    ///
    /// Where `column` holds gmp's goroutines, it is their figure over the first peer's.
    fn ratio(&self, column: usize) -> Option<f64> {
        let (gmp, peer) = match self.family.entrants.get(column).filter(|_| column > 0)? {
            Entrant::Shared => return None,
            Entrant::Goroutines => (column, 1),
            _ => (0, column),
        };
        match (self.figures[gmp], self.figures[peer]) {
            (Figure::Measured(gmp), Figure::Measured(peer)) if gmp > 0.0 && peer > 0.0 => Some(gmp / peer),
            _ => None,
        }
    }

    fn cell(&self, column: usize) -> String {
        let figure = match self.figures[column] {
            Figure::Measured(figure) => format!("{} {}", rounded(figure, 3), self.workload.unit),
            Figure::Absent => return "–".into(),
            Figure::Failed => return "**failed**".into(),
        };
        match self.ratio(column) {
            Some(ratio @ ..=1.0) => format!("{figure} ({})", rounded(ratio, 2)),
            Some(ratio) => format!("{figure} (**{}**)", rounded(ratio, 3)),
            None => figure,
        }
    }
}

/// With `digits` significant digits, or more if it has more before the point.
fn rounded(number: f64, digits: i32) -> String {
    let whole_digits = if number == 0.0 { digits } else { number.abs().log10().floor() as i32 + 1 };
    format!("{number:.*}", (digits - whole_digits).max(0) as usize)
}

fn by_family(rows: &[Row]) -> impl Iterator<Item = (&'static Family, &[Row])> {
    rows.chunk_by(|a, b| a.family.name == b.family.name).map(|rows| (rows[0].family, rows))
}

/// The machine and the settings, in a line.
pub fn setup(runner: &Runner) -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model =
        info.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cpus = std::thread::available_parallelism().map_or(1, usize::from);
    let mut parts = vec![
        format!("Ps: {}", runner.procs),
        format!("CPUs: {cpus} of {}", model.unwrap_or(std::env::consts::ARCH)),
        runner.go_version.clone().unwrap_or("Go is not installed".into()),
    ];
    parts.extend((runner.scale != 1.0).then(|| format!("sizes times {}", runner.scale)));
    parts.extend(cfg!(debug_assertions).then(|| "NOT OPTIMISED".into()));
    parts.join("; ")
}

pub fn tables(rows: &[Row]) -> String {
    let mut text = String::from(
        "Lower is better. Each figure is the median of its runs. In brackets is gmp's figure over the peer's, \
         in bold where gmp loses.\n",
    );
    for (family, rows) in by_family(rows) {
        let labels = family.entrants.iter().map(|entrant| entrant.label()).collect::<Vec<_>>().join(" | ");
        let rules = "--:|".repeat(family.entrants.len() + 1);
        text += &format!("\n| {} | | {labels} | runs |\n|---|---|{rules}\n", family.name);
        for row in rows {
            let cells = (0..row.figures.len()).map(|column| row.cell(column)).collect::<Vec<_>>().join(" | ");
            text +=
                &format!("| `{}` | {} | {cells} | {} |\n", row.workload.name, row.workload.what, row.rounds);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::{Figure::*, *};
    use crate::catalog::FAMILIES;

    #[test]
    fn losses_and_failures_are_shown() {
        let (family, workload) = (&FAMILIES[1], &FAMILIES[1].workloads[0]);
        let figures =
            vec![Figure::median(vec![90.0, 300.0, 110.0, 10.0]), Measured(400.0), Measured(50.0), Failed];
        let table = tables(&[Row { family, workload, rounds: 4, figures }]);
        assert!(
            table.contains("| 100 ns | 400 ns (0.25) | 50.0 ns (**2.00**) | **failed** | 4 |"),
            "{table}"
        );
    }
}
