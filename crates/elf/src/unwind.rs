//! Finds a function's caller, from DWARF's call-frame information.
//!
//! The tables are flattened once, because a backtrace may be taken at every allocation.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use gimli::{BaseAddresses, CfaRule, CieOrFde, EndianSlice, LittleEndian, RegisterRule, RiscV, UnwindSection};

use crate::Image;

/// As much of a thread's state as it takes to find its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameState {
    /// An address inside the current instruction. In an outer frame, that is the call.
    pub pc: u64,
    /// The stack pointer, `x2`.
    pub stack: u64,
    /// The frame pointer, `x8`.
    pub frame: u64,
    /// The link register, `x1`, which is known only in the innermost frame.
    pub link: Option<u64>,
}

const HINTS: usize = 1024;

pub(crate) struct UnwindTable {
    rows: Vec<Row>,
    /// For some bits of an address, how many rows started at or before the last such address that was looked up.
    hints: Box<[AtomicUsize]>,
}

struct Row {
    start: u64,
    end: u64,
    from_frame_pointer: bool,
    /// From the stack or frame pointer to the caller's stack pointer.
    frame_size: i64,
    link: Saved,
    frame_pointer: Saved,
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy)]
enum Saved {
    InPlace,
    /// At this offset from the caller's stack pointer. A capability starts with its address.
    At(i64),
    Lost,
}

impl UnwindTable {
    pub(crate) fn read(image: &Image) -> Self {
        let mut rows = Vec::new();
        if let Some((address, bytes)) = image.section(".eh_frame") {
            let mut section = gimli::EhFrame::new(bytes, LittleEndian);
            section.set_address_size(8);
            add_rows(&mut rows, &section, &BaseAddresses::default().set_eh_frame(address));
        }
        if let Some((_, bytes)) = image.section(".debug_frame") {
            let mut section = gimli::DebugFrame::new(bytes, LittleEndian);
            section.set_address_size(8);
            add_rows(&mut rows, &section, &BaseAddresses::default());
        }
        rows.sort_by_key(|row| row.start);
        Self { rows, hints: std::iter::repeat_with(AtomicUsize::default).take(HINTS).collect() }
    }

    fn row_at(&self, pc: u64) -> Option<&Row> {
        const INSTRUCTION_BYTES: usize = 4;
        let has_started = |row: &Row| row.start <= pc;
        let hint = &self.hints[pc as usize / INSTRUCTION_BYTES % HINTS];
        let mut count = hint.load(Relaxed);
        let (before, after) = self.rows.split_at(count);
        if !before.last().is_none_or(has_started) || after.first().is_some_and(has_started) {
            count = self.rows.partition_point(has_started);
            hint.store(count, Relaxed);
        }
        self.rows[..count].last().filter(|row| pc < row.end)
    }

    pub(crate) fn caller(
        &self,
        callee: &FrameState,
        bias: u64,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<FrameState> {
        // Code without a table is taken for a leaf, as stubs are.
        let Some(row) = self.row_at(callee.pc.wrapping_sub(bias)) else {
            return Some(FrameState { pc: callee.link?.checked_sub(1)?, link: None, ..*callee });
        };

        let base = if row.from_frame_pointer { callee.frame } else { callee.stack };
        let stack = base.checked_add_signed(row.frame_size).filter(|&stack| stack >= callee.stack)?;
        let mut restore = |saved, current| match saved {
            Saved::InPlace => current,
            Saved::At(offset) => read(stack.checked_add_signed(offset)?),
            Saved::Lost => None,
        };
        let pc = restore(row.link, callee.link)?.checked_sub(1)?;
        Some(FrameState { pc, stack, frame: restore(row.frame_pointer, Some(callee.frame))?, link: None })
    }
}

fn add_rows<'a, S: UnwindSection<EndianSlice<'a, LittleEndian>>>(
    rows: &mut Vec<Row>,
    section: &S,
    bases: &BaseAddresses,
) {
    let mut context = gimli::UnwindContext::new();
    let mut entries = section.entries(bases);
    while let Ok(Some(entry)) = entries.next() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let Ok(function) = partial.parse(S::cie_from_offset) else { continue };
        let Ok(mut table) = function.rows(section, bases, &mut context) else { continue };
        while let Ok(Some(row)) = table.next_row() {
            let CfaRule::RegisterAndOffset { register: base @ (RiscV::SP | RiscV::S0), offset } = *row.cfa() else {
                continue;
            };
            // A register that no rule mentions reads as undefined too, and that is how leaves look.
            let saved = |register| match row.register(register) {
                RegisterRule::Undefined | RegisterRule::SameValue => Saved::InPlace,
                RegisterRule::Offset(offset) => Saved::At(offset),
                _ => Saved::Lost,
            };
            if row.start_address() < row.end_address() && function.initial_address() != 0 {
                rows.push(Row {
                    start: row.start_address(),
                    end: row.end_address(),
                    from_frame_pointer: base == RiscV::S0,
                    frame_size: offset,
                    link: saved(RiscV::RA),
                    frame_pointer: saved(RiscV::S0),
                });
            }
        }
    }
}
