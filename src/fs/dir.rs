//! Listing and making directories.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{FileType, Metadata};
use std::future::poll_fn;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, DirEntryExt};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use gmp_executor::{WaitReason, poll_op};

use super::{job_lost, run};
use crate::task::{JoinHandle, spawn_blocking};

/// How many entries one job fetches.
const BATCH: usize = 64;

/// Lists a directory, in no particular order, and without `.` and `..`.
pub async fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    let path = path.as_ref().to_owned();
    let batch = run(move || std::fs::read_dir(path).map(Batch::fetch)).await?;
    Ok(ReadDir { batch, job: None })
}

#[derive(Debug, Default)]
struct Batch {
    entries: VecDeque<io::Result<DirEntry>>,
    /// None if no entry follows these.
    rest: Option<std::fs::ReadDir>,
}

impl Batch {
    fn fetch(mut dir: std::fs::ReadDir) -> Batch {
        let entries: VecDeque<_> = dir.by_ref().take(BATCH).map(|entry| entry.map(DirEntry::new)).collect();
        Batch { rest: (entries.len() == BATCH).then_some(dir), entries }
    }
}

/// The entries of a directory, from [`read_dir`].
#[derive(Debug)]
#[must_use = "this lists nothing until you call `next_entry`"]
pub struct ReadDir {
    batch: Batch,
    job: Option<JoinHandle<Batch>>,
}

impl ReadDir {
    /// The next entry, or None after the last. It is safe to cancel.
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// Polls for the next entry. Only the task that polled last is woken.
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        if let Some(rest) = self.batch.rest.take_if(|_| self.batch.entries.is_empty()) {
            self.job = Some(spawn_blocking(|| Batch::fetch(rest)));
        }
        if let Some(job) = &mut self.job {
            let ended = ready!(Pin::new(job).poll(cx));
            self.job = None;
            self.batch = ended.map_err(job_lost)?;
        }
        poll_op(cx, WaitReason::Join, |_| Poll::Ready(self.batch.entries.pop_front().transpose()))
    }
}

/// One name in a directory.
#[derive(Debug)]
pub struct DirEntry {
    std: Arc<std::fs::DirEntry>,
    /// Most file systems list it with the name, so it is fetched by the same job.
    file_type: Option<FileType>,
}

impl DirEntry {
    fn new(std: std::fs::DirEntry) -> DirEntry {
        DirEntry { file_type: std.file_type().ok(), std: Arc::new(std) }
    }

    /// The path that [`read_dir`] was given, joined with the name.
    pub fn path(&self) -> PathBuf {
        self.std.path()
    }

    /// The name alone.
    pub fn file_name(&self) -> OsString {
        self.std.file_name()
    }

    /// The inode number.
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        self.std.ino()
    }

    /// Describes the entry itself, even if it is a link.
    pub async fn metadata(&self) -> io::Result<Metadata> {
        let std = self.std.clone();
        run(move || std.metadata()).await
    }

    /// The type of the entry itself, even if it is a link.
    pub async fn file_type(&self) -> io::Result<FileType> {
        match self.file_type {
            Some(known) => Ok(known),
            None => Ok(self.metadata().await?.file_type()),
        }
    }
}

/// How to make a directory.
#[derive(Debug, Default)]
pub struct DirBuilder {
    recursive: bool,
    #[cfg(unix)]
    mode: Option<u32>,
}

impl DirBuilder {
    /// Not recursive, and on Unix with mode `0o777`.
    pub fn new() -> DirBuilder {
        DirBuilder::default()
    }

    /// Also makes missing parents, and accepts a directory that exists.
    pub fn recursive(&mut self, recursive: bool) -> &mut DirBuilder {
        self.recursive = recursive;
        self
    }

    /// The permissions of each new directory, before the umask.
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut DirBuilder {
        self.mode = Some(mode);
        self
    }

    /// Makes the directory `path`.
    pub async fn create(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (mut builder, path) = (std::fs::DirBuilder::new(), path.as_ref().to_owned());
        builder.recursive(self.recursive);
        #[cfg(unix)]
        builder.mode(self.mode.unwrap_or(0o777));
        run(move || builder.create(path)).await
    }
}
