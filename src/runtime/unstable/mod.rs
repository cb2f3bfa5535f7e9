//! What tokio's runtime has under `--cfg tokio_unstable`. None of it is compiled without that.

mod buckets;
mod builder;
mod histogram;
mod instruments;
mod metrics;
#[cfg(feature = "tracing")]
mod span;
mod watcher;

pub use buckets::{
    HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram, LogHistogramBuilder,
};
pub use builder::{RngSeed, UnhandledPanic};
pub use instruments::TaskMeta;
pub(super) use instruments::Wishes;
#[cfg(feature = "tracing")]
pub(super) use span::in_block_on_span;
pub(crate) use watcher::LocalWatchers;
