//! Go's G/M/P scheduler for Rust: futures and goroutines on one runtime, where blocking is safe.
//!
//! ```
//! use gmp::{Wait, chan};
//! use std::time::Duration;
//!
//! #[gmp::main]
//! async fn main() {
//!     let (tx, rx) = chan::bounded(0);
//!     let goroutine = gmp::go(move || {
//!         std::thread::sleep(Duration::from_millis(10)); // other tasks move to another thread
//!         tx.send(42).wait().unwrap(); // parks: this thread runs something else
//!     });
//!     let future = gmp::spawn(async move { rx.recv().await });
//!
//!     assert_eq!(future.await.unwrap(), Ok(42));
//!     goroutine.await.unwrap();
//! }
//! ```
//!
//! # Two kinds of task
//!
//! [`spawn`] starts a future. [`go`] starts a goroutine: a plain closure with a stack and thread-locals
//! of its own. They share the run queues, and both give a [`task::JoinHandle`].
//!
//! Every operation that can wait is a future. Async code awaits it, and a goroutine or a plain thread
//! calls [`.wait()`](Wait::wait) on it.
//!
//! # Blocking
//!
//! A task runs on a thread that holds a *P*, the right to run tasks. There are [`max_procs`] of them. When a
//! task blocks or computes for long, announced or not, its P is handed to another thread, and the other
//! tasks run on. That cannot help what is tied to the blocked thread: the task's own [`join!`] and
//! [`select!`] branches, a [`LocalSet`](task::LocalSet), or a current-thread runtime.
//!
//! # Where things are
//!
//! | For | See |
//! |---|---|
//! | Go's constructs | [`go`], [`chan`], [`chan::select!`], [`scope`], [`context`], [`sync::WaitGroup`], [`sync::ErrGroup`] |
//! | tokio's API, under tokio's names | [`runtime`], [`task`], [`time`], [`sync`], [`io`], `net`, `fs`, `process`, `signal` |
//! | What the scheduler is doing | [`debug`] |
//!
//! Libraries that are written for tokio's runtime run on gmp once `[patch.crates-io]` replaces `tokio`
//! with the package of that name in gmp's repository.
//!
//! # Features
//!
//! The scheduler, timers, channels, locks and I/O traits are always there. All features but `test-util`
//! are on by default, as `full`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `macros` | `#[gmp::main]` and `#[gmp::test]` |
//! | `net` | TCP, UDP, Unix sockets and pipes, or Windows's named pipes |
//! | `io-util` | The extension traits, buffers and adapters of [`io`] |
//! | `io-std` | Standard input, output and error |
//! | `fs`, `process`, `signal` | The modules of those names |
//! | `backtrace` | Backtraces in the dumps and stall reports of [`debug`] |
//! | `test-util` | A clock that tests can pause and advance |

mod calls;
pub mod chan;
pub mod context;
pub mod debug;
#[cfg(any(feature = "fs", all(windows, feature = "process")))]
pub mod fs;
mod go;
pub mod io;
#[doc(hidden)]
pub mod macros;
#[cfg_attr(not(feature = "net"), path = "net/bare.rs")]
pub mod net;
#[cfg(feature = "process")]
pub mod process;
pub mod runtime;
mod scope;
#[cfg(feature = "signal")]
pub mod signal;
pub mod sync;
pub mod task;
pub mod time;
mod wait;

#[cfg(feature = "macros")]
pub use gmp_macros::{main, test};
pub use go::{GoBuilder, GoroutineMode, go, goroutine_mode, gosched};
pub use runtime::procs::{max_procs, set_max_procs};
pub use scope::{Scope, ScopedJoinHandle, scope};
pub use task::spawn::spawn;
pub use wait::{Wait, blocking, never_park};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/goroutines.md")]
mod goroutines {}

#[cfg(doctest)]
#[doc = include_str!("../docs/from-go.md")]
mod from_go {}

/// An operation that nobody waits for gets a warning.
///
/// ```compile_fail
/// #![deny(unused_must_use)]
/// gmp::chan::bounded(0).0.send(1);
/// ```
#[cfg(doctest)]
mod forgotten_wait {}
