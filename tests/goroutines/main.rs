//! Goroutines as their users see them. Every test holds in both goroutine modes, but for those in
//! `scale`, which need thread-local blocks and a real kernel.

mod libc_calls;
#[cfg(target_os = "linux")]
#[path = "../../stackful/tests/stacks/limits.rs"]
mod limits;
mod locked;
mod moving;
mod overflow;
mod retirement;
#[cfg(target_os = "linux")]
mod scale;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;
mod thread_locals;
