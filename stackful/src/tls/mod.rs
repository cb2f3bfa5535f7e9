//! Thread-local blocks. Only glibc has them; elsewhere the same names say so and do nothing.

#[cfg_attr(all(target_os = "linux", target_env = "gnu"), path = "glibc/mod.rs")]
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), path = "absent.rs")]
mod imp;

use std::sync::OnceLock;

pub(crate) use imp::{Blocks, Frozen, Host, freeze, is_on_block, thread_pointer, trim_heap};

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
