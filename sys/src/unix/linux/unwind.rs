//! Walks a copy of a stack by the program's unwind tables. Being a copy, a wrong guess cannot crash.
//!
//! `framehop` would not shorten this: it must be told of each loaded object and its sections, and it needs the
//! frame pointer, which the kernel does not show for a sleeper.

use super::sample::Sample;
use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameOffset, NativeEndian, RegisterRule};
use gimli::{UnwindContext, UnwindSection, X86_64};

const WORD: usize = size_of::<usize>();
const MAX_FRAMES: usize = 256;

unsafe extern "C" {
    /// The system unwinder's look-up of the table entry that covers `pc`.
    fn _Unwind_Find_FDE(pc: usize, bases: *mut [usize; 3]) -> *const u8;
}

/// How to get from a frame to its caller's.
struct Rule {
    /// The caller's stack pointer is at this offset from the frame pointer, or else the stack pointer.
    from_fp: bool,
    offset: isize,
    /// Where the caller's frame pointer is, from its stack pointer. None if it is unchanged.
    saved_fp: Option<isize>,
    /// Likewise the return address. None in the outermost frame.
    saved_pc: Option<isize>,
}

fn rule_at(pc: usize) -> Option<Rule> {
    // SAFETY: the look-up takes any address. An entry starts with its length and the distance back to its
    // common part, and both lie in one section of a loaded object. `Builder::stall_backtraces` tells
    // programs that unload objects to leave this off.
    let (section, entry) = unsafe {
        let entry = std::ptr::NonNull::new(_Unwind_Find_FDE(pc, &mut [0; 3]).cast_mut())?;
        let [length, back] = entry.cast::<[u32; 2]>().read_unaligned().map(|field| field as usize);
        (std::slice::from_raw_parts(entry.add(4).sub(back).as_ptr(), back + length), back - 4)
    };
    let (table, bases) = (EhFrame::new(section, NativeEndian), BaseAddresses::default());
    let bases = bases.set_eh_frame(section.as_ptr().addr() as u64);
    let entry = table.fde_from_offset(&bases, EhFrameOffset(entry), EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(&table, &bases, &mut context, pc as u64).ok()?;
    let CfaRule::RegisterAndOffset { register: base @ (X86_64::RSP | X86_64::RBP), offset } = *row.cfa()
    else {
        return None;
    };
    let saved = |register| match row.register(register) {
        RegisterRule::Offset(offset) => Some(offset as isize),
        _ => None,
    };
    let (saved_fp, saved_pc) = (saved(X86_64::RBP), saved(X86_64::RA));
    Some(Rule { from_fp: base == X86_64::RBP, offset: offset as isize, saved_fp, saved_pc })
}

#[derive(Clone, Copy)]
struct Frame {
    /// One past an address inside the frame's present instruction, as a return address is.
    pc: usize,
    sp: usize,
    fp: Option<usize>,
}

enum Stop {
    /// The outermost frame, or the end of the copy.
    End,
    Lost,
    /// This frame is described by its frame pointer, which no inner frame has saved.
    NeedsFp(Frame),
}

/// Adds the frames from `frame` outwards to `addresses`.
fn walk(sample: &Sample, mut frame: Frame, addresses: &mut Vec<usize>) -> Stop {
    let word = |at: usize| {
        Some(usize::from_ne_bytes(*sample.stack.get(at.checked_sub(sample.sp)?..)?.first_chunk()?))
    };
    while addresses.len() < MAX_FRAMES && frame.pc != 0 {
        let Some(rule) = rule_at(frame.pc - 1) else { return Stop::Lost };
        let Some(base) = (if rule.from_fp { frame.fp } else { Some(frame.sp) }) else {
            return Stop::NeedsFp(frame);
        };
        addresses.push(frame.pc);
        let Some(saved_pc) = rule.saved_pc else { break };
        let sp = base.wrapping_add_signed(rule.offset);
        match word(sp.wrapping_add_signed(saved_pc)) {
            Some(pc) if sp > frame.sp => {
                let fp = rule.saved_fp.map_or(frame.fp, |saved| word(sp.wrapping_add_signed(saved)));
                frame = Frame { pc, sp, fp };
            }
            None if addresses.len() > 4 && sp > frame.sp => break,
            _ => return Stop::Lost,
        }
    }
    Stop::End
}

pub(super) fn return_addresses(sample: &Sample) -> Vec<usize> {
    let mut addresses = Vec::new();
    if let Stop::NeedsFp(frame) =
        walk(sample, Frame { pc: sample.pc + 1, sp: sample.sp, fp: sample.fp }, &mut addresses)
    {
        // The frame pointer points somewhere above: take the nearest place from which the rest unwinds.
        let rest = (frame.sp..sample.sp + sample.stack.len()).step_by(WORD).find_map(|fp| {
            let mut rest = Vec::new();
            let stop = walk(sample, Frame { fp: Some(fp), ..frame }, &mut rest);
            (matches!(stop, Stop::End) && rest.len() > 2).then_some(rest)
        });
        addresses.extend(rest.unwrap_or(vec![frame.pc]));
    }
    addresses
}
