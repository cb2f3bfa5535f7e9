//! What `std::fs` offers only on some systems, or not in the form needed.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

/// Appends what one read of up to `limit` bytes gives, and returns how many that was.
pub fn read_once(mut file: &File, bytes: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let len = bytes.len();
    bytes.try_reserve_exact(limit)?;
    bytes.resize(len + limit, 0);
    let result = file.read(&mut bytes[len..]);
    bytes.truncate(len + result.as_ref().unwrap_or(&0));
    result
}

/// One write at `offset`. The file's position stays where it is.
pub fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    let position = file.stream_position()?;
    file.seek(SeekFrom::Start(offset))?;
    let result = file.write(bytes);
    file.seek(SeekFrom::Start(position)).and(result)
}

/// The path in a part of what [`OsStr::as_encoded_bytes`](std::ffi::OsStr::as_encoded_bytes) gave.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
