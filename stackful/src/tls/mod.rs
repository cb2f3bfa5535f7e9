//! Thread-local blocks. glibc and static musl have them; elsewhere the same names say so and do nothing.
//!
//! A block is a thread descriptor with static TLS beside it, and is named by its thread pointer. It is *built* once,
//! and then *started* and *retired* any number of times. The C library's list of threads runs through it from the
//! first, so the descriptor's memory is never given back.

#[cfg(blocks)]
mod common;
#[cfg_attr(all(blocks, target_env = "gnu"), path = "glibc/mod.rs")]
#[cfg_attr(all(blocks, target_env = "musl"), path = "musl/mod.rs")]
#[cfg_attr(not(blocks), path = "absent.rs")]
mod imp;

use std::sync::OnceLock;

#[cfg(blocks)]
pub(crate) use common::run_on;
#[cfg(not(blocks))]
pub(crate) use imp::run_on;
pub(crate) use imp::{Blocks, Frozen, Host, freeze, is_on_block, thread_pointer};

static BLOCKS: OnceLock<Result<Blocks, &'static str>> = OnceLock::new();

/// Whether stacks can have thread-locals of their own and, if not, why not.
///
/// The first call examines the C library and tests one block. Later calls repeat its answer.
#[inline]
pub fn thread_local_blocks() -> Result<(), &'static str> {
    blocks().map(drop)
}

/// The maker of blocks, or why there is none.
#[inline]
pub(crate) fn blocks() -> Result<&'static Blocks, &'static str> {
    let examine = || match crate::portable::is_forced() {
        true => Err("thread-local blocks are off, because the portable paths were asked for"),
        false => Blocks::new(),
    };
    BLOCKS.get_or_init(examine).as_ref().map_err(|why| *why)
}
