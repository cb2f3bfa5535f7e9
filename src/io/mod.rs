//! Reading and writing without blocking a thread.

#[cfg(feature = "io-util")]
mod adapters;
#[cfg(feature = "io-std")]
pub(crate) mod blocking;
#[cfg(feature = "net")]
pub(crate) mod evented;
#[cfg(feature = "io-util")]
mod ext;
#[cfg(feature = "net")]
mod interest;
#[cfg(feature = "io-util")]
mod lines;
mod read_buf;
#[cfg(feature = "net")]
mod ready;
#[cfg(feature = "io-std")]
mod stdio;
pub(crate) mod traits;
#[cfg(feature = "net")]
pub mod unix;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use read_buf::ReadBuf;
#[cfg(feature = "io-std")]
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
pub use traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
#[cfg(feature = "io-util")]
pub use {
    adapters::{Chain, Take},
    ext::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
    lines::{Lines, Split},
};
#[cfg(feature = "net")]
pub use {interest::Interest, ready::Ready};
