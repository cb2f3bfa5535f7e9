//! Signals, or whatever the system has in their place.

use std::ffi::c_int;
use std::io;

pub use crate::listener::Listener;

/// What the user's key for "show me what you are doing" sends.
pub const QUIT: c_int = 0;

/// Hears of each delivery of `_signal` from now on, in place of its default action. It needs no runtime.
pub fn listen(_signal: c_int) -> io::Result<Listener> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "this system has no signals"))
}
