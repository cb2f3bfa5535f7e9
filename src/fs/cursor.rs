//! The jobs that read, write and move about in a file.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;

use gmp_sys::file::{read_once, write_at};

use super::unflushed;
use crate::io::blocking::{Batch, Device, Input, Outcome, Output};
use crate::task::JoinError;

impl Device for Arc<File> {
    fn job_lost(cause: JoinError) -> io::Error {
        super::job_lost(cause)
    }
}

impl Input for Arc<File> {
    fn read_job(&self, limit: usize) -> impl FnOnce(&mut Vec<u8>) -> io::Result<()> + Send + 'static {
        let file = self.clone();
        move |buffer| read_once(&file, buffer, limit).map(drop)
    }
}

impl Output for Arc<File> {
    const FLUSH: Option<fn() -> io::Result<()>> = None;

    fn write_job(&self, ahead: usize) -> impl FnOnce(&mut Batch) -> io::Result<()> + Send + 'static {
        let (file, under_way) = (self.clone(), unflushed::Write::begin(self));
        move |batch| {
            let _under_way = under_way;
            step_back(&file, ahead).and_then(|()| write(&file, batch))
        }
    }
}

/// Takes `file` back over bytes that were read ahead.
fn step_back(mut file: &File, ahead: usize) -> io::Result<()> {
    if ahead == 0 { Ok(()) } else { file.seek_relative(-(ahead as i64)) }
}

fn write(mut file: &File, batch: &mut Batch) -> io::Result<()> {
    match batch.offset {
        Some(mut offset) if file.stream_position()? != offset => {
            let result = batch.drain(|bytes| write_at(file, bytes, offset).inspect(|&n| offset += n as u64));
            batch.offset = Some(offset);
            result
        }
        _ => {
            batch.drain(|bytes| file.write(bytes)).inspect_err(|_| batch.offset = file.stream_position().ok())
        }
    }
}

pub(super) fn seek_job(file: Arc<File>, ahead: usize, to: SeekFrom) -> impl FnOnce(&mut Vec<u8>) -> Outcome {
    move |_| Outcome::Sought(step_back(&file, ahead).and_then(|()| (&*file).seek(to)))
}

pub(super) fn resize_job(file: Arc<File>, ahead: usize, len: u64) -> impl FnOnce(&mut Vec<u8>) -> Outcome {
    move |_| Outcome::Resized(step_back(&file, ahead).and_then(|()| file.set_len(len)).map(|()| len))
}
