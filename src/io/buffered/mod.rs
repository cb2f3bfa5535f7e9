//! Wrappers that turn many small reads or writes into a few large ones.

mod reader;
mod stream;
mod writer;

use std::io::{self, SeekFrom};

pub use reader::BufReader;
pub use stream::BufStream;
pub use writer::BufWriter;

pub(super) const DEFAULT_CAPACITY: usize = 8 * 1024;

/// How far a wrapper has come with a seek.
#[derive(Clone, Copy, Debug)]
enum Seek {
    Idle,
    /// The wrapped stream has not been told yet.
    Wanted(SeekFrom),
    /// The wrapped stream is moving, and must then move by this much more.
    Moving(Option<i64>),
}

impl Seek {
    fn want(&mut self, position: SeekFrom) -> io::Result<()> {
        if !matches!(self, Seek::Idle) {
            return Err(io::Error::other("a seek is in progress: call `poll_complete` before `start_seek`"));
        }
        *self = Seek::Wanted(position);
        Ok(())
    }
}
