//! gmp's own tests of the unstable API, and unmodified libraries that need it.

mod hooks;
mod libraries;
mod metrics;
mod settings;

use tokio::runtime::Builder;

tokio::assert_gmp!();

fn builders() -> [Builder; 2] {
    let mut multi = Builder::new_multi_thread();
    multi.worker_threads(2);
    [Builder::new_current_thread(), multi].map(|mut builder| {
        builder.enable_all();
        builder
    })
}

/// Waits for what another thread is about to do.
#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 60, "it never happened");
        std::thread::yield_now();
    }
}
