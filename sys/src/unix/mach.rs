//! The probe of Apple's systems: Mach's `thread_info`.

pub use crate::portable::probe::{Activity, Need};

/// The name of the thread's port. It holds no right of its own, so once the thread has ended the kernel refuses
/// it, or has given it to something else of this process.
#[derive(Clone, Copy)]
pub struct Probe(libc::mach_port_t);

impl Probe {
    pub fn of_this_thread() -> Probe {
        // SAFETY: this thread is alive.
        Probe(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) })
    }

    pub fn activity(&self) -> Option<Activity> {
        let mut count = libc::THREAD_BASIC_INFO_COUNT;
        // SAFETY: zero is a valid `thread_basic_info`, and the call writes no more than its `count` integers.
        let (status, info) = unsafe {
            let mut info: libc::thread_basic_info = std::mem::zeroed();
            (
                libc::thread_info(self.0, libc::THREAD_BASIC_INFO as _, (&raw mut info).cast(), &mut count),
                info,
            )
        };
        let nanos =
            |time: libc::time_value_t| (time.seconds as u64 * 1_000_000 + time.microseconds as u64) * 1000;
        // "Running" includes waiting for a CPU.
        (status == libc::KERN_SUCCESS).then(|| match info.run_state {
            libc::TH_STATE_RUNNING => {
                Activity::Runnable { cpu: nanos(info.user_time) + nanos(info.system_time) }
            }
            _ => Activity::Blocked,
        })
    }

    /// Mach does not tell a wait for a page from any other wait for the disk.
    pub fn activity_and_paging(&self) -> Option<(Activity, bool)> {
        Some((self.activity()?, false))
    }

    /// Nor what a thread waits for. Its lane then finds the right number of threads by trial.
    pub fn need(&self) -> Option<Need> {
        Some(if self.activity()? == Activity::Blocked { Need::Thread } else { Need::Cpu })
    }
}
