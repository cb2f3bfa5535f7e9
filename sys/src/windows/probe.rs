//! A thread's state, its reason for waiting and its cycles, as Task Manager and Process Explorer show them.

use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::NtQueryInformationThread;
use windows_sys::Win32::System::Threading::{
    GetCurrentThreadId, OpenThread, THREAD_GET_CONTEXT, THREAD_QUERY_INFORMATION,
};
use windows_sys::Win32::System::WindowsProgramming::SYSTEM_THREAD_INFORMATION;

use super::usage::thread_cpu_time;
pub use crate::portable::probe::{Activity, Need};

#[derive(Clone, Copy)]
pub struct Probe {
    id: u32,
}

impl Probe {
    pub fn of_this_thread() -> Probe {
        // SAFETY: no preconditions.
        Probe { id: unsafe { GetCurrentThreadId() } }
    }

    pub fn activity(&self) -> Option<Activity> {
        self.activity_and_paging().map(|(activity, _)| activity)
    }

    pub fn activity_and_paging(&self) -> Option<(Activity, bool)> {
        let thread = self.open()?;
        let told = told_need(&thread).and_then(|need| Some((need, thread_cpu_time(thread.as_raw_handle())?)));
        let (need, cpu) = told.or_else(|| Some((registers::need(&thread)?, registers::cpu_time())))?;
        Some((
            if need == Need::Cpu { Activity::Runnable { cpu } } else { Activity::Blocked },
            need == Need::Memory,
        ))
    }

    pub fn need(&self) -> Option<Need> {
        let thread = self.open()?;
        told_need(&thread).or_else(|| registers::need(&thread))
    }

    fn open(&self) -> Option<OwnedHandle> {
        // SAFETY: the call takes no pointers, and the handle is new.
        unsafe { super::owned(OpenThread(THREAD_QUERY_INFORMATION | THREAD_GET_CONTEXT, 0, self.id)) }.ok()
    }
}

/// Microsoft documents the structure, but not this way of getting it for one thread, which Windows 10 added.
fn told_need(thread: &OwnedHandle) -> Option<Need> {
    const THREAD_SYSTEM_THREAD_INFORMATION: i32 = 40;
    let mut info = SYSTEM_THREAD_INFORMATION::default();
    let (handle, size) = (thread.as_raw_handle(), size_of_val(&info) as u32);
    // SAFETY: the handle is open, and the call writes no more than `size` bytes.
    let status = unsafe {
        NtQueryInformationThread(
            handle,
            THREAD_SYSTEM_THREAD_INFORMATION,
            (&raw mut info).cast(),
            size,
            null_mut(),
        )
    };
    (status >= 0).then(|| need_in(info.ThreadState, info.WaitReason))
}

/// Reads a `KTHREAD_STATE` and a `KWAIT_REASON`.
fn need_in(state: u32, reason: u32) -> Need {
    const WAITING: u32 = 5;
    match reason {
        _ if state != WAITING => Need::Cpu,
        // WrCpuRateControl: its job has used up its share.
        24 => Need::Cpu,
        // FreePage, PageIn, WrFreePage, WrPageIn, WrVirtualMemory, WrPageOut, WrPhysicalFault.
        1 | 2 | 8 | 9 | 18 | 19 | 39 => Need::Memory,
        // WrKeyedEvent and WrAlertByThreadId, which std's locks and `park` come down to.
        21 | 37 => Need::Thread,
        _ => Need::Outside,
    }
}

/// Where the state is not told, as under Wine, the instruction that the thread stands at shows it.
mod registers {
    use std::os::windows::io::OwnedHandle;
    use std::sync::LazyLock;
    use std::time::Instant;

    use super::Need;

    /// A thread must get a CPU to show its registers, so it is not just waiting for one: all time counts.
    pub(super) fn cpu_time() -> u64 {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        EPOCH.elapsed().as_nanos() as u64
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(super) fn need(_: &OwnedHandle) -> Option<Need> {
        None
    }

    #[cfg(target_arch = "x86_64")]
    pub(super) fn need(thread: &OwnedHandle) -> Option<Need> {
        use std::ffi::CStr;
        use std::os::windows::io::AsRawHandle;

        use windows_sys::Win32::System::Diagnostics::Debug::{
            CONTEXT, CONTEXT_CONTROL_AMD64, GetThreadContext,
        };
        use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleA, GetProcAddress};

        /// The length of the function in ntdll that makes one system call.
        const STUB: usize = 32;
        const CALLS: [(&CStr, Need); 14] = [
            (c"NtWaitForAlertByThreadId", Need::Thread),
            (c"NtWaitForKeyedEvent", Need::Thread),
            (c"NtDelayExecution", Need::Outside),
            (c"NtWaitForSingleObject", Need::Outside),
            (c"NtWaitForMultipleObjects", Need::Outside),
            (c"NtRemoveIoCompletion", Need::Outside),
            (c"NtRemoveIoCompletionEx", Need::Outside),
            (c"NtCreateFile", Need::Outside),
            (c"NtReadFile", Need::Outside),
            (c"NtWriteFile", Need::Outside),
            (c"NtLockFile", Need::Outside),
            (c"NtFlushBuffersFile", Need::Outside),
            (c"NtFsControlFile", Need::Outside),
            (c"NtCreateUserProcess", Need::Outside),
        ];
        static STUBS: LazyLock<Vec<(usize, Need)>> = LazyLock::new(|| {
            // SAFETY: the names end in a NUL, and ntdll is in every process.
            let find = |name: &CStr| unsafe {
                GetProcAddress(GetModuleHandleA(c"ntdll".as_ptr().cast()), name.as_ptr().cast())
            };
            CALLS.iter().filter_map(|&(name, need)| Some((find(name)? as usize, need))).collect()
        });

        #[repr(align(16))]
        struct Aligned(CONTEXT);
        let mut context = Aligned(CONTEXT { ContextFlags: CONTEXT_CONTROL_AMD64, ..CONTEXT::default() });
        // SAFETY: the handle is open, and the call writes only the context.
        super::super::check(unsafe { GetThreadContext(thread.as_raw_handle(), &mut context.0) }).ok()?;
        // A thread that waits in some other call loses its P as one that computes does.
        let call = STUBS.iter().find(|(stub, _)| (context.0.Rip as usize).wrapping_sub(*stub) < STUB);
        Some(call.map_or(Need::Cpu, |&(_, need)| need))
    }
}
