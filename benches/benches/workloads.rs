//! Every workload under criterion, for its statistics and its comparison with an earlier run.
//!
//! An iteration is one run in a child process, and what criterion calls "time" is that run's figure.

use criterion::measurement::{Measurement, ValueFormatter};
use criterion::{Criterion, SamplingMode, Throughput};
use gmp_benches::catalog::FAMILIES;
use gmp_benches::runner::Runner;
use std::time::Duration;

/// Figures that the workloads measure themselves, in this unit.
struct Reported(&'static str);

impl Measurement for Reported {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("every benchmark uses `iter_custom`")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, value: &f64) -> f64 {
        *value
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for Reported {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        self.0
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, _: &mut [f64]) -> &'static str {
        self.0
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        self.0
    }
}

fn main() -> Result<(), String> {
    let runner = Runner::new(env!("CARGO_BIN_EXE_gmp-benches").into())?;
    for family in &FAMILIES {
        for workload in family.workloads {
            let mut criterion = Criterion::default()
                .with_measurement(Reported(workload.unit))
                .sample_size(10)
                .warm_up_time(Duration::from_millis(1))
                .measurement_time(Duration::from_secs(1))
                .configure_from_args();
            let mut group = criterion.benchmark_group(format!("{}/{}", family.name, workload.name));
            group.sampling_mode(SamplingMode::Flat);
            for entrant in
                family.entrants.iter().copied().filter(|&entrant| runner.can_run(entrant, workload))
            {
                group.bench_function(entrant.label(), |bencher| {
                    bencher
                        .iter_custom(|runs| (0..runs).map(|_| runner.run(entrant, workload).unwrap()).sum());
                });
            }
        }
    }
    Ok(())
}
