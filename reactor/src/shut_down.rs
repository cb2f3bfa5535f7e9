//! The error of every wait that outlives its runtime.

use std::{error, fmt, io};

/// The runtime has shut down. Its text is tokio's, since programs match on that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShutDown;

impl fmt::Display for ShutDown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("A Tokio 1.x context was found, but it is being shutdown.")
    }
}

impl error::Error for ShutDown {}

impl From<ShutDown> for io::Error {
    #[cold]
    fn from(cause: ShutDown) -> io::Error {
        io::Error::other(cause)
    }
}
