//! Sleeps, timeouts and intervals.
//!
//! Timers are never early, and on Linux they are late by microseconds, not by a millisecond. Each P keeps
//! its own heap of them, so arming and cancelling one touches nothing that other Ps use.
//!
//! ```
//! use gmp::Wait;
//! use gmp::time::{Duration, sleep, timeout};
//!
//! #[gmp::main]
//! fn main() {
//!     let slow = sleep(Duration::from_secs(3600));
//!     assert!(timeout(Duration::from_micros(200), slow).wait().is_err());
//! }
//! ```
//!
//! Making a timer panics outside a runtime, and in one that was built without `enable_time`.

pub mod error;
mod instant;
mod interval;
#[cfg(feature = "test-util")]
mod pause;
mod sleep;
mod ticker;
mod timeout;

#[doc(no_inline)]
pub use std::time::Duration;

pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
#[cfg(feature = "test-util")]
pub use pause::{advance, pause, resume};
pub use sleep::{Sleep, sleep, sleep_until};
pub use ticker::Ticker;
pub use timeout::{Timeout, timeout, timeout_at};
