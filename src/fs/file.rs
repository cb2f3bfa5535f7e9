//! An open file.

use std::fmt;
use std::fs::{File as StdFile, Metadata, Permissions};
use std::future::poll_fn;
use std::io::{self, IoSlice, SeekFrom};
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Owned;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use super::cursor::{resize_job, seek_job};
use super::{FileTimes, OpenOptions, run};
use crate::io::blocking::{Blocking, MAX_CHUNK, Outcome};
use crate::io::raw::impl_raw;
use crate::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use crate::sync::Mutex;

fn poll_job(cursor: &mut Blocking, cx: &mut Context<'_>) -> Poll<io::Result<Option<Outcome>>> {
    cursor.poll_job::<Arc<StdFile>>(cx)
}

/// An open file, to read, write and seek in.
///
/// A write returns once its bytes have been copied, and goes on in the background, even if the file is
/// dropped. **Flush before anything else looks at the file.** If the write fails, the next write, flush
/// or sync returns the error. Each one after that first tries the unwritten bytes again, so none succeeds
/// until they are written, or [`set_len`](Self::set_len) has cut them off.
///
/// A read that is cancelled loses nothing: the next one gets its bytes.
pub struct File {
    std: Arc<StdFile>,
    cursor: Mutex<Blocking>,
    max_buf_size: usize,
}

// Only the `io::Error` of a failed write, which the cursor keeps, stands in the way of the automatic impl.
impl std::panic::UnwindSafe for File {}

impl File {
    /// Opens a file for reading.
    pub async fn open(path: impl AsRef<Path>) -> io::Result<File> {
        File::options().read(true).open(path).await
    }

    /// Opens a file for writing, creating or emptying it.
    pub async fn create(path: impl AsRef<Path>) -> io::Result<File> {
        File::options().write(true).create(true).truncate(true).open(path).await
    }

    /// Creates a file for reading and writing. Fails if `path` exists.
    pub async fn create_new<P: AsRef<Path>>(path: P) -> io::Result<File> {
        File::options().read(true).write(true).create_new(true).open(path).await
    }

    /// The same as [`OpenOptions::new`].
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Wraps a file that is already open.
    pub fn from_std(std: StdFile) -> File {
        File { std: Arc::new(std), cursor: Mutex::default(), max_buf_size: MAX_CHUNK }
    }

    /// Runs `f` as a job, after the read, write or seek that is under way.
    async fn call<T: Send + 'static>(
        &self,
        f: impl FnOnce(&StdFile) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let mut cursor = self.cursor.lock().await;
        poll_fn(|cx| poll_job(&mut cursor, cx)).await?;
        drop(cursor);
        let std = self.std.clone();
        run(move || f(&std)).await
    }

    async fn sync(&self, how: fn(&StdFile) -> io::Result<()>) -> io::Result<()> {
        let mut cursor = self.cursor.lock().await;
        poll_fn(|cx| cursor.poll_flush(cx, &self.std)).await?;
        drop(cursor);
        self.call(how).await
    }

    /// Waits until all that was written, and the metadata, are on the disk.
    pub async fn sync_all(&self) -> io::Result<()> {
        self.sync(StdFile::sync_all).await
    }

    /// Like [`sync_all`](Self::sync_all), but may leave out metadata that reading does not need.
    pub async fn sync_data(&self) -> io::Result<()> {
        self.sync(StdFile::sync_data).await
    }

    /// Cuts the file to `size` bytes, or pads it with zeros. The position stays where it is.
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        let mut cursor = self.cursor.lock().await;
        poll_fn(|cx| poll_job(&mut cursor, cx)).await?;
        // What was read ahead may be about to be cut off.
        let ahead = cursor.unread();
        cursor.start(resize_job(self.std.clone(), ahead, size));
        match poll_fn(|cx| poll_job(&mut cursor, cx)).await? {
            Some(Outcome::Resized(result)) => result.map(drop),
            _ => unreachable!("the lock has kept other jobs out"),
        }
    }

    /// Describes the file, earlier writes included.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.call(StdFile::metadata).await
    }

    /// Another descriptor for the same open file. The two share one position.
    pub async fn try_clone(&self) -> io::Result<File> {
        let clone = File::from_std(self.call(StdFile::try_clone).await?);
        Ok(File { max_buf_size: self.max_buf_size, ..clone })
    }

    /// Waits for the operation under way, and unwraps the file. Flush first to learn if a write failed.
    pub async fn into_std(mut self) -> StdFile {
        drop(poll_fn(|cx| poll_job(self.cursor.get_mut(), cx)).await);
        loop {
            // The job of a cancelled call, such as `sync_all`, may still be using the descriptor.
            match Arc::try_unwrap(self.std) {
                Ok(std) => return std,
                Err(shared) => self.std = shared,
            }
            match self.std.try_clone() {
                Ok(duplicate) => return duplicate,
                Err(_) => crate::task::yield_now().await,
            }
        }
    }

    /// Unwraps the file, unless an operation is under way.
    #[allow(clippy::result_large_err, reason = "the error is the file itself")]
    pub fn try_into_std(self) -> Result<StdFile, Self> {
        Arc::try_unwrap(self.std).map_err(|std| File { std, ..self })
    }

    /// Changes the file's permissions.
    pub async fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        self.call(move |std| std.set_permissions(perm)).await
    }

    /// Changes those of the file's timestamps that `times` sets.
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        self.call(move |std| std.set_times(times.0)).await
    }

    /// Changes the time of the last modification.
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.call(move |std| std.set_modified(time)).await
    }

    /// Limits how many bytes one read or write moves. The default is 2 MiB.
    ///
    /// # Panics
    /// If `max_buf_size` is zero.
    #[track_caller]
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        assert!(max_buf_size > 0, "`max_buf_size` must be greater than 0");
        self.max_buf_size = max_buf_size;
    }

    /// How many bytes one read or write moves at most.
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }
}

impl AsyncRead for File {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let File { std, cursor, max_buf_size } = self.get_mut();
        cursor.get_mut().poll_read(cx, std, buf, *max_buf_size)
    }
}

impl AsyncWrite for File {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let File { std, cursor, max_buf_size } = self.get_mut();
        cursor.get_mut().poll_write(cx, std, bufs, *max_buf_size)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let File { std, cursor, .. } = self.get_mut();
        cursor.get_mut().poll_flush(cx, std)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()> {
        let File { std, cursor, .. } = self.get_mut();
        let cursor = cursor.get_mut();
        if cursor.is_busy() {
            let message = "other file operation is pending, call poll_complete before start_seek";
            return Err(io::Error::other(message));
        }
        let ahead = cursor.unread();
        cursor.start(seek_job(std.clone(), ahead, position));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let cursor = self.cursor.get_mut();
        Poll::Ready(match ready!(poll_job(cursor, cx))? {
            Some(Outcome::Sought(result)) => result,
            _ => Ok(cursor.position()),
        })
    }
}

impl From<StdFile> for File {
    fn from(std: StdFile) -> File {
        File::from_std(std)
    }
}

impl From<Owned> for File {
    fn from(owned: Owned) -> File {
        File::from_std(owned.into())
    }
}

impl_raw!(handle: borrow File, |this| &*this.std);
impl_raw!(handle: from File, |owned| owned.into());

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A patched program prints what it printed before.
        f.debug_struct("tokio::fs::File").field("std", &self.std).finish()
    }
}
