//! Waiting for a kernel object through the system's thread pool.

use std::cell::Cell;
use std::ffi::c_void;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::sync::Arc;
use std::{fmt, io};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Threading::{
    INFINITE, RegisterWaitForSingleObject, UnregisterWaitEx, WORKER_THREAD_FLAGS,
};

thread_local! {
    /// The address of the closure that this thread is in.
    static CALLING: Cell<usize> = const { Cell::new(0) };
}

/// Calls a closure when an object is signalled. Dropping it waits for a call that is under way on another
/// thread. The closure itself may drop it, if it was made with `WT_EXECUTEONLYONCE`.
pub(super) struct Wait {
    wait: HANDLE,
    object: Arc<OwnedHandle>,
    action: Arc<dyn Fn() + Send + Sync>,
}

// SAFETY: any thread may end a wait, and the handle has no other use.
unsafe impl Send for Wait {}
// SAFETY: through `&self`, only the handle of the object can be seen.
unsafe impl Sync for Wait {}
impl std::panic::UnwindSafe for Wait {}
impl std::panic::RefUnwindSafe for Wait {}

impl Wait {
    pub(super) fn new<F>(object: Arc<OwnedHandle>, flags: WORKER_THREAD_FLAGS, action: F) -> io::Result<Wait>
    where
        F: Fn() + Send + Sync + 'static,
    {
        unsafe extern "system" fn call<F: Fn()>(action: *mut c_void, _timed_out: bool) {
            // SAFETY: it is the `Arc` below, which no other thread drops before the last call has returned.
            let kept = unsafe {
                Arc::increment_strong_count(action.cast::<F>());
                Arc::from_raw(action.cast::<F>())
            };
            CALLING.set(action.addr());
            kept();
            CALLING.set(0);
        }
        let (mut wait, action) = (null_mut(), Arc::new(action));
        let (handle, context) = (object.as_raw_handle(), Arc::as_ptr(&action).cast());
        // SAFETY: the object and the closure outlive the wait, which `drop` ends before it drops them.
        super::check(unsafe {
            RegisterWaitForSingleObject(&mut wait, handle, Some(call::<F>), context, INFINITE, flags)
        })?;
        Ok(Wait { wait, object, action })
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        let is_inside = CALLING.get() == Arc::as_ptr(&self.action).addr();
        // With `INVALID_HANDLE_VALUE`, the call returns once no callback runs or will.
        let event = if is_inside { null_mut() } else { INVALID_HANDLE_VALUE };
        // SAFETY: the wait is ours.
        if unsafe { UnregisterWaitEx(self.wait, event) } == 0 && !is_inside {
            std::mem::forget((self.object.clone(), self.action.clone()));
        }
    }
}

impl fmt::Debug for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Wait").field(&self.object).finish()
    }
}
