//! Tests of stacks, the switch and blocks, through a minimal coroutine.
#![cfg(switches)]

#[cfg(blocks)]
mod blocks;
mod coroutine;
#[cfg(all(blocks, target_env = "gnu"))]
mod heap;
#[cfg(all(blocks, target_env = "gnu", not(target_feature = "crt-static")))]
mod libraries;
#[cfg(target_os = "linux")]
mod limits;
mod overflow;
mod pool;
#[path = "../../../tests/support/mod.rs"]
mod support;
mod switch;
