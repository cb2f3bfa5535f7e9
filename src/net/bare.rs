//! Without the `net` feature there are no sockets, and only the trait for their addresses.

mod target;

pub use target::ToSocketAddrs;
