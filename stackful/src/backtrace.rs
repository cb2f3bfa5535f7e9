//! Walks a suspended stack with the system's unwinder, from outside.

use std::ffi::{c_int, c_void};

use crate::arch::{self, Frame};

/// Bounds the walk of a deep recursion, or of unwind tables that loop.
const MAX_FRAMES: usize = 1024;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut ()) -> c_int, walk: *mut ()) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

struct Walk {
    /// The innermost address of the suspended stack. Frames before it are the walker's own.
    first: usize,
    addresses: Vec<usize>,
}

/// # Safety
/// `parked` is the frame of a suspended stack, which nobody resumes meanwhile.
pub(crate) unsafe fn return_addresses(parked: *const Frame) -> Vec<usize> {
    // SAFETY: the caller's.
    let mut walk = Walk { first: unsafe { (*parked).resume }, addresses: Vec::new() };
    if walk.first != arch::STACK_BASE as usize {
        // SAFETY: the unwinder only reads the suspended frames, and `unwind` gets the `Walk` it expects.
        unsafe { arch::call_as_if_from((&raw mut walk).cast(), unwind, parked) };
    }
    walk.addresses
}

unsafe extern "C" fn unwind(walk: *mut ()) {
    // SAFETY: `visit` gets the `Walk` it expects.
    unsafe { _Unwind_Backtrace(visit, walk) };
}

unsafe extern "C" fn visit(frame: *mut c_void, walk: *mut ()) -> c_int {
    const GO_ON: c_int = 0;
    const END_OF_STACK: c_int = 5;
    // SAFETY: the unwinder passes its current frame, and the argument that `unwind` gave it.
    let (address, walk) = unsafe { (_Unwind_GetIP(frame), &mut *walk.cast::<Walk>()) };
    if address == walk.first || (address != 0 && !walk.addresses.is_empty()) {
        walk.addresses.push(address);
    }
    if walk.addresses.len() < MAX_FRAMES { GO_ON } else { END_OF_STACK }
}
