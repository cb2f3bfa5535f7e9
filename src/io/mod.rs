//! Reading and writing without blocking a thread.
//!
//! A stream implements some of [`AsyncRead`], [`AsyncBufRead`], [`AsyncWrite`] and [`AsyncSeek`]. There are
//! three ways to use one:
//!
//! | Caller | Way |
//! |---|---|
//! | A future | The extension traits (`AsyncReadExt` and its siblings, feature `io-util`), with `.await` |
//! | A goroutine | [`SyncIo`], which implements the traits of [`std::io`]; or the same futures, with `.wait()` |
//! | A library written for `futures::io` | [`FuturesIo`] |

#[cfg(feature = "io-util")]
mod adapters;
#[cfg(any(feature = "fs", feature = "io-std", all(windows, feature = "process")))]
pub(crate) mod blocking;
#[cfg(feature = "io-util")]
mod buffered;
#[cfg(feature = "io-util")]
mod copy;
#[cfg(feature = "net")]
pub(crate) mod evented;
#[cfg(feature = "io-util")]
mod ext;
mod futures_io;
#[cfg(feature = "net")]
mod interest;
#[cfg(feature = "io-util")]
mod lines;
#[cfg(feature = "io-util")]
mod memory;
#[cfg(any(feature = "fs", feature = "io-std", feature = "net"))]
pub(crate) mod raw;
mod read_buf;
#[cfg(feature = "net")]
mod ready;
#[cfg(feature = "io-util")]
mod scan;
#[cfg(feature = "io-util")]
mod split;
#[cfg(feature = "io-std")]
mod stdio;
mod sync_io;
mod traits;
#[cfg(feature = "io-util")]
mod trivial;
#[cfg(all(unix, feature = "net"))]
pub mod unix;

#[doc(no_inline)]
pub use std::io::{Error, ErrorKind, Result, SeekFrom};

pub use self::futures_io::FuturesIo;
#[cfg(feature = "io-util")]
#[allow(deprecated)]
pub use memory::simplex;
pub use read_buf::ReadBuf;
#[cfg(feature = "io-std")]
pub use stdio::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
pub use sync_io::{Closer, SyncIo};
pub use traits::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};
#[cfg(feature = "io-util")]
pub use {
    adapters::{Chain, Take},
    buffered::{BufReader, BufStream, BufWriter},
    copy::{copy, copy_bidirectional, copy_bidirectional_with_sizes, copy_buf},
    ext::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
    lines::{Lines, Split},
    memory::{DuplexStream, SimplexStream, duplex},
    split::{Join, ReadHalf, WriteHalf, join, split},
    trivial::{Empty, Repeat, Sink, empty, repeat, sink},
};
#[cfg(feature = "net")]
pub use {interest::Interest, ready::Ready};
