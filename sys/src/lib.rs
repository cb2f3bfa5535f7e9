//! What gmp's scheduler asks of the operating system. Nothing here is a stable interface.
//!
//! Each module has Linux's form, and beside it a portable one that says "I do not know" or does nothing.
//! Callers must be right with either.
// Elsewhere, leave it to gmp-stackful to say why gmp does not build.
#![cfg(unix)]

pub mod fence;
pub mod memory;
pub mod probe;
pub mod thread;
pub mod timerfd;
pub mod usage;
