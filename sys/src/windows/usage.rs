//! CPU time is counted in cycles, since the times that Windows keeps move only on its tick of 15.6 ms. Where
//! cycles are not counted, as under Wine, those serve for the process, and nothing is known of a thread.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetCurrentThread, GetProcessTimes};
use windows_sys::Win32::System::WindowsProgramming::{QueryProcessCycleTime, QueryThreadCycleTime};

pub use crate::portable::usage::process_switches;

type Cycles = unsafe extern "system" fn(HANDLE, *mut u64) -> i32;

/// Windows does not publish the rate. Being descheduled only lowers a trial's, so the best of a few is taken.
static CYCLES_PER_NANO: LazyLock<Option<f64>> = LazyLock::new(|| {
    let trial = || {
        // SAFETY: no preconditions.
        let count = || cycles(QueryThreadCycleTime, unsafe { GetCurrentThread() });
        let (start, before) = (Instant::now(), count()?);
        while start.elapsed() < Duration::from_micros(50) {}
        Some(count()?.saturating_sub(before) as f64 / start.elapsed().as_nanos() as f64)
    };
    (0..4).filter_map(|_| trial()).reduce(f64::max).filter(|&rate| rate > 0.0)
});

fn cycles(query: Cycles, handle: HANDLE) -> Option<u64> {
    let mut cycles = 0;
    // SAFETY: the kernel checks the handle, and writes only `cycles`.
    (unsafe { query(handle, &mut cycles) } != 0).then_some(cycles)
}

fn cpu_time(query: Cycles, handle: HANDLE) -> Option<u64> {
    CYCLES_PER_NANO.and_then(|rate| Some((cycles(query, handle)? as f64 / rate) as u64))
}

pub(super) fn thread_cpu_time(thread: HANDLE) -> Option<u64> {
    cpu_time(QueryThreadCycleTime, thread)
}

pub fn process_cpu_time() -> u64 {
    // SAFETY: no preconditions.
    let process = unsafe { GetCurrentProcess() };
    cpu_time(QueryProcessCycleTime, process).unwrap_or_else(|| {
        let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the call writes only those four.
        unsafe { GetProcessTimes(process, &mut created, &mut ended, &mut kernel, &mut user) };
        let units = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
        (units(kernel) + units(user)) * 100
    })
}

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu: u64,
    pub sleeps: Option<u64>,
}

impl Usage {
    pub fn of_this_thread() -> Usage {
        // SAFETY: no preconditions.
        Usage { cpu: thread_cpu_time(unsafe { GetCurrentThread() }).unwrap_or(0), sleeps: None }
    }
}
