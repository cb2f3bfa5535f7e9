//! A copy of another thread's registers and stack.
//!
//! A signal would make a sleeping thread's `poll` or `nanosleep` fail with EINTR, so such a thread gets
//! none: the kernel shows its stack pointer, and its stack stands still. A running thread is sampled by a
//! timer on its own CPU clock, whose signal Linux (since 5.10) raises only on the way back to user code.

use super::proc::Call;
use gmp_executor::inspect::Probe;
use libc::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const PAGE: usize = 4096;
const PAGES: usize = 64;
/// CPU clocks are looked at on the kernel's tick, which comes at least this often.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Sample {
    pub(super) pc: usize,
    pub(super) sp: usize,
    /// The kernel does not show a sleeper's.
    pub(super) fp: Option<usize>,
    /// From `sp` upwards.
    pub(super) stack: Vec<u8>,
}

/// For the signal handler to fill in.
struct Request {
    tid: libc::pid_t,
    sample: Sample,
}

/// Whoever swaps a request out of here owns it: the handler until it sets `ANSWERED`.
static REQUEST: AtomicPtr<Request> = AtomicPtr::new(ptr::null_mut());
static ANSWERED: AtomicBool = AtomicBool::new(false);

impl Sample {
    pub(super) fn of(thread: Probe) -> Option<Sample> {
        let mut sample = Sample { pc: 0, sp: 0, fp: None, stack: vec![0; PAGE * PAGES] };
        let Some(call) = Call::of(thread.tid) else { return sample.of_running(thread) };
        (sample.pc, sample.sp) = (call.pc, call.sp);
        sample.copy_stack();
        (Call::of(thread.tid)? == call).then_some(sample)
    }

    /// Copies up to the first page that cannot be read. Safe in a signal handler, and on its small stack.
    fn copy_stack(&mut self) {
        let mut copied = 0;
        while copied + PAGE <= self.stack.len() {
            let (start, iov_len) = (self.sp + copied, PAGE - (self.sp + copied) % PAGE);
            let from = libc::iovec { iov_base: ptr::without_provenance_mut(start), iov_len };
            let to = libc::iovec { iov_base: self.stack.as_mut_ptr().wrapping_add(copied).cast(), iov_len };
            // SAFETY: the kernel checks what it reads, and our buffer has room for what it writes.
            if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } < 0 {
                break;
            }
            copied += iov_len;
        }
        self.stack.truncate(copied);
    }

    fn of_running(self, thread: Probe) -> Option<Sample> {
        static TURN: Mutex<()> = Mutex::new(());
        let (signal, _turn) = (signal()?, TURN.lock().unwrap_or_else(PoisonError::into_inner));
        let mut request = Request { tid: thread.tid, sample: self };
        ANSWERED.store(false, Relaxed);
        REQUEST.store(&raw mut request, Release);
        let (timer, start) = (CpuTimer::start(thread, signal), Instant::now());
        while timer.is_some() && !ANSWERED.load(Acquire) && start.elapsed() < 3 * TICK {
            std::thread::sleep(Duration::from_micros(200));
        }
        drop(timer);
        if REQUEST.swap(ptr::null_mut(), Acquire).is_null() {
            while !ANSWERED.load(Acquire) {
                std::thread::yield_now();
            }
        }
        request.sample.fp.is_some().then_some(request.sample)
    }
}

/// A real-time signal that nobody else handles, with our handler on it.
fn signal() -> Option<c_int> {
    static SIGNAL: OnceLock<Option<c_int>> = OnceLock::new();
    // SAFETY: zero is a valid `sigaction`, and `answer` is safe in a signal handler.
    let claim = |&signal: &c_int| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let is_free =
            libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL;
        action.sa_sigaction = answer as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        is_free && libc::sigaction(signal, &action, ptr::null_mut()) == 0
    };
    *SIGNAL.get_or_init(|| (libc::SIGRTMIN()..libc::SIGRTMAX()).rev().find(claim))
}

unsafe extern "C" fn answer(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the swap makes the request ours until `ANSWERED`, and the kernel passes a `ucontext_t`.
    unsafe {
        let Some(Request { tid, sample }) = REQUEST.swap(ptr::null_mut(), Acquire).as_mut() else { return };
        // An earlier timer's signal may come late, to another thread.
        if libc::syscall(libc::SYS_gettid) == libc::c_long::from(*tid) {
            let errno = *libc::__errno_location();
            let register = |index: c_int| {
                (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[index as usize] as usize
            };
            (sample.pc, sample.sp) = (register(libc::REG_RIP), register(libc::REG_RSP));
            sample.fp = Some(register(libc::REG_RBP));
            sample.copy_stack();
            *libc::__errno_location() = errno;
        }
    }
    ANSWERED.store(true, Release);
}

/// Signals a thread once, as soon as it has used any CPU time.
struct CpuTimer(libc::timer_t);

impl CpuTimer {
    fn start(thread: Probe, signal: c_int) -> Option<CpuTimer> {
        // SAFETY: zero is valid for all three structs, and the calls use them only while they last.
        unsafe {
            let (mut event, mut id, mut when): (libc::sigevent, _, libc::itimerspec) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = thread.tid;
            when.it_value.tv_nsec = 1;
            let timer = (libc::timer_create(thread.clock, &mut event, &mut id) == 0).then(|| CpuTimer(id))?;
            (libc::timer_settime(id, 0, &when, ptr::null_mut()) == 0).then_some(timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::timer_delete(self.0) };
    }
}
