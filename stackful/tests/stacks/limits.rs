//! Brings a child process near the kernel's limits.

use std::{fs, ptr};

/// A line of `/proc/self/status`, in bytes.
pub fn status(field: &str) -> usize {
    let text = fs::read_to_string("/proc/self/status").unwrap();
    let line = text.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
}

pub fn mappings() -> usize {
    fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

/// Uses up mappings, until there are `count` for stacks beside the sixteenth that they leave to others.
pub fn leave_mappings(count: usize) {
    let max: usize = fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim().parse().unwrap();
    assert!(max <= 1 << 22, "a vm.max_map_count of {max} is out of reach: run with `--skip scale::`");
    let pairs = (max - max / 16 - mappings() - count) / 2;
    // SAFETY: a new mapping, in which every other page is made to differ from its neighbours.
    unsafe {
        let pair = 2 * libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let start = libc::mmap(ptr::null_mut(), pairs * pair, 0, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        for index in 0..pairs {
            assert_eq!(libc::mprotect(start.byte_add(index * pair), pair / 2, libc::PROT_READ), 0);
        }
    }
}

pub fn leave_address_space(bytes: usize) {
    // SAFETY: no preconditions. A new arena would take 64 MiB, at a moment of its own choosing.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    let limit = (status("VmSize") + bytes) as libc::rlim_t;
    let limit = libc::rlimit { rlim_cur: limit, rlim_max: limit };
    // SAFETY: limits only this process.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
}
