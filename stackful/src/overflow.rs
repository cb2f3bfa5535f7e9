//! Reports a fault in a stack's guard, and passes every other fault on.

use std::fmt::{self, Write};
use std::mem::offset_of;
use std::ptr;

use crate::Label;
use gmp_sys::stack::{RawStderr, memory::Slots};

use crate::roster::Roster;
use crate::stack::Header;

static MAPPINGS: Roster<Mapping> = Roster::new();

#[repr(C)]
struct Mapping {
    start: usize,
    len: usize,
    stride: usize,
    guard: usize,
}

/// Where `tools/gmp-gdb.py` finds the stacks: their list, a header's size, and the offsets of its owner, id, name and site.
#[repr(C)]
struct Layout(&'static Roster<Mapping>, [usize; 5]);

#[used]
#[unsafe(no_mangle)]
static GMP_STACKS: Layout = {
    assert!(size_of::<Option<Label>>() == size_of::<Label>());
    let label = offset_of!(Header, label);
    let [id, name, site] = [offset_of!(Label, id), offset_of!(Label, name), offset_of!(Label, site)];
    Layout(
        &MAPPINGS,
        [size_of::<Header>(), offset_of!(Header, owner), label + id, label + name, label + site],
    )
};

pub(crate) fn watch(slots: Slots, guard: usize) {
    let Slots { start, stride, count } = slots;
    MAPPINGS.push(Mapping { start: start.as_ptr().expose_provenance(), len: stride * count, stride, guard });
}

/// The header of the stack whose guard holds `address`.
fn guarded_by(address: usize) -> Option<*const Header> {
    MAPPINGS.iter().find_map(|mapping| {
        let offset =
            address.checked_sub(mapping.start).filter(|&offset| offset < mapping.len)? % mapping.stride;
        let header = address - offset + mapping.stride - size_of::<Header>();
        (offset < mapping.guard).then(|| ptr::with_exposed_provenance(header))
    })
}

pub(crate) fn install() {
    gmp_sys::stack::on_faults(|address| {
        if let Some(header) = guarded_by(address) {
            // SAFETY: code that overflows a stack is running on it, so its header and label are valid.
            let _ = unsafe { report(header.read()) };
            std::process::abort();
        }
    });
}

/// # Safety
/// The label's name is valid.
unsafe fn report(header: Header) -> fmt::Result {
    let out = &mut RawStderr;
    out.write_str("\ngoroutine")?;
    if let Some(label) = header.label {
        write!(out, " {}", label.id)?;
        if let Some(name) = label.name {
            // SAFETY: the caller's.
            write!(out, " '{}'", unsafe { name.as_ref() })?;
        }
        write!(out, ", spawned at {},", label.site)?;
    }
    let (size, unit) = match header.spec.size {
        size if size % 1024 == 0 => (size / 1024, "KiB"),
        size => (size, "bytes"),
    };
    writeln!(out, " has overflowed its stack of {size} {unit}")?;
    out.write_str(
        "If the recursion is not endless, raise its `stack_size` with `gmp::GoBuilder`. Aborting.\n",
    )
}
