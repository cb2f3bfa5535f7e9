//! What a thread needs before it runs on other stacks.

use std::marker::PhantomData;

use gmp_sys::stack::SignalStack;

use crate::tls;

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
