//! Reading and writing without blocking a thread.

#[cfg(feature = "net")]
pub(crate) mod evented;
#[cfg(feature = "net")]
mod interest;
mod read_buf;
#[cfg(feature = "net")]
mod ready;
mod traits;
#[cfg(feature = "net")]
pub mod unix;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use read_buf::ReadBuf;
pub use traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
#[cfg(feature = "net")]
pub use {interest::Interest, ready::Ready};
