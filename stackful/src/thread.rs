//! What a thread needs before it runs on other stacks.

use std::marker::PhantomData;
use std::mem;
use std::ptr::{self, NonNull};

use crate::{memory, tls};

/// Shows that the current thread is ready to switch to stacks. See [`enter_thread`].
#[must_use = "hold this while the thread may switch to stacks"]
pub struct ThreadGuard {
    /// Only for a thread that is already destroying its thread-locals.
    _own: Option<Box<Equipment>>,
    _not_send: PhantomData<*mut ()>,
}

/// Readies the current thread for signals that arrive while it is on a [`Stack`](crate::Stack): an overflow
/// needs another stack to be reported on, and `setuid` needs the thread's real thread pointer.
///
/// Only a thread's first call does any work. Calls may nest, and may be made on a `Stack`.
pub fn enter_thread() -> ThreadGuard {
    thread_local!(static EQUIPMENT: Box<Equipment> = Equipment::new());
    // Whichever thread runs a block has entered already.
    let is_exiting = !tls::is_on_block() && EQUIPMENT.try_with(|_| ()).is_err();
    ThreadGuard { _own: is_exiting.then(Equipment::new), _not_send: PhantomData }
}

struct Equipment {
    _signal_stack: Option<SignalStack>,
    _host: tls::Host,
}

impl Equipment {
    fn new() -> Box<Self> {
        Box::new(Equipment { _signal_stack: SignalStack::install(), _host: tls::Host::register() })
    }
}

/// An alternate signal stack, for a thread to which Rust's runtime gave none.
struct SignalStack(NonNull<u8>);

impl SignalStack {
    const SIZE: usize = 128 << 10;

    fn current() -> libc::stack_t {
        // SAFETY: zeros are a valid `stack_t`, and this call only fills it in.
        unsafe {
            let mut current = mem::zeroed();
            libc::sigaltstack(ptr::null(), &mut current);
            current
        }
    }

    /// Without memory for one, an overflow still kills the process, but with no message.
    fn install() -> Option<SignalStack> {
        if Self::current().ss_flags & libc::SS_DISABLE == 0 {
            return None;
        }
        let stack = SignalStack(memory::map(memory::guard_size() + Self::SIZE).ok()?);
        // SAFETY: the mapping is new, and stays until `drop` has taken it back from the kernel.
        unsafe {
            memory::protect(stack.0).ok()?;
            libc::sigaltstack(&stack.describe(0), ptr::null_mut());
        }
        Some(stack)
    }

    fn describe(&self, ss_flags: libc::c_int) -> libc::stack_t {
        libc::stack_t {
            ss_sp: self.0.as_ptr().wrapping_add(memory::guard_size()).cast(),
            ss_flags,
            ss_size: Self::SIZE,
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let disabled = self.describe(libc::SS_DISABLE);
        // SAFETY: this is the thread that installed it, and the mapping goes only once the kernel has let go.
        unsafe {
            if Self::current().ss_sp != disabled.ss_sp || libc::sigaltstack(&disabled, ptr::null_mut()) == 0 {
                memory::unmap(self.0, memory::guard_size() + Self::SIZE);
            }
        }
    }
}
