//! What Linux says of a thread that sleeps in the kernel: proc_pid_syscall(5).

use super::probe::Probe;

#[derive(PartialEq)]
pub struct Call {
    number: libc::c_long,
    /// They tell apart two calls that are made equally deep in the stack.
    arguments: Vec<usize>,
    pub(super) sp: usize,
    pub(super) pc: usize,
}

impl Call {
    /// None if the thread is running.
    pub fn of(thread: Probe) -> Option<Call> {
        let line = std::fs::read_to_string(format!("/proc/self/task/{}/syscall", thread.tid)).ok()?;
        let mut fields = line.split_whitespace();
        let number = fields.next()?.parse().ok()?;
        let word = |field: &str| usize::from_str_radix(field.strip_prefix("0x")?, 16).ok();
        let mut words: Vec<usize> = fields.map(word).collect::<Option<_>>()?;
        Some(Call { number, pc: words.pop()?, sp: words.pop()?, arguments: words })
    }

    pub fn name(&self) -> String {
        macro_rules! known {
            ($($name:ident)*) => { [$((libc::$name, stringify!($name))),*].into_iter() };
        }
        let calls = known!(
            SYS_accept4 SYS_clock_nanosleep SYS_clone SYS_close SYS_connect SYS_copy_file_range
            SYS_epoll_pwait SYS_fallocate SYS_fcntl SYS_fdatasync SYS_flock SYS_fstat SYS_fsync SYS_ftruncate
            SYS_futex SYS_getdents64 SYS_getrandom SYS_io_getevents SYS_ioctl SYS_madvise SYS_mkdirat
            SYS_msync SYS_munmap SYS_nanosleep SYS_openat SYS_ppoll SYS_pread64 SYS_preadv SYS_pselect6
            SYS_pwrite64 SYS_pwritev SYS_read SYS_readv SYS_recvfrom SYS_recvmmsg SYS_recvmsg SYS_renameat2
            SYS_restart_syscall SYS_rt_sigsuspend SYS_rt_sigtimedwait SYS_sendmmsg SYS_sendmsg SYS_sendto
            SYS_splice SYS_statx SYS_sync SYS_syncfs SYS_unlinkat SYS_wait4 SYS_waitid SYS_write SYS_writev
        );
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let calls = calls.chain(known!(
            SYS_accept SYS_clone3 SYS_epoll_pwait2 SYS_io_uring_enter SYS_mmap SYS_newfstatat SYS_semop
            SYS_semtimedop
        ));
        #[cfg(any(target_arch = "x86_64", target_arch = "x86"))]
        let calls = calls.chain(known!(
            SYS_epoll_wait SYS_mkdir SYS_open SYS_pause SYS_poll SYS_rename SYS_select SYS_sendfile SYS_stat
            SYS_unlink SYS_vfork
        ));
        match { calls }.find(|&(number, _)| number == self.number) {
            Some((_, name)) => name.trim_start_matches("SYS_").into(),
            None if self.number < 0 => "a page fault".into(),
            None => format!("system call {}", self.number),
        }
    }
}
