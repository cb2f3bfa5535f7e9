use std::cell::Cell;
use std::ptr;

use gmp_stackful::{Context, Stack, StackSpec, enter_thread, switch, thread_local_blocks};

/// A stack with a block wherever the system has them.
pub fn best(size: usize) -> StackSpec {
    StackSpec { size, own_thread_locals: thread_local_blocks().is_ok() }
}

type Body = Box<dyn FnOnce(&Yielder) + Send>;

pub struct Yielder {
    caller: Cell<Context>,
    own: Cell<Context>,
    body: Cell<Option<Body>>,
    done: Cell<bool>,
}

impl Yielder {
    #[inline(never)]
    pub fn suspend(&self) {
        // SAFETY: `resume` has just saved the caller, on this thread.
        unsafe { switch(self.own.as_ptr(), self.caller.get(), ptr::null_mut()) };
    }
}

pub struct Coroutine {
    stack: Option<Stack>,
    yielder: Box<Yielder>,
}

impl Coroutine {
    pub fn new(body: impl FnOnce(&Yielder) + Send + 'static) -> Coroutine {
        Coroutine::on(Stack::new(best(1 << 20)).unwrap(), body)
    }

    pub fn on(mut stack: Stack, body: impl FnOnce(&Yielder) + Send + 'static) -> Coroutine {
        unsafe extern "C" fn entry(message: *mut ()) -> ! {
            // SAFETY: `resume` sends the yielder, which outlives the last switch.
            let yielder = unsafe { &*message.cast::<Yielder>() };
            yielder.body.take().unwrap()(yielder);
            yielder.done.set(true);
            yielder.suspend();
            unreachable!()
        }
        let (own, body) = (stack.prepare(entry).into(), Some(Box::new(body) as Body).into());
        let yielder = Box::new(Yielder { caller: Context::EMPTY.into(), own, body, done: false.into() });
        Coroutine { stack: Some(stack), yielder }
    }

    /// Runs to the next suspension, and returns whether there is more to run.
    pub fn resume(&mut self) -> bool {
        assert!(!self.yielder.done.get());
        let _thread = enter_thread();
        let mut to = self.yielder.own.get();
        if !self.stack.as_ref().unwrap().spec().own_thread_locals {
            to = to.with_current_thread_locals();
        }
        // SAFETY: the coroutine is suspended and ours. Tests move only those with blocks between threads.
        unsafe { switch(self.yielder.caller.as_ptr(), to, ptr::from_ref(&*self.yielder).cast_mut().cast()) };
        !self.yielder.done.get()
    }

    pub fn finish(mut self) {
        while self.resume() {}
    }

    pub fn backtrace(&self) -> Vec<usize> {
        // SAFETY: the coroutine is suspended and borrowed.
        unsafe { self.stack.as_ref().unwrap().backtrace(&self.yielder.own.get()) }
    }
}

impl Drop for Coroutine {
    fn drop(&mut self) {
        if !self.yielder.done.get() {
            self.stack.take().unwrap().abandon();
        }
    }
}
