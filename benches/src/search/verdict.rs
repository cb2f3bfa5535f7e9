//! What is measured, and which differences are losses.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

/// gmp loses where its figure is more than this many times tokio's.
pub const LIMIT: f64 = 1.5;

pub struct Measure {
    pub name: &'static str,
    pub unit: &'static str,
    /// A smaller difference is not a loss, whatever the ratio.
    pub floor: f64,
}

pub const MEASURES: [Measure; 5] = [
    Measure { name: "time", unit: "ms", floor: 20.0 },
    Measure { name: "timer p99", unit: "ms", floor: 2.0 },
    Measure { name: "echo p99", unit: "ms", floor: 2.0 },
    Measure { name: "CPU", unit: "ms", floor: 30.0 },
    Measure { name: "memory", unit: "MB", floor: 8.0 },
];

/// One run's figure for each of [`MEASURES`]. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figures(pub [f64; 5]);

impl Display for Figures {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.0.map(|figure| figure.to_string()).join(" "))
    }
}

impl FromStr for Figures {
    type Err = String;

    fn from_str(text: &str) -> Result<Figures, String> {
        let numbers: Option<Vec<f64>> = text.split(' ').map(|word| word.parse().ok()).collect();
        let figures = numbers.and_then(|numbers| numbers.try_into().ok());
        figures.map(Figures).ok_or_else(|| format!("{text:?} is not a run's figures"))
    }
}

/// The two runtimes' medians of one measure.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub measure: &'static Measure,
    pub gmp: f64,
    pub tokio: f64,
}

impl Comparison {
    /// One for each of [`MEASURES`], from an odd number of runs on each runtime.
    pub fn all(gmp: &[Figures], tokio: &[Figures]) -> [Comparison; 5] {
        std::array::from_fn(|index| {
            let [gmp, tokio] = [gmp, tokio].map(|runs| {
                let mut figures: Vec<_> = runs.iter().map(|run| run.0[index]).collect();
                figures.sort_by(f64::total_cmp);
                figures[figures.len() / 2]
            });
            Comparison { measure: &MEASURES[index], gmp, tokio }
        })
    }

    pub fn ratio(&self) -> f64 {
        self.gmp / self.tokio
    }

    pub fn is_above_floor(&self) -> bool {
        self.gmp - self.tokio > self.measure.floor
    }

    pub fn is_loss(&self) -> bool {
        self.is_above_floor() && self.ratio() > LIMIT
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Comparison { measure: Measure { name, unit, .. }, gmp, tokio } = self;
        write!(f, "{name} {:.2} ({gmp:.1} / {tokio:.1} {unit})", self.ratio())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn losses(gmp: &[[f64; 5]], tokio: [f64; 5]) -> [bool; 5] {
        let gmp: Vec<_> = gmp.iter().copied().map(Figures).collect();
        Comparison::all(&gmp, &[Figures(tokio)]).map(|comparison| comparison.is_loss())
    }

    #[test]
    fn a_loss_is_above_both_the_limit_and_the_floor() {
        let found = losses(&[[590.0, 1.9, 3.0, 610.0, 11.0]], [400.0, 0.1, 0.5, 400.0, 4.0]);
        assert_eq!(found, [false, false, true, true, false]);
    }

    #[test]
    fn one_bad_run_of_three_is_not_a_loss_and_two_are() {
        assert_eq!(losses(&[[900.0; 5], [100.0; 5], [110.0; 5]], [100.0; 5]), [false; 5]);
        assert_eq!(losses(&[[900.0; 5], [100.0; 5], [200.0; 5]], [100.0; 5]), [true; 5]);
    }
}
