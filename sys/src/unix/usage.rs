//! POSIX's CPU clocks, and `getrusage`.

/// The CPU time on `clock`, in nanoseconds.
pub(crate) fn cpu_time(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: zero is a valid `timespec`, and the call writes only that.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub(crate) fn rusage(who: libc::c_int) -> Option<libc::rusage> {
    // SAFETY: zero is a valid `rusage`, and the call writes only that.
    unsafe {
        let mut usage = std::mem::zeroed();
        (libc::getrusage(who, &mut usage) == 0).then_some(usage)
    }
}

pub fn process_cpu_time() -> u64 {
    cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

pub fn process_switches() -> u64 {
    rusage(libc::RUSAGE_SELF).map_or(0, |usage| usage.ru_nivcsw as u64)
}

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu: u64,
    pub sleeps: Option<u64>,
}

impl Usage {
    pub fn of_this_thread() -> Usage {
        #[cfg(target_os = "linux")]
        let sleeps = rusage(libc::RUSAGE_THREAD).map(|usage| usage.ru_nvcsw as u64);
        #[cfg(not(target_os = "linux"))]
        let sleeps = None;
        // The times in `rusage` may be a whole tick old.
        Usage { cpu: cpu_time(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0), sleeps }
    }
}
