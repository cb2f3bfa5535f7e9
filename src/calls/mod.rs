//! `park_blocking_calls!`, and the functions that it puts in place of the C library's.

#[cfg_attr(
    not(all(
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(target_feature = "crt-static")
    )),
    path = "absent.rs"
)]
pub mod glibc;

/// Makes the blocking calls of `std`, and of any other library, park a goroutine instead of holding its thread.
///
/// Put it once at the root of a binary or a test crate. It covers sockets, pipes, `poll`, waiting for a child,
/// `thread::sleep`, `yield_now` and `park`, and the locks and channels of `std`, parking_lot and crossbeam. Results,
/// errors and timeouts stay the kernel's. Outside a goroutine, and inside [`blocking`](crate::blocking), calls block as
/// before.
///
/// ```
/// gmp::park_blocking_calls!();
///
/// use std::sync::Barrier;
///
/// #[gmp::main]
/// fn main() {
///     let barrier = Barrier::new(1000);
///     gmp::scope(|s| (0..1000).for_each(|_| drop(s.go(|| barrier.wait()))));
///     println!("{} threads", gmp::debug::stats().threads);
/// }
/// ```
///
/// It works on Linux with glibc, linked dynamically. Elsewhere it does nothing, and a blocked goroutine keeps a thread
/// while the others move to another. [`Stats::blocking_calls`](crate::debug::Stats::blocking_calls) says which holds.
/// `docs/goroutines.md` lists the calls, and what else changes.
#[macro_export]
macro_rules! park_blocking_calls {
    () => {
        $crate::__interpose!();
    };
}

/// What a goroutine does in a blocking call of `std` or the C library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlockingCalls {
    /// It parks: [`park_blocking_calls!`](crate::park_blocking_calls) is in force.
    Park,
    /// It keeps its thread, and the other tasks get another.
    HandOff,
}

impl BlockingCalls {
    pub(crate) fn in_force() -> BlockingCalls {
        let parks =
            glibc::are_interposed() && crate::goroutine_mode() == crate::GoroutineMode::OwnThreadLocals;
        if parks { BlockingCalls::Park } else { BlockingCalls::HandOff }
    }
}
