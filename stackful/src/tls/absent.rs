//! For C libraries whose thread descriptors we cannot make.

use std::io;

/// Has no values, so no block can be asked for.
pub(crate) enum Blocks {}

impl Blocks {
    pub(super) fn new() -> Result<Blocks, &'static str> {
        Err("thread-local blocks need Linux, with glibc or musl")
    }

    pub(crate) fn place_below(&self, _reserved: usize) -> (usize, usize) {
        match *self {}
    }

    pub(crate) unsafe fn build(&self, _block: *mut u8, _stack: *mut u8, _len: usize) {
        match *self {}
    }

    pub(crate) unsafe fn start(&self, _block: *mut u8) -> io::Result<()> {
        match *self {}
    }

    pub(crate) unsafe fn retire(&self, _block: *mut u8) -> *mut u8 {
        match *self {}
    }
}

/// Every context has the same, null, thread pointer, so the switch never sets one.
pub(crate) mod thread_pointer {
    #[inline(always)]
    pub(crate) fn get() -> *mut u8 {
        std::ptr::null_mut()
    }

    #[inline(always)]
    pub(crate) unsafe fn set(_pointer: *mut u8) {}
}

pub(crate) struct Host;

impl Host {
    pub(crate) fn register() -> Host {
        Host
    }
}

pub(crate) struct Frozen;

impl Frozen {
    pub(crate) unsafe fn thaw_in_child(self) {}
}

pub(crate) fn freeze() -> Frozen {
    Frozen
}

pub(crate) fn is_on_block() -> bool {
    false
}

pub(crate) unsafe fn run_on(_pointer: *mut u8, f: &mut dyn FnMut()) {
    f();
}
