//! Each operation of tokio's API that can sit in a loop, from one source on tokio and on gmp. See ../../README.md.

// Each file of operations is compiled once for every runtime.
#![allow(clippy::duplicate_mod)]

use criterion::{Criterion, SamplingMode};
use gmp_benches::report::median;
use std::pin::Pin;
use std::time::Duration;

/// The ratio over tokio's time above which an operation counts as a loss.
const LOSS: f64 = 1.2;
/// How many tasks contend.
const CROWD: u64 = 8;

/// Does an operation that many times, and gives how long they took.
type Timing = fn(u64) -> Pin<Box<dyn Future<Output = Duration> + Send>>;

/// A list of operations. Each is a name, statements that are not timed, and one of these:
///
/// - `each EXPRESSION`: one task repeats it.
/// - `crowd(VARIABLES) EXPRESSION`: `CROWD` tasks share the repeats, each with clones of the variables.
///
/// In the statements, `$count` is the number of repeats.
macro_rules! operations {
    ($count:ident; $($name:literal: [$($setup:tt)*] $how:ident $(($($cloned:tt)*))? => $body:expr;)*) => {
        #[allow(unused_variables, unused_mut, clippy::unit_arg, reason = "what one operation needs, another does not")]
        pub const ALL: &[(&str, crate::Timing)] = &[$(($name, |$count| {
            let $count = $count.next_multiple_of(operations!(@tasks $how));
            Box::pin(async move {
                $($setup)*
                let start = std::time::Instant::now();
                operations!(@$how $count, $(($($cloned)*),)? $body);
                start.elapsed()
            })
        })),*];
    };
    (@tasks each) => { 1 };
    (@tasks crowd) => { crate::CROWD };
    (@each $count:ident, $body:expr) => {
        for _ in 0..$count {
            _ = std::hint::black_box($body);
        }
    };
    (@crowd $count:ident, ($($cloned:ident),*), $body:expr) => {
        let tasks = [(); crate::CROWD as usize].map(|()| {
            $(let mut $cloned = $cloned.clone();)*
            let share = $count / crate::CROWD;
            rt::spawn(async move { operations!(@each share, $body) })
        });
        for task in tasks {
            task.await.unwrap();
        }
    };
}

macro_rules! on {
    ($module:ident, $runtime:ident) => {
        #[path = "."]
        mod $module {
            use $runtime as rt;
            mod channels;
            mod fs;
            mod io;
            mod locks;
            mod net;
            mod task;
            mod time;

            pub fn all() -> Vec<(&'static str, crate::Timing)> {
                [channels::ALL, locks::ALL, io::ALL, time::ALL, task::ALL, fs::ALL, net::ALL].concat()
            }

            /// Runs timings in a task of a new runtime.
            pub fn runner() -> impl Fn(crate::Timing, u64) -> std::time::Duration {
                let runtime = rt::runtime::Runtime::new().unwrap();
                move |timing, count| runtime.block_on(runtime.spawn(timing(count))).unwrap()
            }
        }
    };
}

on!(on_gmp, gmp);
on!(on_tokio, tokio);

fn main() {
    const SAMPLES: usize = 15;
    let mut criterion = Criterion::default()
        .sample_size(SAMPLES)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(30))
        .measurement_time(Duration::from_millis(200))
        .configure_from_args();
    let (gmp, tokio) = (on_gmp::runner(), on_tokio::runner());
    let mut rows = Vec::new();
    for ((name, ours), (_, theirs)) in on_gmp::all().into_iter().zip(on_tokio::all()) {
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        // A shared machine's speed changes from one second to the next. So each sample of one runtime has one of the
        // other right behind it, and the ratio is the median over those pairs.
        let (runs, mut pairs): ([&dyn Fn(u64) -> Duration; 2], _) =
            ([&|count| gmp(ours, count), &|count| tokio(theirs, count)], Vec::new());
        for (side, label) in ["gmp", "tokio"].into_iter().enumerate() {
            let mut samples = Vec::new();
            group.bench_function(label, |bencher| {
                bencher.iter_custom(|count| {
                    let mut took = [Duration::ZERO; 2];
                    [side, 1 - side].into_iter().for_each(|side| took[side] = runs[side](count));
                    samples.push(took.map(|took| took.as_nanos() as f64 / count as f64));
                    took[side]
                });
            });
            // Those before are criterion's warm-up. A test, or a filter, leaves too few.
            pairs.extend(samples.rchunks_exact(SAMPLES).take(1).flatten().copied());
        }
        let middle = |figure: fn(&[f64; 2]) -> f64| median(pairs.iter().map(figure).collect());
        let row = || {
            Some((middle(|pair| pair[0] / pair[1])?, name, middle(|pair| pair[0])?, middle(|pair| pair[1])?))
        };
        rows.extend(row());
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (ratio, name, ours, theirs) in &rows {
        println!("{name:44} gmp {ours:9.1} ns   tokio {theirs:9.1} ns   {ratio:5.2}");
    }
    if let Some(middle) = median(rows.iter().map(|row| row.0).collect()) {
        let losses = rows.iter().filter(|row| row.0 > LOSS).count();
        println!("{} operations: the median ratio is {middle:.2}, and {losses} are above {LOSS}", rows.len());
    }
}
