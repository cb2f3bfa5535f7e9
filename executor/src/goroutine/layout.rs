//! Where `tools/gmp-gdb.py` finds the fields of a goroutine, in a program without debug information.

use super::routine::CONTEXT_OFFSET;
use crate::context::WaitReason;
use crate::task::{HEADER_LAYOUT, Header};

/// A `&str` whose layout is known.
#[derive(Clone, Copy)]
#[repr(C)]
struct Text(*const u8, usize);

#[repr(C)]
struct Layout {
    /// The offsets of the id and the reason, the reason's bits, and those of the state word that say active and complete.
    header: [usize; 5],
    context: usize,
    reasons: &'static [Text; WaitReason::ALL.len()],
}

// SAFETY: it points only at constants.
unsafe impl Sync for Layout {}

#[used]
#[unsafe(no_mangle)]
static GMP_GOROUTINES: Layout = Layout {
    header: HEADER_LAYOUT,
    context: size_of::<Header>() + CONTEXT_OFFSET,
    reasons: &{
        let (mut names, mut code) = ([Text(std::ptr::null(), 0); WaitReason::ALL.len()], 0);
        while code < names.len() {
            names[code] = Text(WaitReason::ALL[code].1.as_ptr(), WaitReason::ALL[code].1.len());
            code += 1;
        }
        names
    },
};
