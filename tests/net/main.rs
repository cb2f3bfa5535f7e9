//! Sockets, pipes and the netpoller, on loopback and socket pairs.

#![cfg(feature = "full")]

#[cfg(unix)]
mod faults;
#[cfg(windows)]
mod named_pipe;
mod readiness;
mod scale;
#[cfg(unix)]
mod serve;
mod short_reads;
mod sockets;
mod support;
