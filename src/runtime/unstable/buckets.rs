//! Where the buckets of a histogram end.

use std::time::Duration;
use std::{error, fmt};

/// The precision of a [`LogHistogram`] is at most this.
const FINEST: u32 = 10;

/// The buckets of one of a runtime's histograms. The last has no end. The default is ten of 100 µs.
#[derive(Clone, Debug)]
pub struct HistogramConfiguration(Shape);

#[derive(Clone, Copy, Debug)]
enum Shape {
    /// The first bucket has this width.
    Scaled {
        scale: HistogramScale,
        width: u64,
        buckets: usize,
    },
    Log(LogHistogram),
}

/// How buckets grow, for the deprecated settings of [`Builder`](crate::runtime::Builder).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HistogramScale {
    /// All are as wide as the first.
    Linear,
    /// The first ends at a power of two of nanoseconds, and each other at twice the end of the one before.
    Log,
}

impl HistogramConfiguration {
    /// Buckets of one width.
    ///
    /// # Panics
    /// If the width or their number is zero.
    #[track_caller]
    pub fn linear(bucket_width: Duration, num_buckets: usize) -> Self {
        Self::scaled(HistogramScale::Linear, nanos(bucket_width), num_buckets)
    }

    #[track_caller]
    fn scaled(scale: HistogramScale, width: u64, buckets: usize) -> Self {
        assert!(width > 0 && buckets > 0, "a histogram needs a bucket, and a width above zero");
        Self(Shape::Scaled { scale, width, buckets })
    }

    /// Buckets that widen with their values.
    pub fn log(configuration: impl Into<LogHistogram>) -> Self {
        Self(Shape::Log(configuration.into()))
    }

    pub(super) fn standard() -> Self {
        Self::linear(Duration::from_micros(100), 10)
    }

    /// Changes those settings that are given. The others stay, or are the default's if this is a [`LogHistogram`].
    #[track_caller]
    pub(super) fn amend(
        &mut self,
        to_scale: Option<HistogramScale>,
        to_width: Option<Duration>,
        to_buckets: Option<usize>,
    ) {
        if matches!(self.0, Shape::Log(_)) {
            *self = Self::standard();
        }
        if let Shape::Scaled { scale, width, buckets } = self.0 {
            *self = Self::scaled(
                to_scale.unwrap_or(scale),
                to_width.map_or(width, nanos),
                to_buckets.unwrap_or(buckets),
            );
        }
    }

    /// In nanoseconds, and in order.
    pub(super) fn ends(&self) -> Box<[u64]> {
        let bounded: Vec<u64> = match self.0 {
            Shape::Scaled { scale: HistogramScale::Linear, width, buckets } => {
                (1..buckets as u64).map(|index| width.saturating_mul(index)).collect()
            }
            Shape::Scaled { scale: HistogramScale::Log, width, buckets } => {
                let first = width.checked_next_power_of_two().unwrap_or(u64::MAX);
                std::iter::successors(Some(first), |end| Some(end.saturating_mul(2)))
                    .take(buckets - 1)
                    .collect()
            }
            Shape::Log(log) => log.ends().collect(),
        };
        bounded.into_iter().chain([u64::MAX]).collect()
    }
}

/// Buckets whose width is a bounded share of their values: 2<sup>-p</sup> at most, for a precision of p.
///
/// The default has a precision of 2, covers 100 ns to a minute, and takes 119 buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogHistogram {
    precision: u32,
    min: u64,
    max: u64,
}

impl Default for LogHistogram {
    fn default() -> LogHistogram {
        LogHistogram { precision: 2, min: 100, max: 60_000_000_000 }
    }
}

impl LogHistogram {
    /// Starts from the default.
    pub fn builder() -> LogHistogramBuilder {
        LogHistogramBuilder::default()
    }

    /// Where the last bucket begins.
    pub fn max_value(&self) -> u64 {
        self.ends().last().expect("it has a first end")
    }

    /// The numbers of `precision + 1` significant bits, from the last at or below `min` to the first at or above `max`.
    fn ends(self) -> impl Iterator<Item = u64> {
        let step = move |at: u64| 1_u64 << at.ilog2().saturating_sub(self.precision);
        let min = self.min.max(1);
        let next = move |&end: &u64| end.checked_add(step(end)).filter(|_| end < self.max);
        std::iter::successors(Some(min - min % step(min)), next)
    }
}

/// Builds a [`LogHistogram`].
#[derive(Clone, Copy, Debug, Default)]
pub struct LogHistogramBuilder(LogHistogram);

impl LogHistogramBuilder {
    /// Takes the least precision, from 2 to 10, at which a bucket is no wider than this share of its values.
    ///
    /// # Panics
    /// Unless `max_error` is above 0 and below 1.
    #[track_caller]
    pub fn max_error(self, max_error: f64) -> Self {
        assert!(
            max_error > 0.0 && max_error < 1.0,
            "`max_error` must be above 0 and below 1, not {max_error}"
        );
        self.precision_exact((2..FINEST).find(|&p| 0.5_f64.powi(p as i32) <= max_error).unwrap_or(FINEST))
    }

    /// Divides each power of two into 2<sup>p</sup> buckets.
    ///
    /// # Panics
    /// If `p` is above 10.
    #[track_caller]
    pub fn precision_exact(self, p: u32) -> Self {
        assert!(p <= FINEST, "the precision must be at most {FINEST}, not {p}");
        Self(LogHistogram { precision: p, ..self.0 })
    }

    /// Shorter times may all share the first bucket.
    pub fn min_value(self, duration: Duration) -> Self {
        Self(LogHistogram { min: nanos(duration), ..self.0 })
    }

    /// Longer times may all share the last bucket.
    ///
    /// # Panics
    /// If `duration` is zero.
    #[track_caller]
    pub fn max_value(self, duration: Duration) -> Self {
        assert!(!duration.is_zero(), "`max_value` must be above zero");
        Self(LogHistogram { max: nanos(duration), ..self.0 })
    }

    /// Builds it, unless it takes more buckets than this.
    pub fn max_buckets(&mut self, max_buckets: usize) -> Result<LogHistogram, InvalidHistogramConfiguration> {
        match self.0.ends().count() + 1 {
            count if count <= max_buckets => Ok(self.0),
            required_bucket_count => {
                Err(InvalidHistogramConfiguration::TooManyBuckets { required_bucket_count })
            }
        }
    }

    /// Builds it.
    pub fn build(&self) -> LogHistogram {
        self.0
    }
}

impl From<LogHistogramBuilder> for LogHistogram {
    fn from(builder: LogHistogramBuilder) -> LogHistogram {
        builder.build()
    }
}

/// Why a [`LogHistogram`] was not built.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InvalidHistogramConfiguration {
    /// Its range and precision take more buckets than were allowed.
    TooManyBuckets {
        /// How many they take.
        required_bucket_count: usize,
    },
}

impl fmt::Display for InvalidHistogramConfiguration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::TooManyBuckets { required_bucket_count } = self;
        write!(
            f,
            "this histogram takes {required_bucket_count} buckets: lower its precision or narrow its range"
        )
    }
}

impl error::Error for InvalidHistogramConfiguration {}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
