//! Waiting for a kernel object on a thread of the system's, which serves up to 63 such waits.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::sync::Arc;

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Threading::{
    INFINITE, RegisterWaitForSingleObject, UnregisterWaitEx, WORKER_THREAD_FLAGS,
};

/// Calls a closure when an object is signalled. Dropping it waits for a call that is under way, so the
/// closure must not drop it.
pub(super) struct Wait {
    wait: HANDLE,
    _object: Arc<OwnedHandle>,
    _action: Arc<dyn Fn() + Send + Sync>,
}

// SAFETY: any thread may end a wait, and the handle has no other use.
unsafe impl Send for Wait {}
// SAFETY: it has no method that takes `&self`.
unsafe impl Sync for Wait {}

impl Wait {
    pub(super) fn new<F>(object: Arc<OwnedHandle>, flags: WORKER_THREAD_FLAGS, action: F) -> io::Result<Wait>
    where
        F: Fn() + Send + Sync + 'static,
    {
        unsafe extern "system" fn call<F: Fn()>(action: *mut c_void, _timed_out: bool) {
            // SAFETY: it is the `F` below, which is kept until the last call has returned.
            unsafe { (*action.cast::<F>())() }
        }
        let (mut wait, action) = (null_mut(), Arc::new(action));
        let (handle, context) = (object.as_raw_handle(), Arc::as_ptr(&action).cast());
        // SAFETY: the object and the closure outlive the wait, which `drop` ends before it drops them.
        super::check(unsafe {
            RegisterWaitForSingleObject(&mut wait, handle, Some(call::<F>), context, INFINITE, flags)
        })?;
        Ok(Wait { wait, _object: object, _action: action })
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        // SAFETY: the wait is ours. With this argument, the call returns once no callback runs or will.
        if unsafe { UnregisterWaitEx(self.wait, INVALID_HANDLE_VALUE) } == 0 {
            std::mem::forget((self._object.clone(), self._action.clone()));
        }
    }
}
