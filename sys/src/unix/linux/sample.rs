//! A copy of another thread's registers and stack.
//!
//! A signal would make a sleeping thread's `poll` or `nanosleep` fail with EINTR, so such a thread gets
//! none: the kernel shows its stack pointer, and its stack stands still. A running thread is sampled by a
//! timer on its own CPU clock, whose signal Linux (since 5.10) raises only on the way back to user code.

use super::call::Call;
use super::probe::Probe;
use super::unwind::return_addresses;
use libc::{c_int, c_void};
use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};

const PAGE: usize = 4096;
const PAGES: usize = 64;

pub(super) struct Sample {
    pub(super) pc: usize,
    pub(super) sp: usize,
    /// The kernel does not show a sleeper's.
    pub(super) fp: Option<usize>,
    /// From `sp` upwards.
    pub(super) stack: Vec<u8>,
}

/// The thread's return addresses, innermost first. Empty unless it stays in `call`.
pub fn stack_of_sleeper(thread: Probe, call: &Call) -> Vec<usize> {
    let mut sample = Sample { pc: call.pc, sp: call.sp, ..Sample::blank() };
    sample.copy_stack();
    if Call::of(thread).as_ref() == Some(call) { return_addresses(&sample) } else { Vec::new() }
}

impl Sample {
    fn blank() -> Sample {
        Sample { pc: 0, sp: 0, fp: None, stack: vec![0; PAGE * PAGES] }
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
}

/// For the signal handler to fill in.
struct Form {
    tid: libc::pid_t,
    sample: UnsafeCell<Sample>,
    answered: AtomicBool,
}

/// A signal may come after its timer has gone, so it carries the index of a slot and not a pointer.
/// A handler that takes a form from a slot has its sample to itself until it sets `answered`.
static SLOTS: [AtomicPtr<Form>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

/// Asks a running thread for its stack. It answers at the first tick of the kernel that finds it on a CPU.
pub struct StackRequest {
    form: NonNull<Form>,
    slot: usize,
    timer: Option<CpuTimer>,
}

// SAFETY: it owns the form but for the loan to the handler, and a timer belongs to the whole process.
unsafe impl Send for StackRequest {}

impl StackRequest {
    /// None if no signal, slot or timer is free.
    pub fn send(thread: Probe) -> Option<StackRequest> {
        let signal = signal()?;
        let form = Form { tid: thread.tid, sample: Sample::blank().into(), answered: false.into() };
        let form = NonNull::from(Box::leak(Box::new(form)));
        // Release: pairs with the swap in `answer`.
        let claim = |slot: &AtomicPtr<Form>| {
            slot.compare_exchange(ptr::null_mut(), form.as_ptr(), Release, Relaxed).is_ok()
        };
        let Some(slot) = SLOTS.iter().position(claim) else {
            // SAFETY: it comes from a box, and no slot has held it.
            drop(unsafe { Box::from_raw(form.as_ptr()) });
            return None;
        };
        let request = StackRequest { form, slot, timer: CpuTimer::start(thread, signal, slot) };
        request.timer.is_some().then_some(request)
    }

    fn form(&self) -> &Form {
        // SAFETY: it lives until this is dropped.
        unsafe { self.form.as_ref() }
    }

    pub fn is_answered(&self) -> bool {
        // Acquire: pairs with the store in `answer`.
        self.form().answered.load(Acquire)
    }

    /// The thread's return addresses, innermost first. Empty if it has not answered.
    pub fn answer(self) -> Vec<usize> {
        // SAFETY: the handler is done with a form that is answered.
        let sample = self.is_answered().then(|| unsafe { &*self.form().sample.get() });
        sample.filter(|sample| sample.fp.is_some()).map(return_addresses).unwrap_or_default()
    }
}

impl Drop for StackRequest {
    fn drop(&mut self) {
        self.timer = None;
        if SLOTS[self.slot].compare_exchange(self.form.as_ptr(), ptr::null_mut(), Relaxed, Relaxed).is_err() {
            while !self.is_answered() {
                std::thread::yield_now();
            }
        }
        // SAFETY: it comes from a box, and no handler has it or can get it.
        drop(unsafe { Box::from_raw(self.form.as_ptr()) });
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
        // Another handler that came in between might never return, and a request waits for ours.
        libc::sigfillset(&mut action.sa_mask);
        is_free && libc::sigaction(signal, &action, ptr::null_mut()) == 0
    };
    *SIGNAL.get_or_init(|| (libc::SIGRTMIN()..libc::SIGRTMAX()).rev().find(claim))
}

unsafe extern "C" fn answer(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a `siginfo_t` and a `ucontext_t`, and the swap lends us the form.
    unsafe {
        let Some(slot) = SLOTS.get((*info).si_value().sival_ptr.addr()) else { return };
        let Some(form) = NonNull::new(slot.swap(ptr::null_mut(), Acquire)) else { return };
        let form = form.as_ptr();
        // An earlier timer's signal may come late, to another thread.
        if libc::syscall(libc::SYS_gettid) == libc::c_long::from((*form).tid) {
            let (errno, sample) = (*libc::__errno_location(), &mut *(*form).sample.get());
            let register = |index: c_int| {
                (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[index as usize] as usize
            };
            (sample.pc, sample.sp) = (register(libc::REG_RIP), register(libc::REG_RSP));
            sample.fp = Some(register(libc::REG_RBP));
            sample.copy_stack();
            *libc::__errno_location() = errno;
        }
        (*form).answered.store(true, Release);
    }
}

/// Signals a thread once, as soon as it has used any CPU time.
struct CpuTimer(libc::timer_t);

impl CpuTimer {
    fn start(thread: Probe, signal: c_int, slot: usize) -> Option<CpuTimer> {
        // SAFETY: zero is valid for all three structs, and the calls use them only while they last.
        unsafe {
            let (mut event, mut id, mut when): (libc::sigevent, _, libc::itimerspec) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, signal);
            event.sigev_notify_thread_id = thread.tid;
            event.sigev_value.sival_ptr = ptr::without_provenance_mut(slot);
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
