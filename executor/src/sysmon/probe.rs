//! What the kernel can tell about an M whose G has not come back.

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Asleep in the kernel.
    Blocked,
    /// On a CPU or waiting for one.
    Runnable {
        /// The nanoseconds that it has used so far.
        cpu: u64,
    },
}

/// The CPU time on `clock`, in nanoseconds.
fn cpu_time(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: zero is a valid `timespec`, and the call writes only that.
    let (status, time) = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_gettime(clock, &mut time), time)
    };
    (status == 0).then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

pub(super) fn process_cpu_time() -> u64 {
    cpu_time(libc::CLOCK_PROCESS_CPUTIME_ID).unwrap_or(0)
}

/// Lets other threads ask about the thread that made it.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy)]
pub struct Probe {
    /// The thread's id.
    pub tid: libc::pid_t,
    /// Its CPU clock.
    pub clock: libc::clockid_t,
}

#[cfg(target_os = "linux")]
impl Probe {
    pub(crate) fn of_this_thread() -> Probe {
        let mut clock = 0;
        // SAFETY: this thread is alive, and `clock` is there to be written.
        let tid = unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
            libc::syscall(libc::SYS_gettid) as libc::pid_t
        };
        Probe { tid, clock }
    }

    /// None where the kernel does not say, as without /proc or with no descriptor to spare.
    pub fn activity(&self) -> Option<Activity> {
        self.guess(false)
    }

    /// If `likely_blocked`, a thread that is off its CPU is taken to be so, which saves tens of microseconds.
    pub(super) fn guess(&self, likely_blocked: bool) -> Option<Activity> {
        // The clock of a thread that is on a CPU moves between any two readings, which is cheaper to
        // see than its state. Only /proc can tell a sleeper from one that is descheduled or throttled.
        let (before, cpu) = (cpu_time(self.clock)?, cpu_time(self.clock)?);
        Some(if cpu == before && (likely_blocked || self.state()? != b'R') {
            Activity::Blocked
        } else {
            Activity::Runnable { cpu }
        })
    }

    fn state(&self) -> Option<u8> {
        use std::io::Read;
        // "tid (name) S ...", where the name has at most 15 bytes, but any bytes.
        let mut start = [0; 40];
        let len =
            std::fs::File::open(format!("/proc/self/task/{}/stat", self.tid)).ok()?.read(&mut start).ok()?;
        start[..len].get(start[..len].iter().rposition(|&byte| byte == b')')? + 2).copied()
    }
}

/// Asks for a short time slice, with which Linux 6.12 and later let this thread preempt a busy one
/// when it wakes. Earlier kernels ignore it, and threads that this one starts do not inherit it.
#[cfg(target_os = "linux")]
pub(super) fn ask_for_prompt_wakeups() {
    // SAFETY: zero is a valid `sched_attr`, and the calls use no more of it than its size.
    unsafe {
        let mut attr: libc::sched_attr = std::mem::zeroed();
        let known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attr, size_of_val(&attr), 0) == 0;
        // Not inheriting would also undo a negative nice value.
        if known && attr.sched_policy == libc::SCHED_OTHER as u32 && attr.sched_nice >= 0 {
            (attr.sched_runtime, attr.sched_flags) = (100_000, libc::SCHED_FLAG_RESET_ON_FORK as u64);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attr, 0);
        }
    }
}

/// This system tells nothing about other threads.
#[cfg(not(target_os = "linux"))]
#[derive(Clone, Copy)]
pub struct Probe;

#[cfg(not(target_os = "linux"))]
impl Probe {
    pub(crate) fn of_this_thread() -> Probe {
        Probe
    }

    /// Always None.
    pub fn activity(&self) -> Option<Activity> {
        None
    }

    pub(super) fn guess(&self, _: bool) -> Option<Activity> {
        None
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn ask_for_prompt_wakeups() {}
