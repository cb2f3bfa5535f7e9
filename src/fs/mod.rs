//! Files and directories.
//!
//! Each call is a [blocking job](crate::task::spawn_blocking) around its namesake in [`std::fs`]. A quick
//! one runs on the caller's own thread and a slow one gets another, so a timeout around it fires.
//! Dropping the future does not stop the call.
//!
//! A goroutine can `.wait()` on these, or just use `std::fs`.
//!
//! ```
//! # #[gmp::main] async fn main() -> std::io::Result<()> {
//! # let dir = tempfile::tempdir()?;
//! let path = dir.path().join("greeting");
//! gmp::fs::write(&path, "hello").await?;
//! assert_eq!(gmp::fs::read_to_string(&path).await?, "hello");
//! # Ok(()) }
//! ```

mod cursor;
mod dir;
mod file;
mod options;
mod unflushed;

use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

pub use dir::{DirBuilder, DirEntry, ReadDir, read_dir};
pub use file::File;
pub use options::{FileTimes, OpenOptions};

use crate::task::{JoinError, spawn_blocking, yield_now};
use unflushed::Unflushed;

/// Runs `f` as a blocking job.
async fn run<T: Send + 'static>(f: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    let earlier = Unflushed::take();
    if earlier.is_some() {
        // Its job may be queued on this P.
        yield_now().await;
    }
    let job = spawn_blocking(move || {
        earlier.into_iter().for_each(Unflushed::wait);
        f()
    });
    job.await.map_err(job_lost)?
}

/// Programs match on the text that a runtime's shutdown causes, so that one is as tokio has it.
#[cold]
fn job_lost(cause: JoinError) -> io::Error {
    if cause.is_cancelled() { io::Error::other("background task failed") } else { io::Error::other(cause) }
}

/// Functions whose arguments are all paths.
macro_rules! path_calls {
    ($($(#[$doc:meta])* $name:ident($($path:ident),+) -> $Out:ty = $call:expr;)+) => {$(
        $(#[$doc])*
        pub async fn $name($($path: impl AsRef<Path>),+) -> io::Result<$Out> {
            $(let $path = $path.as_ref().to_owned();)+
            run(move || $call($(&$path),+)).await
        }
    )+};
}

path_calls! {
    /// The absolute form of `path`, with every link resolved.
    canonicalize(path) -> PathBuf = std::fs::canonicalize;
    /// Copies a file's bytes and permissions, replacing `to`. Returns the number of bytes.
    copy(from, to) -> u64 = std::fs::copy;
    /// Makes a directory, whose parent must exist.
    create_dir(path) -> () = std::fs::create_dir;
    /// Makes a directory and any missing parents. It may exist already.
    create_dir_all(path) -> () = std::fs::create_dir_all;
    /// Gives the file `original` the further name `link`.
    hard_link(original, link) -> () = std::fs::hard_link;
    /// Describes what `path` leads to, following links.
    metadata(path) -> Metadata = std::fs::metadata;
    /// The whole of a file.
    read(path) -> Vec<u8> = whole_file;
    /// Where a symbolic link points.
    read_link(path) -> PathBuf = std::fs::read_link;
    /// The whole of a file, which must be UTF-8.
    read_to_string(path) -> String = whole_text;
    /// Removes an empty directory.
    remove_dir(path) -> () = std::fs::remove_dir;
    /// Removes a directory and all that is in it, without following links.
    remove_dir_all(path) -> () = std::fs::remove_dir_all;
    /// Removes one name of a file.
    remove_file(path) -> () = std::fs::remove_file;
    /// Moves a file or directory within its file system, replacing `to`.
    rename(from, to) -> () = std::fs::rename;
    /// Makes `link` a symbolic link to `original`.
    #[cfg(unix)]
    symlink(original, link) -> () = std::os::unix::fs::symlink;
    /// Makes `link` a symbolic link to the directory `original`.
    #[cfg(windows)]
    symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir;
    /// Makes `link` a symbolic link to the file `original`.
    #[cfg(windows)]
    symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;
    /// Describes `path` itself, even if it is a link.
    symlink_metadata(path) -> Metadata = std::fs::symlink_metadata;
    /// Whether `path` leads anywhere. Fails if that cannot be told, as for lack of permission.
    try_exists(path) -> bool = std::fs::exists;
}

/// [`std::fs::read`], less the last system call where the size of the file is to be believed.
fn whole_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = std::fs::File::open(path)?;
    let mut bytes = Vec::new();
    // Pipes, devices and most of /proc claim to be empty.
    let size = file.metadata().ok().filter(|meta| meta.is_file()).map_or(0, |meta| meta.len());
    if size > 0 {
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        bytes.try_reserve_exact(size.saturating_add(1))?;
        // Asking for one byte more, and not getting it, shows that this is the end.
        if gmp_sys::file::read_once(&file, &mut bytes, size + 1)? == size {
            return Ok(bytes);
        }
    }
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn whole_text(path: &Path) -> io::Result<String> {
    String::from_utf8(whole_file(path)?)
        .map_err(|_| io::Error::new(ErrorKind::InvalidData, "stream did not contain valid UTF-8"))
}

/// Changes the permissions of what `path` leads to.
pub async fn set_permissions(path: impl AsRef<Path>, perm: Permissions) -> io::Result<()> {
    let path = path.as_ref().to_owned();
    run(move || std::fs::set_permissions(path, perm)).await
}

/// Makes `contents` the whole of a file, creating it if need be.
pub async fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let (path, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    run(move || std::fs::write(path, contents)).await
}
