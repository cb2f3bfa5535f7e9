//! Address space, guards and pages: what stacks need from the kernel.

use std::io;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use crate::unix::memory::page_size;

/// The least that compilers' stack probes assume. On aarch64, GCC's are 64 KiB apart.
pub fn guard_size() -> usize {
    page_size().max(if cfg!(target_arch = "aarch64") { 64 << 10 } else { 4096 })
}

/// Reserves zeroed memory that is committed page by page, on touch.
pub fn map(len: usize) -> io::Result<NonNull<u8>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping aliases nothing.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if start == libc::MAP_FAILED {
        return Err(os_error(
            "cannot map a goroutine's stack (the limits are RLIMIT_AS, RLIMIT_DATA, vm.overcommit_memory and vm.max_map_count)",
        ));
    }
    // SAFETY: advice on our own mapping. One huge page would commit two whole stacks.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::madvise(start, len, libc::MADV_NOHUGEPAGE)
    };
    Ok(NonNull::new(start.cast()).expect("mmap does not choose address zero"))
}

/// Like [`map`], but fails a little before the limit: there `malloc` and new threads fail too, and the
/// program could not even report it.
pub fn map_leaving_room(len: usize) -> io::Result<NonNull<u8>> {
    const ROOM: usize = 16 << 20;
    let room = map(ROOM + len)?;
    // SAFETY: the mapping is new, and longer than `ROOM`.
    unsafe {
        unmap(room, ROOM);
        Ok(room.add(ROOM))
    }
}

/// # Safety
/// The range came from [`map`] and is no longer used.
pub unsafe fn unmap(start: NonNull<u8>, len: usize) {
    // SAFETY: the caller's.
    unsafe { libc::munmap(start.as_ptr().cast(), len) };
}

/// Gives pages back to the kernel. Their contents are then unspecified.
///
/// # Safety
/// The range is whole pages from [`map`], whose contents nobody needs.
pub unsafe fn discard(start: NonNull<u8>, len: usize) {
    let advice = if cfg!(target_os = "linux") { libc::MADV_DONTNEED } else { libc::MADV_FREE };
    // SAFETY: the caller's. If it fails, as on locked memory, the pages merely stay.
    unsafe { libc::madvise(start.as_ptr().cast(), len, advice) };
}

/// Slots that lie side by side.
#[derive(Clone, Copy)]
pub struct Slots {
    pub start: NonNull<u8>,
    pub stride: usize,
    pub count: usize,
}

impl Slots {
    /// Splits off the first `count` slots, or as many as there are.
    pub fn take(&mut self, count: usize) -> Slots {
        let first = Slots { count: count.min(self.count), ..*self };
        // SAFETY: at most one past the end of the mapping.
        self.start = unsafe { self.start.add(first.count * self.stride) };
        self.count -= first.count;
        first
    }

    /// The lowest address of each slot.
    pub fn starts(self) -> impl DoubleEndedIterator<Item = NonNull<u8>> {
        // SAFETY: within the mapping.
        (0..self.count).map(move |index| unsafe { self.start.add(index * self.stride) })
    }
}

/// Puts a guard at the bottom of the first slot at least, and returns how many slots have one. If that is
/// cheaper than faulting later, it also commits the `hot` bytes at the top of each. A `portable` guard is
/// made with `mprotect`.
///
/// # Safety
/// The slots came from [`map`] and have never been used.
pub unsafe fn guard(slots: Slots, hot: usize, portable: bool) -> io::Result<usize> {
    // SAFETY: the caller's.
    unsafe {
        if !portable && regions::install(slots, hot) {
            return Ok(slots.count);
        }
        charge_mappings()?;
        protect(slots.start).map(|()| 1).inspect_err(|_| _ = PROTECTED.fetch_sub(1, Relaxed))
    }
}

/// Makes a guard with `mprotect`, which splits the mapping.
///
/// # Safety
/// [`guard_size`] bytes at `start` came from [`map`] and are unused.
pub unsafe fn protect(start: NonNull<u8>) -> io::Result<()> {
    // SAFETY: the caller's.
    match unsafe { libc::mprotect(start.as_ptr().cast(), guard_size(), libc::PROT_NONE) } {
        0 => Ok(()),
        _ => Err(os_error("cannot guard a goroutine's stack (the limit is vm.max_map_count)")),
    }
}

/// Stacks whose guards were made by `mprotect`. Each takes two mappings.
static PROTECTED: AtomicUsize = AtomicUsize::new(0);

/// Refuses a stack while a sixteenth of the process's mappings are still free: at the real limit `malloc`
/// and `pthread_create` fail too, and the program could not even report it.
fn charge_mappings() -> io::Result<()> {
    static LIMIT: OnceLock<usize> = OnceLock::new();
    let limit = *LIMIT.get_or_init(|| {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let unknown = if cfg!(target_os = "linux") { 65_530 } else { usize::MAX };
        let max = read("/proc/sys/vm/max_map_count").trim().parse().unwrap_or(unknown);
        (max - max / 16).saturating_sub(read("/proc/self/maps").lines().count()) / 2
    });
    PROTECTED.fetch_update(Relaxed, Relaxed, |count| (count < limit).then_some(count + 1)).map(drop).map_err(|_| {
        let message = format!(
            "no room for more than {limit} goroutine stacks: each takes two mappings, so raise vm.max_map_count \
             (with the guard regions of Linux 6.13 they take none)"
        );
        io::Error::new(io::ErrorKind::OutOfMemory, message)
    })
}

fn os_error(what: &str) -> io::Error {
    let cause = io::Error::last_os_error();
    io::Error::new(cause.kind(), format!("{what}: {cause}"))
}

/// Guard regions: marks in the page tables, which cost no mapping.
#[cfg(target_os = "linux")]
mod regions {
    use std::ffi::c_int;
    use std::sync::atomic::AtomicBool;

    use super::*;

    const MADV_POPULATE_WRITE: c_int = 23;
    const MADV_GUARD_INSTALL: c_int = 102;
    const PIDFD_SELF: c_int = -10_000;

    /// # Safety
    /// As for [`guard`].
    pub(super) unsafe fn install(slots: Slots, hot: usize) -> bool {
        static WORK: OnceLock<bool> = OnceLock::new();
        if !*WORK.get_or_init(really_fault) {
            return false;
        }
        let len = guard_size();
        // SAFETY: the ranges lie within the caller's unused slots.
        unsafe {
            if slots.count > 1 && advise_all(slots, 0, len, MADV_GUARD_INSTALL) {
                advise_all(slots, slots.stride - hot, hot, MADV_POPULATE_WRITE);
                return true;
            }
            slots.starts().all(|start| libc::madvise(start.as_ptr().cast(), len, MADV_GUARD_INSTALL) == 0)
        }
    }

    /// Advises on the same part of every slot in one system call, where the kernel has that (Linux 6.15).
    unsafe fn advise_all(slots: Slots, offset: usize, len: usize, advice: c_int) -> bool {
        static REFUSED: AtomicBool = AtomicBool::new(false);
        if REFUSED.load(Relaxed) {
            return false;
        }
        let part = |start: NonNull<u8>| libc::iovec {
            iov_base: start.as_ptr().wrapping_add(offset).cast(),
            iov_len: len,
        };
        let parts: Vec<_> = slots.starts().map(part).collect();
        // SAFETY: the caller vouches for the advice, and `parts` outlives the call.
        let done = unsafe {
            libc::syscall(libc::SYS_process_madvise, PIDFD_SELF, parts.as_ptr(), parts.len(), advice, 0)
        };
        if done < 0 && io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM) {
            REFUSED.store(true, Relaxed);
        }
        done as usize == len * parts.len()
    }

    /// qemu-user accepts the advice and ignores it, so have the kernel read from a guard.
    fn really_fault() -> bool {
        let len = page_size();
        let Ok(page) = map(len) else { return false };
        // SAFETY: the page is ours. As a path it is either unreadable or empty, and names no file.
        unsafe {
            let faults = libc::madvise(page.as_ptr().cast(), len, MADV_GUARD_INSTALL) == 0
                && libc::access(page.as_ptr().cast(), libc::F_OK) != 0
                && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
            unmap(page, len);
            faults
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod regions {
    pub(super) unsafe fn install(_: super::Slots, _hot: usize) -> bool {
        false
    }
}
