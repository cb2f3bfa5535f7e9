//! The I/O adapters and helpers, from futures and from goroutines.

#![cfg(feature = "full")]

mod auto_traits;
mod copy;
mod futures_io;
mod reading;
mod stdio;
#[path = "../net/support.rs"]
#[allow(dead_code)] // What only the network tests use.
mod support;
mod sync_io;
