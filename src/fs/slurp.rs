//! Blocking reads into memory that nobody has to zero first.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::path::Path;

/// macOS refuses a longer read, where Linux shortens it.
const MAX_READ: usize = i32::MAX as usize - 1;

/// Appends what one `read` of up to `limit` bytes gives, and returns how many that was.
pub(super) fn read_once(file: &File, bytes: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    let limit = limit.min(MAX_READ);
    bytes.try_reserve_exact(limit)?;
    loop {
        // SAFETY: there is room for `limit` bytes, as just reserved.
        let n =
            unsafe { libc::read(file.as_raw_fd(), bytes.spare_capacity_mut().as_mut_ptr().cast(), limit) };
        if let Ok(n) = usize::try_from(n) {
            // SAFETY: the kernel has written that many.
            unsafe { bytes.set_len(bytes.len() + n) };
            return Ok(n);
        }
        let error = io::Error::last_os_error();
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

/// [`std::fs::read`], less the last system call where the size of the file is to be believed.
pub(super) fn whole_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    // Pipes, devices and most of /proc claim to be empty.
    let size = file.metadata().ok().filter(|meta| meta.is_file()).map_or(0, |meta| meta.len());
    if size > 0 {
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        bytes.try_reserve_exact(size.saturating_add(1))?;
        // Asking for one byte more, and not getting it, shows that this is the end.
        if read_once(&file, &mut bytes, size + 1)? == size {
            return Ok(bytes);
        }
    }
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
