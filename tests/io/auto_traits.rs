//! Auto traits that programs written for tokio rely on. It is enough that this compiles.

use std::panic::{RefUnwindSafe, UnwindSafe};

use gmp::io::{ReadHalf, Stderr, Stdin, Stdout, WriteHalf};

#[test]
fn the_standard_streams_may_cross_a_catch_unwind() {
    fn check<T: UnwindSafe + RefUnwindSafe>() {}
    check::<(Stdin, Stdout, Stderr)>();
}

#[test]
fn halves_are_sync_if_the_stream_is_send_or_sync() {
    fn check<T: Sync>() {}
    type OnlySend = std::cell::Cell<u8>;
    type OnlySync = std::sync::MutexGuard<'static, u8>;
    check::<(ReadHalf<OnlySend>, WriteHalf<OnlySend>, ReadHalf<OnlySync>, WriteHalf<OnlySync>)>();
}
