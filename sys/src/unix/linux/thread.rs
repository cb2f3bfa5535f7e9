//! Linux keeps niceness, affinity, the signal mask and children for each thread.

#[derive(Clone, PartialEq)]
pub struct ThreadState {
    nice: libc::c_int,
    policy: libc::c_long,
    cpus: [u64; 16],
    blocked_signals: [u64; 16],
}

impl ThreadState {
    pub fn of_this_thread() -> ThreadState {
        const { assert!(size_of::<libc::sigset_t>() <= size_of::<[u64; 16]>()) };
        let (mut cpus, mut blocked_signals) = ([0; 16], [0; 16]);
        // SAFETY: each call writes at most the array that it is given. musl's `sched_getscheduler` is a stub.
        unsafe {
            libc::sched_getaffinity(0, size_of_val(&cpus), cpus.as_mut_ptr().cast());
            libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), blocked_signals.as_mut_ptr().cast());
            let nice = libc::getpriority(libc::PRIO_PROCESS, 0);
            ThreadState {
                nice,
                policy: libc::syscall(libc::SYS_sched_getscheduler, 0),
                cpus,
                blocked_signals,
            }
        }
    }
}

pub fn has_children() -> bool {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WNOTHREAD;
    // SAFETY: zero is a valid `siginfo_t`, and the call writes only that.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), flags) == 0 }
}

/// Asks for a short time slice, with which Linux 6.12 and later let this thread preempt a busy one
/// when it wakes. Earlier kernels ignore it, and threads that this one starts do not inherit it.
pub fn ask_for_prompt_wakeups() {
    // SAFETY: zero is a valid `sched_attr`, and the calls use no more of it than its size.
    unsafe {
        // A filter may kill for `sched_setattr`, as systemd's `~@resources` does, and cannot be asked.
        if libc::prctl(libc::PR_GET_SECCOMP, 0, 0, 0, 0) != 0 {
            return;
        }
        let mut attr: libc::sched_attr = std::mem::zeroed();
        let known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attr, size_of_val(&attr), 0) == 0;
        // Not inheriting would also undo a negative nice value.
        if known && attr.sched_policy == libc::SCHED_OTHER as u32 && attr.sched_nice >= 0 {
            (attr.sched_runtime, attr.sched_flags) = (100_000, libc::SCHED_FLAG_RESET_ON_FORK as u64);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attr, 0);
        }
    }
}
