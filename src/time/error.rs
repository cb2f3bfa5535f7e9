//! What can go wrong with time.

use std::{fmt, io};

/// A [`Timeout`](super::Timeout) ran out before its future ended.
#[derive(Debug, PartialEq, Eq)]
pub struct Elapsed(pub(crate) ());

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("deadline has elapsed")
    }
}

impl std::error::Error for Elapsed {}

impl From<Elapsed> for io::Error {
    fn from(_: Elapsed) -> io::Error {
        io::ErrorKind::TimedOut.into()
    }
}

/// Why a timer cannot work. gmp never returns one: it is here for libraries with timers of their own.
#[derive(Clone, Copy, Debug)]
pub struct Error(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Shutdown,
    AtCapacity,
    Invalid,
}

impl Error {
    /// The timer's runtime has ended.
    pub fn shutdown() -> Error {
        Error(Kind::Shutdown)
    }

    /// There is no room for another timer.
    pub fn at_capacity() -> Error {
        Error(Kind::AtCapacity)
    }

    /// The deadline is too far away.
    pub fn invalid() -> Error {
        Error(Kind::Invalid)
    }

    /// Whether this is [`Error::shutdown`].
    pub fn is_shutdown(&self) -> bool {
        self.0 == Kind::Shutdown
    }

    /// Whether this is [`Error::at_capacity`].
    pub fn is_at_capacity(&self) -> bool {
        self.0 == Kind::AtCapacity
    }

    /// Whether this is [`Error::invalid`].
    pub fn is_invalid(&self) -> bool {
        self.0 == Kind::Invalid
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            Kind::Shutdown => "the timer's runtime has shut down",
            Kind::AtCapacity => "there is no room for another timer",
            Kind::Invalid => "the timer's deadline is too far away",
        })
    }
}

impl std::error::Error for Error {}
