//! Sockets, pipes and the netpoller, on loopback and socket pairs.

#![cfg(feature = "full")]

mod faults;
mod readiness;
mod scale;
mod serve;
mod short_reads;
mod sockets;
mod support;
