//! The runtime: building one, entering it, and shutting it down.
//!
//! Most programs let [`#[gmp::main]`](crate::main) do this. By hand:
//!
//! ```
//! let runtime = gmp::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
//! let answer = runtime.go(|| 6 * 7);
//! assert_eq!(runtime.block_on(answer)?, 42);
//! # Ok::<(), std::io::Error>(())
//! ```

mod builder;
pub(crate) mod context;
mod handle;
mod metrics;
mod owner;
pub(crate) mod procs;
pub(crate) mod settings;
#[cfg(tokio_unstable)]
pub(crate) mod unstable;

pub use builder::Builder;
pub use context::{is_rt_shutdown_err, worker_index};
pub use handle::{EnterGuard, Handle, Id, RuntimeFlavor, TryCurrentError};
pub use metrics::RuntimeMetrics;
pub use owner::{LocalOptions, LocalRuntime, Runtime};
#[cfg(tokio_unstable)]
pub use unstable::{
    HistogramConfiguration, HistogramScale, InvalidHistogramConfiguration, LogHistogram, LogHistogramBuilder,
    RngSeed, TaskMeta, UnhandledPanic,
};
