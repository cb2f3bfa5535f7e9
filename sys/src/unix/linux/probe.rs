//! A thread's CPU clock, and its files in /proc.

pub use crate::portable::probe::{Activity, Need};
use crate::usage::cpu_time;
use std::io::Read;

#[derive(Clone, Copy)]
pub struct Probe {
    /// The thread's id.
    pub tid: libc::pid_t,
    /// Its CPU clock.
    pub clock: libc::clockid_t,
}

impl Probe {
    pub fn of_this_thread() -> Probe {
        let mut clock = 0;
        // SAFETY: this thread is alive, and `clock` is there to be written.
        let tid = unsafe {
            libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
            libc::syscall(libc::SYS_gettid) as libc::pid_t
        };
        Probe { tid, clock }
    }

    pub fn activity(&self) -> Option<Activity> {
        self.look().map(|(activity, _)| activity)
    }

    pub fn activity_and_paging(&self) -> Option<(Activity, bool)> {
        self.look().map(|(activity, state)| (activity, state == b'D' && self.call() == Some(Need::Memory)))
    }

    pub fn need(&self) -> Option<Need> {
        // A process that has changed its user may not read the call, but still the state.
        self.call().or_else(|| Some(if self.state()? == b'R' { Need::Cpu } else { Need::Thread }))
    }

    fn look(&self) -> Option<(Activity, u8)> {
        // The clock of a thread that is on a CPU moves between any two readings, which is cheaper to
        // see than its state. Only /proc can tell a sleeper from one that is descheduled or throttled.
        let (before, cpu) = (cpu_time(self.clock)?, cpu_time(self.clock)?);
        let state = if cpu == before { self.state()? } else { b'R' };
        Some((if state == b'R' { Activity::Runnable { cpu } } else { Activity::Blocked }, state))
    }

    fn read<'a>(&self, file: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let mut file = std::fs::File::open(format!("/proc/self/task/{}/{file}", self.tid)).ok()?;
        file.read(buffer).ok().map(|len| &buffer[..len])
    }

    fn state(&self) -> Option<u8> {
        // "tid (name) S ...", where the name has at most 15 bytes, but any bytes.
        let mut buffer = [0; 40];
        let start = self.read("stat", &mut buffer)?;
        start.get(start.iter().rposition(|&byte| byte == b')')? + 2).copied()
    }

    fn call(&self) -> Option<Need> {
        need_in(std::str::from_utf8(self.read("syscall", &mut [0; 96])?).ok()?)
    }
}

/// Reads the start of a line of proc_pid_syscall(5).
fn need_in(line: &str) -> Option<Need> {
    use libc::*;
    /// The word of std's mutex and of libc's, when they are locked and have waiters.
    const CONTENDED: usize = 2;
    let mut fields = line.split_whitespace();
    let number: c_long = match fields.next()? {
        "running" => return Some(Need::Cpu),
        number => number.parse().ok()?,
    };
    let mut argument = |index| usize::from_str_radix(fields.nth(index)?.strip_prefix("0x")?, 16).ok();
    #[expect(non_upper_case_globals, reason = "they are libc's names")]
    Some(match number {
        -1 | SYS_brk | SYS_madvise | SYS_mprotect | SYS_mremap | SYS_munmap => Need::Memory,
        #[cfg(target_pointer_width = "64")]
        SYS_mmap => Need::Memory,
        SYS_futex => match (argument(0)?, argument(1)?) {
            (address, CONTENDED) => Need::Mutex(address),
            _ => Need::Thread,
        },
        SYS_read | SYS_readv | SYS_write | SYS_writev | SYS_recvfrom | SYS_recvmsg | SYS_sendto
        | SYS_sendmsg | SYS_flock | SYS_fsync | SYS_fdatasync => Need::Descriptor(argument(0)?),
        _ => Need::Outside,
    })
}

#[cfg(test)]
#[test]
fn a_call_tells_what_its_thread_needs() {
    let need = |number, rest| need_in(&format!("{number} {rest} 0x0 0x0 0x0 0x7ffd 0x55\n"));
    assert_eq!(need_in("running\n"), Some(Need::Cpu));
    assert_eq!(need_in("-1 0x7ffd 0x55\n"), Some(Need::Memory));
    assert_eq!(need(libc::SYS_futex, "0x10 0x89 0x2"), Some(Need::Mutex(16)));
    assert_eq!(need(libc::SYS_futex, "0x10 0x89 0xffffffff"), Some(Need::Thread));
    assert_eq!(need(libc::SYS_write, "0x4 0x100 0x400"), Some(Need::Descriptor(4)));
    assert_eq!(need(libc::SYS_clock_nanosleep, "0x1 0x0 0x7ffd"), Some(Need::Outside));
    assert_eq!(need_in(""), None);
}
