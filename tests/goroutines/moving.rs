//! Makes goroutines change threads, and checks that they did.

use gmp::runtime::{Builder, Runtime};
use gmp::{GoroutineMode, Wait};
use std::sync::mpsc;

pub fn builder(procs: usize) -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(procs).enable_all();
    builder
}

pub fn runtime(procs: usize) -> Runtime {
    builder(procs).build().unwrap()
}

/// The thread that the kernel sees, whatever the thread-locals say.
pub fn os_thread() -> usize {
    // SAFETY: no preconditions.
    #[cfg(target_os = "linux")]
    return unsafe { libc::syscall(libc::SYS_gettid) as usize };
    // SAFETY: no preconditions.
    #[cfg(all(unix, not(target_os = "linux")))]
    return unsafe { libc::pthread_self() as usize };
    #[cfg(windows)]
    {
        unsafe extern "system" {
            safe fn GetCurrentThreadId() -> u32;
        }
        GetCurrentThreadId() as usize
    }
}

/// Parks, and returns on another thread. In the fallback mode, it must be the same one.
///
/// It is inlined so that the optimiser sees as much of the park as a caller of `gosched` would.
#[inline(always)]
pub fn change_thread() {
    let before = os_thread();
    if gmp::goroutine_mode() == GoroutineMode::LockedThread {
        gmp::spawn(async {}).wait().unwrap();
        return assert_eq!(os_thread(), before);
    }
    for _ in 0..100_000 {
        // This task is next on our thread, and holds it until we have been resumed.
        let (_resumed, has_resumed) = mpsc::channel::<()>();
        gmp::spawn(async move { gmp::blocking(|| has_resumed.recv()) });
        gmp::gosched();
        if os_thread() != before {
            return;
        }
    }
    panic!("the goroutine never left thread {before}");
}

/// Runs `body(index)` in `count` goroutines on four Ps, and passes on any panic.
pub fn crowd(count: usize, body: impl Fn(usize) + Copy + Send + 'static) {
    let runtime = runtime(4);
    let handles: Vec<_> = (0..count).map(|index| runtime.go(move || body(index))).collect();
    handles.into_iter().for_each(|handle| handle.wait().unwrap());
}
