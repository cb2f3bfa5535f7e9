//! Goroutines as their users see them. Every test holds in both goroutine modes, but for those in
//! `scale`, which need thread-local blocks and a real kernel.

mod libc_calls;
#[cfg(target_os = "linux")]
#[path = "../../stackful/tests/stacks/limits.rs"]
mod limits;
mod locked;
mod moving;
// Elsewhere a goroutine runs on its thread's own stack, whose overflow std reports.
#[cfg(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod overflow;
mod retirement;
#[cfg(target_os = "linux")]
mod scale;
mod shutdown;
#[path = "../support/mod.rs"]
mod support;
mod thread_locals;
