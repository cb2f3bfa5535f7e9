//! Tests of stacks, the switch and blocks, through a minimal coroutine.
#![cfg(switches)]

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod blocks;
mod coroutine;
mod isolate;
#[cfg(target_os = "linux")]
mod limits;
mod overflow;
mod pool;
mod switch;
