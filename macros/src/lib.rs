//! The attributes `#[gmp::main]` and `#[gmp::test]`. Use them through the `gmp` crate.
//!
//! They need only the outline of a function, so they work on bare tokens and
//! add no parser to a program's build.

mod entry;
mod options;
mod tokens;

use entry::{Dialect, Role};
use proc_macro::TokenStream;

/// Runs a function on a new runtime, which ends when the function returns.
///
/// The body of an `async fn` runs on the calling thread, as a future. The body
/// of a plain `fn` runs as a goroutine with an 8 MiB stack. Either may return
/// whatever `main` may.
///
/// | Option | Meaning |
/// |---|---|
/// | `flavor = "multi_thread"` | The G/M/P scheduler. This is the default. |
/// | `flavor = "current_thread"` | Futures run on the calling thread alone. |
/// | `flavor = "local"` | Likewise, and `spawn_local` works. For an `async fn` only. |
/// | `worker_threads = 4` | The number of Ps, in place of `GMP_MAXPROCS` or the number of CPUs. |
/// | `start_paused = true` | Starts with the clock paused, on `current_thread` by default. Needs the `test-util` feature. |
/// | `name = "api"` | The runtime's name. |
/// | `crate = "path::to::gmp"` | Where gmp is, if it has been renamed. |
///
/// # Panics
///
/// If the runtime cannot be built, with the reason.
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    entry::expand(Dialect::Gmp, Role::Main, options, item)
}

/// Makes a function a test that runs on a runtime of its own.
///
/// It takes the functions and options that [`main`](macro@main) takes. A
/// `multi_thread` runtime has two Ps unless `worker_threads` says otherwise.
///
/// | Option | The test also fails if |
/// |---|---|
/// | `fail_on_panic = true` | A goroutine has panicked, and nobody has had that from its handle or its group. |
/// | `fail_on_leak = true` | A goroutine is still there a second after the test's end. |
/// | `start_paused = true` | Every task has been asleep for three seconds, with no timer, I/O or job to wake one. |
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    entry::expand(Dialect::Gmp, Role::Test, options, item)
}

/// `#[tokio::main]`: runs an `async fn` on a new runtime, `multi_thread` by default.
#[proc_macro_attribute]
pub fn tokio_main(options: TokenStream, item: TokenStream) -> TokenStream {
    entry::expand(Dialect::Tokio, Role::Main, options, item)
}

/// `#[tokio::test]`: makes an `async fn` a test with its own runtime, `current_thread` by default.
#[proc_macro_attribute]
pub fn tokio_test(options: TokenStream, item: TokenStream) -> TokenStream {
    entry::expand(Dialect::Tokio, Role::Test, options, item)
}
