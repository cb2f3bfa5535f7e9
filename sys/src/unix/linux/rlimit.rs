//! The limit on a user's threads, which all of that user's processes share.

use std::fs;
use std::os::unix::fs::MetadataExt;

/// How many more threads `RLIMIT_NPROC` allows. None if that is surely `enough`.
pub(super) fn room_for_threads(enough: u64) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the first call writes only `limit`, and the second cannot fail.
    let (known, user) = unsafe { (libc::getrlimit64(libc::RLIMIT_NPROC, &mut limit) == 0, libc::getuid()) };
    // "0.00 0.01 0.05 RUNNING/THREADS 4242", for the whole system.
    let everyones = || fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(4)?.parse().ok();
    if !known || user == 0 || limit.rlim_cur.saturating_sub(everyones().unwrap_or(0)) >= enough {
        return None;
    }
    let threads_of = |process: fs::DirEntry| {
        process.file_name().to_str()?.parse::<u32>().ok()?;
        // A directory has a link from its parent, one from itself, and one from each directory in it.
        let tasks = fs::metadata(process.path().join("task")).ok()?;
        (tasks.uid() == user).then(|| tasks.nlink().saturating_sub(2))
    };
    let used = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(threads_of).sum();
    Some(limit.rlim_cur.saturating_sub(used))
}
